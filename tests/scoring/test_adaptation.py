"""The adapted back end, on embeddings with planted truths and against independent oracles."""

import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.stats import multivariate_normal

from samevoice.embeddings import Embeddings, numbered, write_embeddings
from samevoice.errors import UserError
from samevoice.scoring import Roc, Speakers, climb, compare, score_ladder
from samevoice.scoring.adaptation import cross_fit
from samevoice.scoring.back_end import BackEnd
from samevoice.scoring.calibration import Calibration, best_scales
from samevoice.scoring.candidates import Candidate, Fitter
from samevoice.scoring.cosine import cosine_scores
from samevoice.scoring.covariance import Plda
from samevoice.scoring.drawn_trials import draw_trials
from samevoice.scoring.projection import read_directions, write_directions
from samevoice.scoring.scatter import Scatter
from samevoice.scoring.step import FittingData, Scored
from samevoice.trials import Trials, read_scores, write_trials
from samevoice.vectors import unit
from tests.helpers import cosines, planted, read_json, refusal, samevoice

SIZE = 24
DECAY = np.float32(1 / np.sqrt(np.arange(1, SIZE + 1)))


def corpus_of(speakers, seed=0, shift=1.0, uneven=1.0, stretch=1, prefix="s"):
    """Clips vary by `uneven` along axes 1 to 3 too, and `stretch` scales whole embeddings."""
    rng = np.random.default_rng([seed, *prefix.encode()])
    made = planted(rng, speakers, (3, 3), 0.8, shift, size=SIZE, prefix=prefix)
    made.vectors[:, 1:4] += uneven / 2 * rng.normal(size=(len(made), 3))
    return replace(made, vectors=made.vectors * stretch, model="weights")


def all_pairs(embeddings):
    speakers = numbered(embeddings.clips["spk_id"])
    enrol, test = np.triu_indices(len(embeddings), 1)
    return Trials(embeddings.ids, enrol, test, speakers[enrol] == speakers[test])


def eer(scores, trials):
    return Roc.of(scores, trials.is_target).eer


def scatter_of(embeddings):
    speakers, languages = (numbered(embeddings.clips[name]) for name in ("spk_id", "language"))
    return Scatter.of(embeddings.vectors, speakers, languages, 2)


@pytest.fixture(scope="module")
def known():
    return corpus_of(64)


@pytest.fixture(scope="module")
def fitted(known):
    return cross_fit(known)


def test_a_planted_gap_is_closed_and_the_summary_says_how(known, fitted):
    trials = all_pairs(known)
    assert eer(fitted.scores(trials), trials) < 0.5 * eer(
        cosine_scores(known.vectors, trials), trials
    )
    summary = json.loads(json.dumps(fitted.summary()))
    assert sum(choice["folds"] for choice in summary["choices"]) == summary["folds"] == 28
    assert all({"wccn", "plda"} & set(choice["steps"]) for choice in summary["choices"])


def test_a_speakers_other_clips_have_no_say_in_their_scores(known, fitted):
    vectors = known.vectors.copy()
    vectors[2:6] = np.random.default_rng(0).normal(size=(4, SIZE))
    trials = all_pairs(known)
    trials = trials.where(~np.isin(trials.enrol, range(2, 6)) & ~np.isin(trials.test, range(2, 6)))
    moved = cross_fit(replace(known, vectors=vectors)).scores(trials) != fitted.scores(trials)
    assert not moved[trials.enrol < 2].any()
    assert moved[trials.enrol >= 2].mean() > 0.5


def test_scores_depend_neither_on_the_side_nor_on_the_order_of_clips(known, fitted):
    trials, order = all_pairs(known), np.random.default_rng(0).permutation(len(known))
    shuffled, place = known.take(order), np.argsort(order)
    swapped = Trials(shuffled.ids, place[trials.test], place[trials.enrol], None)
    assert np.allclose(cross_fit(shuffled).scores(swapped), fitted.scores(trials), atol=1e-3)
    assert len(fitted.scores(trials.where(np.zeros(len(trials), bool)))) == 0


@pytest.mark.parametrize("stretch", [1, DECAY], ids=["isotropic", "anisotropic"])
@pytest.mark.parametrize(("speakers", "shift"), [(5, 1), (20, 0), (20, 0.5), (100, 0)])
def test_adaptation_does_no_significant_harm(speakers, shift, stretch):
    made = corpus_of(speakers, shift=shift, uneven=0, stretch=stretch)
    trials = all_pairs(made)
    adapted, plain = cross_fit(made).scores(trials), cosine_scores(made.vectors, trials)
    change = compare(adapted, plain, trials.is_target, Speakers.of(trials, made.clips["spk_id"]))
    assert change["eer_difference"] < 0.005
    assert change["interval"][0] < 1e-4
    if speakers == 5 or (speakers == 100 and stretch is not DECAY):
        assert np.allclose(adapted, plain, atol=1e-6)


