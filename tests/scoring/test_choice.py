"""Which back-end steps reach `scores.txt`, on embeddings with planted truths."""

import shutil
from dataclasses import dataclass, replace

import numpy as np
import pytest

from samevoice.config import back_ends
from samevoice.embeddings import Embeddings, read_embeddings, write_embeddings
from samevoice.io.storage import write_json
from samevoice.scoring import Roc, climb, score_ladder
from samevoice.scoring.drawn_trials import draw_trials
from samevoice.scoring.evidence import mean_and_margin
from samevoice.scoring.metrics import cllr
from samevoice.scoring.step import Step
from samevoice.trials import read_scores, read_trials, write_trials
from samevoice.vectors import unit
from tests.helpers import planted, read_json, refusal, samevoice, tiny_run
from tests.scoring.test_metrics import simulate


def voices(prefix, speakers, hum=0.0, seed=0):
    """`hum` pulls each clip a random way along one axis, which raises its score with everyone."""
    rng = np.random.default_rng([seed, *prefix.encode()])
    clean = planted(rng, speakers, (10, 0), noise=1.2, prefix=prefix)
    vectors = clean.vectors.copy()
    vectors[:, 0] += hum * rng.gamma(2, 0.5, len(vectors))
    return replace(clean, vectors=vectors)


def listed(embeddings):
    return draw_trials(embeddings.clips, 0), embeddings


def eer(scores, trials):
    return Roc.of(scores, trials.is_target).eer


def test_asnorm_is_kept_where_it_helps_and_enough_speakers_show_it():
    trials, test = listed(voices("test", 40, hum=0.8))
    cohort = voices("cohort", 400, hum=0.8)

    def ladder(speakers):
        return climb(trials, test, ["asnorm"], cohort, 50, listed(voices("dev", speakers, hum=0.8)))

    enough, few = ladder(40), ladder(7)
    assert (enough.top, few.top) == ("asnorm", "cosine")
    assert eer(enough.scores["asnorm"], trials) < 0.8 * eer(enough.scores["cosine"], trials)
    assert "7 development speakers are too few to tell" in few.verdicts["asnorm"].reason
    assert climb(trials, test, ["asnorm"], cohort).top == "cosine"


@pytest.mark.parametrize("seed", range(3))
def test_a_step_that_harms_is_left_out_and_the_next_builds_on_what_is_kept(seed):
    trials, test = listed(voices("test", 30, seed=seed))
    cohort, development = voices("cohort", 4, seed=seed), listed(voices("dev", 30, seed=seed))
    ladder = climb(trials, test, ["mean", "asnorm", "calibration"], cohort, 3, development)
    cosine, ratios = ladder.scores["cosine"], ladder.scores["calibration"]
    assert [verdict.kept for verdict in ladder.verdicts.values()] == [False, False, True]
    assert eer(ladder.scores["asnorm"], trials) > eer(cosine, trials)
    alone = score_ladder(trials, test, ["asnorm"], cohort, 3)["asnorm"]
    assert np.array_equal(ladder.scores["asnorm"], alone)
    assert cllr(ratios, trials.is_target) < 0.5 < cllr(cosine, trials.is_target)


def test_calibration_keeps_its_quality_terms_only_where_they_tell_something():
    def with_lengths(prefix, telling):
        each = voices(prefix, 40)
        noise = np.random.default_rng(1).normal(size=len(each))
        logs = 0.02 * noise + telling * noise[:40].repeat(10)
        return replace(each, vectors=unit(each.vectors) * np.exp(logs, dtype=np.float32)[:, None])

    for telling in (0, 0.3):
        trials, test = listed(with_lengths("test", telling))
        development = listed(with_lengths("dev", telling))
        ladder = climb(trials, test, ["calibration"], development=development)
        cosine, ratios = ladder.scores.values()
        assert ladder.top == "calibration"
        assert (np.corrcoef(cosine, ratios)[0, 1] > 0.99999) == (not telling)
        assert eer(ratios, trials) <= eer(cosine, trials) * (0.7 if telling else 1.001)


@dataclass(frozen=True)
class Memorising(Step):
    """Perfect for any speaker whom it was fitted on, and plain cosine for all others."""

    speakers: list

    title = "memorising"
    needs_development = True

    @classmethod
    def fit(cls, data):
        return cls(data.development.embeddings.clips["spk_id"].to_list())

    def rescore(self, scored):
        met = scored.embeddings.clips["spk_id"].is_in(self.speakers).to_numpy()
        trials = scored.trials
        hints = (met[trials.enrol] | met[trials.test]) * np.where(trials.labels, 1, -1)
        return replace(scored, scores=scored.scores + hints)


def test_a_new_step_is_one_line_and_is_judged_on_speakers_it_never_met(monkeypatch):
    monkeypatch.setitem(back_ends.STEPS, "memorising", f"{__name__}:Memorising")
    development = listed(voices("dev", 30))
    ladder = climb(*listed(voices("test", 4)), ["memorising"], development=development)
    assert ladder.top == "cosine"
    assert "EER +0.00 points" in ladder.verdicts["memorising"].reason


