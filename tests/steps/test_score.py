"""The ladder of back ends, and the commands `score` and `metrics`."""

import json
from dataclasses import replace

import kaldiio
import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from samevoice.embeddings import Embeddings, read_embeddings, write_embeddings
from samevoice.errors import UserError
from samevoice.scoring import asnorm, score_ladder
from samevoice.scoring.calibration import Calibration
from samevoice.scoring.drawn_trials import draw_trials
from samevoice.trials import read_scores, write_trials
from samevoice.vectors import unit
from tests.helpers import by_id, cosines, planted, read_json, refusal, samevoice


@pytest.fixture
def sets():
    rng = np.random.default_rng(0)
    made = {}
    for name in ("test", "dev", "cohort"):
        each = planted(rng, 20, (6, 0), noise=1.5, prefix=name)
        made[name] = replace(each, vectors=each.vectors + np.float32(0.2))
    return made


def ids_only(embeddings):
    return Embeddings(embeddings.clips.select("ID"), embeddings.vectors)


@pytest.fixture
def files(sets, tmp_path, monkeypatch):
    """Embeddings as another toolkit would write them, with nothing but ids."""
    monkeypatch.chdir(tmp_path)
    for name, each in sets.items():
        write_embeddings(tmp_path / f"{name}.npz", ids_only(each))
        write_trials(tmp_path / f"{name}.txt", draw_trials(each.clips, 0))
    return tmp_path


def naive_asnorm(enrol, test, cohort, top_k):
    sides = [np.sort(cosines(side, cohort))[-top_k:] for side in (enrol, test)]
    return np.mean([(cosines(enrol, test) - top.mean()) / top.std() for top in sides])


def test_each_step_matches_a_trial_by_trial_computation(sets, monkeypatch):
    monkeypatch.setattr(asnorm, "SCORES_PER_BLOCK", 150)
    test = sets["test"]
    trials = draw_trials(test.clips, 0)
    ladder = score_ladder(trials, test, ["asnorm", "mean"], sets["cohort"], top_k=7)
    means = unit(unit(sets["cohort"].vectors).reshape(20, 6, -1).mean(axis=1))
    centre = means.mean(axis=0)
    raw_enrol, raw_probe = test.vectors[trials.enrol], test.vectors[trials.test]
    enrol, probe = unit(raw_enrol) - centre, unit(raw_probe) - centre
    assert list(ladder) == ["cosine", "mean", "asnorm"]
    assert ladder["cosine"] == pytest.approx(cosines(raw_enrol, raw_probe), abs=1e-6)
    assert ladder["mean"] == pytest.approx(cosines(enrol, probe), abs=1e-6)
    expected = [naive_asnorm(*pair, means - centre, 7) for pair in zip(enrol, probe, strict=True)]
    assert ladder["asnorm"] == pytest.approx(expected, abs=1e-3)


def test_calibration_is_balanced_logistic_regression():
    rng = np.random.default_rng(0)
    labels = rng.random(5000) < 0.2
    terms = [rng.normal(2 * labels), rng.normal(5 + labels, 3)]
    oracle = LogisticRegression(C=1e6, class_weight="balanced").fit(np.transpose(terms), labels)
    expected = oracle.decision_function(np.transpose(terms))
    assert Calibration.fit(terms, labels)(terms) == pytest.approx(expected, abs=0.05)


def test_nothing_is_fitted_on_the_speakers_being_scored(sets):
    test = sets["test"]
    first, second = test.take(np.arange(0, 120, 2)), test.take(np.arange(1, 120, 2))
    trials = draw_trials(first.clips, 0)
    development = draw_trials(second.clips, 0), second
    with pytest.raises(UserError, match="development set holds speakers"):
        score_ladder(trials, first, ["calibration"], development=development)
    with pytest.raises(UserError, match="cohort holds clips"):
        score_ladder(trials, first, ["asnorm"], cohort=ids_only(test))


def test_a_cohort_means_asnorm_alone_and_metrics_reads_the_scores_back(sets, files, capsys):
    samevoice("score", "test.txt", "test.npz", cohort="cohort.npz", top_k=30, out="out")
    results = read_json("out/metrics.json")["test"]
    trials, scores = read_scores(files / "out/scores.txt")
    vectors = by_id(sets["test"])
    last = [vectors[trials.ids[int(side[-1])]] for side in (trials.enrol, trials.test)]
    assert list(results) == ["cosine", "asnorm"]
    assert scores[-1] == pytest.approx(naive_asnorm(*last, sets["cohort"].vectors, 30), abs=1e-4)
    low, high = results["asnorm"]["eer_interval"]
    assert low < results["asnorm"]["eer"] < high

    lines = (files / "out/scores.txt").read_text().splitlines()
    (files / "mixed.txt").write_text("\n".join(reversed(lines)))
    samevoice("metrics", "mixed.txt", "--json", trials="test.txt", against="out/scores.txt")
    printed = json.loads(capsys.readouterr().out)
    assert printed.pop("comparison") == {"eer_difference": 0, "interval": [0, 0], "differs": False}
    assert printed == results["asnorm"]
    (files / "short.txt").write_text("\n".join(lines[1:]))
    assert "no score for 1 trials" in refusal("metrics", "short.txt", trials="test.txt")