@pytest.mark.parametrize("kind", ["ragged", "no languages", "single clips", "copies"])
def test_corpora_as_they_come(kind):
    made = corpus_of(30)
    made = {
        "ragged": made.take(np.flatnonzero(np.random.default_rng(0).random(180) < 0.5)),
        "no languages": replace(made, clips=made.clips.drop("language")),
        "single clips": made.take(np.arange(0, 180, 6)),
        "copies": replace(made, vectors=made.vectors[::6].repeat(6, axis=0)),
    }[kind]
    fitted, trials = cross_fit(made), all_pairs(made)
    adapted, plain = fitted.scores(trials), cosine_scores(made.vectors, trials)
    if kind == "single clips":
        assert np.allclose(adapted, plain, atol=1e-6)
        with pytest.raises(UserError, match="two clips or more"):
            fitted.back_end()
    else:
        assert eer(adapted, trials) <= eer(plain, trials)
        assert ("across" in fitted.back_end().threshold_source) == (kind != "no languages")


def test_sums_of_groups_add_up_to_the_plain_covariances(known):
    total = scatter_of(known.take(np.arange(60))) + scatter_of(known.take(np.arange(60, 384)))
    clips = unit(known.vectors).reshape(64, 6, SIZE)
    within = np.mean([np.cov(own.T) for own in clips], axis=0)
    assert total.within == pytest.approx(within, abs=1e-6)
    assert total.between == pytest.approx(np.cov(clips.mean(axis=1).T) - within / 6, abs=1e-6)
    shift = (clips[:, 3:] - clips[:, :3]).mean(axis=(0, 1))
    assert abs(cosines(total.language_directions[0], shift)) == pytest.approx(1, abs=1e-5)


def shrunk(covariance, share):
    return (1 - share) * covariance + share * np.trace(covariance) / SIZE * np.eye(SIZE)


def test_wccn_after_projection_is_the_cosine_under_the_inverse_covariance(known):
    scatter = scatter_of(known)
    scorer = Fitter(scatter).fit(Candidate(("mean", "projection", "wccn"), 0.3, rank=1))
    keep = np.eye(SIZE) - scatter.language_directions.T @ scatter.language_directions
    metric = np.linalg.pinv(keep @ shrunk(scatter.within, 0.3) @ keep, rtol=1e-8)
    centred = unit(known.vectors[:12]) - scatter.centre
    products = centred @ metric @ centred.T
    expected = products / np.sqrt(np.outer(np.diag(products), np.diag(products)))
    scores = scorer.scores(known.vectors, *np.indices((12, 12)).reshape(2, -1))
    assert scores == pytest.approx(expected.ravel(), abs=1e-5)


def test_plda_is_the_ratio_of_two_gaussian_densities():
    made = corpus_of(200, shift=0, uneven=0.3)
    scatter = scatter_of(made)
    within, share = shrunk(scatter.within, 0.3), SIZE / (SIZE + 200)
    assert np.linalg.eigvalsh(scatter.between).min() > 0
    typical = np.trace(np.linalg.solve(within, scatter.between)) / SIZE
    between = (1 - share) * scatter.between + share * typical * within
    total = between + within
    centred = unit(made.vectors[:12]) - scatter.centre
    centred *= np.sqrt(SIZE / np.sum(centred @ np.linalg.inv(total) * centred, axis=1))[:, None]
    enrol, test = np.triu_indices(12, 1)
    pairs = np.hstack([centred[enrol], centred[test]])
    same, different = (
        multivariate_normal(cov=np.block([[total, shared], [shared, total]])).logpdf(pairs)
        for shared in (between, 0 * between)
    )
    scorer = Fitter(scatter).fit(Candidate(("mean", "plda"), 0.3))
    assert scorer.scores(made.vectors, enrol, test) == pytest.approx(same - different, abs=1e-3)


@pytest.mark.parametrize("distance", [1, 20])
def test_the_quick_scales_are_those_of_calibration(distance):
    rng = np.random.default_rng(0)
    labels = rng.random(2000) < 0.3
    scores = rng.normal(distance * labels, 1, (2, 2000)) * [[1], [50]] + 3
    for row, slope, offset in zip(scores, *best_scales(scores, labels), strict=True):
        assert slope * row + offset == pytest.approx(
            Calibration.fit([row], labels)([row]), abs=0.02
        )


def listed(embeddings):
    return draw_trials(embeddings.clips, 0), embeddings


@pytest.mark.parametrize("step", ["wccn", "plda"])
def test_the_ladder_keeps_the_step_where_it_helps(step):
    trials, test = listed(corpus_of(30, prefix="test"))
    dev_trials, dev = listed(corpus_of(40))
    ladder = climb(trials, test, [step], development=(dev_trials, dev))
    assert ladder.top == step
    assert eer(ladder.scores[step], trials) < 0.6 * eer(ladder.scores["cosine"], trials)
    nameless = Embeddings(dev.clips.select("ID"), dev.vectors)
    with pytest.raises(UserError, match="give a manifest"):
        score_ladder(trials, test, [step], development=(dev_trials, nameless))