def test_development_speakers_are_not_their_own_impostors():
    scored, dev, others = listed(voices("test", 4)), voices("dev", 20), voices("cohort", 30)
    both = Embeddings(others.clips.vstack(dev.clips), np.vstack([others.vectors, dev.vectors]))
    one, other = (climb(*scored, ["asnorm"], cohort, 10, listed(dev)) for cohort in (others, both))
    assert one.verdicts == other.verdicts


def test_the_margin_covers_the_truth_with_speaker_effects():
    rng = np.random.default_rng(0)
    means, margins = np.transpose([mean_and_margin(*simulate(rng, 15)) for _ in range(400)])
    assert 0.92 <= np.mean(abs(means - 2.5 / 2) < margins) <= 0.99


def test_score_chooses_by_development_trials_and_obeys_named_steps(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, speakers in {"test": 20, "dev": 20, "few": 5, "cohort": 3}.items():
        trials, embeddings = listed(voices(name, speakers))
        write_embeddings(tmp_path / f"{name}.npz", embeddings)
        write_trials(tmp_path / f"{name}.txt", trials)
    is_target = read_trials(tmp_path / "test.txt").is_target

    def held(out, **options):
        samevoice("score", "test.txt", "test.npz", cohort="cohort.npz", out=out, **options)
        results = read_json(f"{out}/metrics.json")["test"]
        step = results["cosine"]["scores_file_holds"]
        scores = read_scores(tmp_path / out / "scores.txt")[1]
        assert Roc.of(scores, is_target).auc == pytest.approx(results[step]["auc"], abs=1e-5)
        return step, [name for name in results if not results[name].get("kept", True)]

    few = {"dev_trials": "few.txt", "dev_embeddings": "few.npz"}
    assert held("a", **few) == ("cosine", ["asnorm", "calibration"])
    assert "Left out: AS-norm. 5 development speakers" in capsys.readouterr().err
    assert held("b", dev_trials="dev.txt", dev_embeddings="dev.npz") == ("calibration", ["asnorm"])
    assert held("c", **few, steps="asnorm,calibration") == ("calibration", [])
    assert held("d") == ("asnorm", [])
    write_trials(tmp_path / "few.txt", replace(read_trials(tmp_path / "few.txt"), labels=None))
    assert "few.txt has no labels" in refusal("score", "test.txt", "test.npz", **few, out="e")


def test_without_names_of_development_speakers_only_the_scale_is_fitted():
    trials, test = listed(voices("test", 20, hum=0.8))
    dev_trials, dev = listed(voices("dev", 20, hum=0.8))
    development = dev_trials, Embeddings(dev.clips.select("ID"), dev.vectors)
    cohort = voices("cohort", 100, hum=0.8)
    ladder = climb(trials, test, ["asnorm", "calibration"], cohort, 30, development)
    assert "--manifest" in ladder.verdicts["asnorm"].reason
    assert np.corrcoef(ladder.scores["cosine"], ladder.scores[ladder.top])[0, 1] > 0.99999
    assert ladder.top == "calibration"


def test_a_step_that_cannot_be_fitted_is_named_with_the_cause():
    development = listed(voices("dev", 20))
    ladder = climb(*listed(voices("test", 4)), ["projection"], development=development)
    assert list(ladder.scores) == ["cosine"]
    assert "more than one language" in ladder.verdicts["projection"].reason


def test_a_run_with_few_validation_speakers_keeps_cosine_and_says_why(run):
    trials, scores = read_scores(run / "scores.txt")
    cosine = score_ladder(trials, read_embeddings(run / "embeddings" / "test.npz"))["cosine"]
    assert scores == pytest.approx(cosine, abs=1e-5)
    report = (run / "report.html").read_text()
    assert "scores.txt holds cosine." in report
    assert report.count("development speakers are too few to tell") == 3


def test_damaged_embeddings_of_a_run_are_made_again(run, corpus, tmp_path):
    copy = shutil.copytree(run, tmp_path / "run")
    folder = copy / "embeddings"
    flipped = bytearray((folder / "test.npz").read_bytes())
    flipped[500] ^= 1
    (folder / "test.npz").write_bytes(flipped)
    shutil.copy(folder / "valid.npz", folder / "cohort.npz")
    (folder / "valid.json").write_text("{")
    options = tiny_run(corpus, copy, back_ends="mean,asnorm,calibration")
    samevoice("train", "ecapa_c512", stage="embed", stop_stage="score", **options)
    for name in ("test.npz", "valid.npz", "cohort.npz"):
        again, first = (read_embeddings(each / "embeddings" / name) for each in (copy, run))
        assert again.vectors == pytest.approx(first.vectors, abs=1e-5)


def test_the_report_says_what_is_unknown_of_the_starting_model(run, corpus, tmp_path):
    copy = shutil.copytree(run, tmp_path / "run")
    record = read_json(copy / "model" / "model.json")
    record["about"] |= {"heard_unknown": True, "kept_because": "No epoch <clearly> beat it."}
    write_json(copy / "model" / "model.json", record)
    options = tiny_run(corpus, copy, back_ends="mean,asnorm,calibration")
    samevoice("train", "ecapa_c512", stage="report", **options)
    report, caveat = (copy / "report.html").read_text(), "does not record whom it was trained on"
    assert "No epoch &lt;clearly&gt; beat it." in report
    assert caveat in report
    assert caveat not in (run / "report.html").read_text()