def test_calibration_on_other_speakers_gives_useful_likelihood_ratios(files):
    development = {"dev_trials": "dev.txt", "dev_embeddings": "dev.npz"}
    samevoice("score", "test.txt", "test.npz", **development, out="out")
    _, ratios = read_scores(files / "out/scores.txt")
    result = read_json("out/metrics.json")["test"]["calibration"]
    assert result["cllr"] < 0.75
    assert result["actual_dcf"] >= result["min_dcf"]
    assert ratios.min() < -2 < 2 < ratios.max()


def test_ids_that_do_not_reveal_the_speakers_give_no_interval(tmp_path, capsys):
    (tmp_path / "s.txt").write_text("x-1 x-2 0.9 target\nx-1 x-3 0.1 nontarget\n" * 10)
    samevoice("metrics", tmp_path / "s.txt", "--json")
    assert json.loads(capsys.readouterr().out)["eer_interval"] is None
    samevoice("metrics", tmp_path / "s.txt")
    shown = capsys.readouterr()
    assert "too few to tell" in shown.out
    assert "--manifest" in shown.err


def test_a_comparison_is_in_points_and_without_an_interval_gives_no_verdict(tmp_path, capsys):
    lines = "a/1 a/2 {} target\nb/1 b/2 0.8 target\na/1 b/1 0.1 nontarget\na/2 b/2 0.2 nontarget\n"
    for name, score in (("worse", 0), ("better", 0.9)):
        (tmp_path / name).write_text(lines.format(score))
    samevoice("metrics", tmp_path / "worse", against=tmp_path / "better")
    assert capsys.readouterr().out.endswith(": +50.00 points (too few to tell).\n")


def test_enrolment_from_several_clips_and_a_list_without_labels(sets, files):
    (files / "models").write_text("anna test000/es/0 test000/es/1\nanna test000/es/2\n")
    (files / "plain.txt").write_text("anna test001/es/0\n")
    samevoice("score", "plain.txt", "test.npz", enrolment="models", out="out")
    vectors = sets["test"].vectors
    _, scores = read_scores(files / "out/scores.txt")
    assert scores == pytest.approx(cosines(unit(vectors[:3]).mean(0), vectors[6]), abs=1e-6)


@pytest.mark.parametrize("text", [False, True])
def test_kaldi_files(sets, files, text):
    kaldiio.save_ark("x.ark", by_id(sets["test"]), scp="x.scp", text=text)
    for name in ("x.ark", "x.scp"):
        read = read_embeddings(files / name)
        assert read.ids.to_list() == sets["test"].ids.to_list()
        assert read.vectors == pytest.approx(sets["test"].vectors)


def test_mistakes_are_named_and_nothing_is_run_or_written(sets, files):
    def refused(trials="test.txt", embeddings="test.npz", **more):
        return refusal("score", trials, embeddings, out="out", **more)

    (files / "stranger.txt").write_text("1 test000/es/0 test000/es/1\n0 test000/es/0 nobody\n")
    (files / "one.txt").write_text("1 test000/es/0 test000/es/1\n")
    (files / "piped.scp").write_text("a touch${IFS}ran|\n")
    np.savez("nan.npz", ids=["a", "b"], embeddings=[[1, np.nan], [1, 1]])
    np.savez("pickled.npz", ids=np.array(["a"], object), embeddings=[[1.0]])
    kaldiio.save_ark("pickled.ark", {"a": np.ones(3)}, write_function="pickle")
    assert "nobody" in refused("stranger.txt")
    assert "one.txt has no non-target" in refused("one.txt")
    assert "embeddings of a are" in refused(embeddings="nan.npz")
    assert "line 1" in refused(embeddings="piped.scp")
    for name in ("pickled.npz", "pickled.ark", "test.txt"):
        assert "cannot be read as embeddings" in refused(embeddings=name)
    assert "needs --cohort" in refused(steps="mean")
    assert not (files / "out").exists()
    assert not (files / "ran").exists()