def test_asnorm_after_plda_scores_the_cohort_by_plda(known):
    trials, test = listed(corpus_of(3, prefix="test"))
    cohort = corpus_of(4, prefix="cohort")
    cohort = replace(cohort, clips=cohort.clips.select("ID"))
    ladder = score_ladder(trials, test, ["plda", "asnorm"], cohort, 5, listed(known))
    plda = Plda.fit(FittingData(listed=Scored.by_cosine(*listed(known), "")))
    score = BackEnd(plda.scorer, ("plda",), 0, "").score
    sides = test.vectors[[trials.enrol[0], trials.test[0]]]
    closest = [np.sort(score(side, cohort.vectors))[-5:] for side in sides]
    expected = np.mean([(score(*sides) - top.mean()) / top.std() for top in closest])
    assert ladder["asnorm"][0] == pytest.approx(expected, abs=1e-3)


@pytest.fixture
def saved(fitted, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fitted.back_end().write(tmp_path / "back_end.npz")
    return tmp_path / "back_end.npz"


def scoring(embeddings, folder):
    write_embeddings(folder / "E.npz", embeddings)
    write_trials(folder / "trials.txt", all_pairs(embeddings))
    return "score", "trials.txt", "E.npz", "--back_end", "back_end.npz"


def test_the_saved_back_end_and_its_threshold_serve_new_speakers(fitted, saved, tmp_path):
    new = corpus_of(60, prefix="new")
    samevoice(*scoring(new, tmp_path), out="out")
    trials, scores = all_pairs(new), read_scores(tmp_path / "out/scores.txt")[1]
    expected = fitted.back_end().score(new.vectors[trials.enrol], new.vectors[trials.test])
    assert np.allclose(scores, expected, atol=1e-4)
    plain, adapted = read_json("out/metrics.json")["trials"].values()
    assert (plain["scores_file_holds"], adapted["speakers_checked"]) == ("adapted", True)
    assert adapted["eer"] < 0.5 * plain["eer"]
    assert [adapted["miss"], adapted["false_alarm"]] == pytest.approx([adapted["eer"]] * 2, rel=0.4)
    assert b"s000" not in saved.read_bytes().replace(b"\0", b"")


def test_score_refuses_what_the_back_end_cannot_score_fairly(known, saved, tmp_path, capsys):
    def refused(embeddings, **more):
        return refusal(*scoring(embeddings, tmp_path), out="out", **more)

    new, met = corpus_of(3, prefix="new"), known.take(np.arange(18))
    assert "fitted on speakers who are being scored (s000" in refused(met)
    assert "another model" in refused(replace(new, model="other"))
    assert "size 24, not 5" in refused(replace(new, vectors=new.vectors[:, :5], model=None))
    assert "Leave out --steps" in refused(new, steps="plda")
    assert not (tmp_path / "out").exists()

    samevoice(*scoring(met, tmp_path), "--speakers_are_new", out="out")
    assert not read_json("out/metrics.json")["trials"]["adapted"]["speakers_checked"]
    write_embeddings(
        tmp_path / "E.npz", replace(met, clips=pl.DataFrame({"ID": list("abcdefghijklmnopqr")}))
    )
    (tmp_path / "trials.txt").write_text("a b\n")
    samevoice("score", "trials.txt", "E.npz", back_end=saved, out="out")
    assert "nothing shows that" in capsys.readouterr().err


@pytest.mark.parametrize("read", [BackEnd.read, read_directions])
def test_a_damaged_file_is_refused_by_name(read, saved, tmp_path):
    if read is read_directions:
        write_directions(saved, np.eye(20, SIZE, dtype=np.float32), None)
    whole, arrays = saved.read_bytes(), dict(np.load(saved))
    name = "directions" if read is read_directions else "matrix"
    flipped = whole[:700] + bytes([whole[700] ^ 1]) + whole[701:]
    damaged = [b"", b"text", whole[:-30], whole[30:], flipped]
    for wrong in (arrays[name] * np.nan, arrays[name][0], np.array([{}]), np.array([["a"]])):
        np.savez(saved, **arrays | {name: wrong})
        damaged.append(saved.read_bytes())
    np.save(tmp_path / "plain.npy", np.eye(2))
    for content in [*damaged, (tmp_path / "plain.npy").read_bytes()]:
        saved.write_bytes(content)
        with pytest.raises(UserError, match=r"back_end\.npz is damaged"):
            read(saved)
    np.savez(saved, **arrays | {"format_version": 99})
    with pytest.raises(UserError, match="Upgrade samevoice"):
        read(saved)
