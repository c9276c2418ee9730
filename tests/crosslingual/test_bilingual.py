"""Shift, cross-language trials and compensation, on planted embeddings."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.stats import kstest

from samevoice.config.settings import StudySettings
from samevoice.crosslingual.bilingual import evaluate_pair
from samevoice.crosslingual.compensation import compensate_pair
from samevoice.crosslingual.distances import rank_correlation
from samevoice.crosslingual.same_speakers import Bilinguals, cross_language_trials
from samevoice.crosslingual.shift import measure_shift
from samevoice.embeddings import Embeddings, write_embeddings
from samevoice.report.bilingual import bilingual_chapter, compensation_table
from samevoice.report.chapters import Report
from samevoice.report.latex import latex
from samevoice.report.shift import shift_chapter
from samevoice.scoring import ladder
from samevoice.scoring.projection import read_directions
from samevoice.trials import find_rows
from samevoice.vectors import unit
from tests.helpers import auc_of, by_id, cosines, planted, read_json, read_words, refusal, samevoice


def shift_of(embeddings):
    return measure_shift(embeddings.clips, "es", [embeddings.vectors])


def balanced(embeddings):
    clips = Bilinguals.find(embeddings.clips, "es", StudySettings()).balanced("ca", 20, 0)
    return clips, [embeddings.vectors[find_rows(clips["ID"], embeddings.ids, "")]]


def test_a_shifts_size_and_direction_are_recovered():
    embeddings = planted(np.random.default_rng(0), 60, (20, 20), noise=0.2, shift=0.3)
    result = shift_of(embeddings)
    centroids = unit(embeddings.vectors).reshape(60, 2, 20, -1).mean(axis=2)
    deltas = centroids[:, 1] - centroids[:, 0]
    assert result["magnitude"] == pytest.approx(np.linalg.norm(deltas, axis=1).mean())
    between_speakers = cosines(deltas[:, None], deltas)[~np.eye(60, dtype=bool)]
    assert result["consistency"] == pytest.approx(between_speakers.mean())
    # Scaling to unit length shrinks the planted 0.3 by the vectors' length.
    assert result["shared_shift"] == pytest.approx(0.3 / np.sqrt(1 + 0.2**2 + 0.3**2), rel=0.05)
    assert result["direction"][0] > 0.99
    assert result["p_value"] < 0.001
    assert result["magnitude_interval"][0] > result["noise_floor_interval"][1]


@pytest.mark.parametrize(("clips", "microphone"), [((6, 6), 0), ((20, 2), 0), ((6, 6), 0.5)])
def test_without_a_language_effect_p_values_are_uniform(clips, microphone):
    rng = np.random.default_rng(0)
    shifts = [shift_of(planted(rng, 15, clips, microphone=microphone)) for _ in range(120)]
    results = pl.DataFrame(shifts)
    excess = results["magnitude"].mean() / results["noise_floor"].mean()
    print(f"significant: {(results['p_value'] < 0.05).mean():.3f}; over floor: {excess:.3f}")
    assert kstest(results["p_value"], "uniform").pvalue > 0.01
    assert abs(results["consistency"].mean()) < 0.01
    if microphone:
        assert excess > 1.5
    else:
        assert excess == pytest.approx(1, abs=0.01)


def test_models_are_never_pooled():
    embeddings = planted(np.random.default_rng(0), shift=0.4)
    mirrored = measure_shift(embeddings.clips, "es", [embeddings.vectors, -embeddings.vectors])
    for key in ("magnitude", "consistency", "p_value"):
        assert mirrored[key] == pytest.approx(shift_of(embeddings)[key])


def test_both_test_sets_hold_the_same_speakers_equally_often():
    clips, _ = balanced(planted(np.random.default_rng(0), 8, (9, 4)))
    assert clips["language"].to_list() == ["es"] * 32 + ["ca"] * 32
    assert clips["spk_id"][:32].to_list() == clips["spk_id"][32:].to_list()


def test_the_loss_across_languages_is_found_only_where_it_is():
    rng = np.random.default_rng(0)
    moved = evaluate_pair(*balanced(planted(rng, noise=1.3, microphone=1.0)))
    still = evaluate_pair(*balanced(planted(rng, noise=1.3, microphone=0)))
    assert moved["degradation"]["eer_change_interval"][0] > 0
    assert min(moved["eer"][0][1], moved["eer"][1][0]) > max(moved["eer"][0][0], moved["eer"][1][1])
    low, high = still["degradation"]["eer_change_interval"]
    assert low < 0 < high


def test_a_to_b_is_b_to_a_whichever_is_the_pivot():
    clips, (vectors,) = balanced(planted(np.random.default_rng(0), 12, noise=1.5, shift=0.5))
    entry = evaluate_pair(clips, [vectors])
    assert all(entry[key][0][1] == entry[key][1][0] for key in ("eer", "auc", "eer_interval"))
    swapped = np.roll(np.arange(len(clips)), len(clips) // 2)
    assert evaluate_pair(clips[swapped], [vectors[swapped]])["eer"][0][1] == entry["eer"][0][1]


def test_bilinguals_of_unknown_gender_are_tested_and_are_no_gender():
    clips, _ = balanced(planted(np.random.default_rng(0), 12))
    numbers = clips["spk_id"].str.tail(2).cast(int).to_numpy()
    genders = np.array(["female", "male", ""])[numbers % 3]
    trials = cross_language_trials(
        clips.with_columns(gender=pl.Series(genders).replace("", None)), 0
    )
    assert set(numbers[trials.enrol[trials.is_target]]) == set(range(12))
    others = trials.where(~trials.is_target)
    met = set(zip(genders[others.enrol], genders[others.test], strict=True))
    assert ("female", "male") not in met
    assert {("", "female"), ("", "male")} <= met


def test_min_dcf_follows_p_target():
    clips, (vectors,) = balanced(planted(np.random.default_rng(0), 6, (4, 4), noise=1.5))
    trials = cross_language_trials(clips, 0)
    scores = cosines(vectors[trials.enrol], vectors[trials.test])
    accepted = scores >= scores[:, None]
    miss, false_alarm = ~accepted[:, trials.is_target], accepted[:, ~trials.is_target]
    expected = (miss.mean(axis=1) + false_alarm.mean(axis=1)).min()
    found = evaluate_pair(clips, [vectors], p_target=0.5)["kinds"]["all"]["min_dcf"]
    assert found == pytest.approx(expected)


@pytest.mark.parametrize(("speakers", "shift"), [(5, 2.0), (18, 0.0), (18, 2.0)])
def test_findings_claim_no_more_than_the_speakers_show(speakers, shift):
    embeddings = planted(np.random.default_rng(1), speakers, (4, 4), noise=1.2, shift=shift)
    few = StudySettings(min_bilingual_speakers=4)
    clips = Bilinguals.find(embeddings.clips, "es", few).balanced("ca", 20, 0)
    models = [embeddings.vectors[find_rows(clips["ID"], embeddings.ids, "")]]
    entry = evaluate_pair(clips, models) | {"compensation": compensate_pair(clips, models)}
    moved = shift_of(embeddings) | entry["degradation"] | {"distance": None}
    chapters = {
        "bilingual": bilingual_chapter("es", {"ca": entry}),
        "shift": shift_chapter("es", {"ca": moved}),
    }
    said = " ".join(Report("", chapters).findings())
    is_few, is_removed = speakers == 5, speakers > 5 and shift > 0
    assert moved["p_value"] >= 2.0 ** (1 - speakers)
    assert " points (" in said
    assert ("too few to tell" in said) == is_few
    assert ("significant" in said) != is_few
    assert ("too few to tell" in latex(*chapters["shift"].tex)) == is_few
    assert ("with projection" in said) == is_removed
    assert ("+ language projection" in compensation_table(entry)[0]) == is_removed


def test_compensation_removes_at_least_half_of_a_planted_gap():
    steps = compensate_pair(*balanced(planted(np.random.default_rng(0), 60, noise=1.2, shift=2.0)))
    floor = compensate_pair(*balanced(planted(np.random.default_rng(0), 60, noise=1.2)))["cosine"]
    for kind in ("all", "target_different_nontarget_different", "target_different_nontarget_same"):
        gaps = [step[kind]["eer"] - floor[kind]["eer"] for step in steps.values()]
        before, projected, calibrated = gaps
        print(f"{kind}: gap {before:.3f}, then {projected:.3f}, then {calibrated:.3f}")
        assert before > 0.01
        assert max(projected, calibrated) < before / 2


@pytest.mark.parametrize("speakers", [10, 30])
def test_compensation_does_no_significant_harm_without_a_gap(speakers):
    rng = np.random.default_rng(0)
    changes = []
    for _ in range(6):
        clips, (vectors,) = balanced(planted(rng, speakers, noise=0.8))
        # Like real ones, these embeddings vary mostly in a few directions, which are dear to lose.
        steps = compensate_pair(clips, [vectors * 0.85 ** np.arange(48, dtype=np.float32)])
        changes.append(steps["language_calibration"]["all"])
    print([round(change["eer_change"], 4) for change in changes])
    assert all(change["eer_change_interval"][0] <= 0 for change in changes)
    assert np.mean([change["eer_change"] for change in changes]) < 0.005


def test_a_model_is_analysed_from_its_audio(run, corpus, tmp_path):
    manifest = corpus / "speech" / "manifest.csv"
    samevoice("embed", run, manifest, out=tmp_path / "e.npz", precision="fp32")
    options = {"manifest": manifest, "pivot": "aa"}
    samevoice("shift", **options, embeddings=tmp_path / "e.npz", out=tmp_path / "a")
    samevoice("shift", **options, model=run, precision="fp32", out=tmp_path / "b")
    one, other = (read_json(tmp_path / name / "shift.json")["cc"]["magnitude"] for name in "ab")
    assert one == pytest.approx(other, rel=1e-3)
    assert "The model was trained on" in (tmp_path / "b" / "shift.html").read_text()


def test_compensation_is_fitted_on_other_speakers(monkeypatch):
    refuse = ladder._refuse_overlap
    seen = []

    def watched(scored, fitted, name):
        seen.append([set(each.clips["spk_id"]) for each in (scored, fitted)])
        return refuse(scored, fitted, name)

    monkeypatch.setattr(ladder, "_refuse_overlap", watched)
    compensate_pair(*balanced(planted(np.random.default_rng(0), 18)))
    splits = [(len(scored), len(fitted), scored & fitted) for scored, fitted in seen]
    assert splits == [(6, 12, set())] * 3


def test_the_commands_on_ready_made_embeddings(tmp_path):
    rng = np.random.default_rng(0)
    many, few = planted(rng, 12, noise=1.5, shift=1.0), planted(rng, 3, prefix="t")
    few = replace(few, clips=few.clips.with_columns(pl.col("language").replace("ca", "gl")))
    renamed = pl.col("language").replace("ca", "../ca")
    clips = pl.concat([many.clips, few.clips]).with_columns(renamed, wav=pl.lit("absent.wav"))
    manifest, npz, out = tmp_path / "m.csv", tmp_path / "e.npz", tmp_path / "out"
    clips.write_csv(manifest)
    write_embeddings(npz, Embeddings(clips.select("ID"), np.vstack([many.vectors, few.vectors])))
    (tmp_path / "distances.csv").write_text("Language;Distance\n../ca;0,25\n")
    options = {"manifest": manifest, "embeddings": npz, "pivot": "es", "out": out}
    samevoice("bilingual", **options)
    samevoice("shift", language_distances=tmp_path / "distances.csv", **options)

    bilingual, shift = read_json(out / "bilingual.json"), read_json(out / "shift.json")
    assert list(bilingual) == list(shift) == ["../ca"]
    assert read_json(out / "left_out.json")["gl"].startswith("3 speakers recorded in both")
    assert (shift["../ca"]["speakers"], shift["../ca"]["distance"]) == (12, 0.25)
    assert "between the two sets of recordings" in (out / "shift.html").read_text()
    assert abs(read_directions(out / "projection.npz")[0][0, 0]) > 0.7
    (listed,) = (out / "lists").iterdir()
    trials = [t for t in read_words(listed) if "/es/" in t[1] and "/ca/" in t[2]]
    expected = auc_of(trials, by_id(many))
    assert bilingual["../ca"]["auc"][0][1] == pytest.approx(expected, abs=1e-4)
    assert "No pair" in refusal("shift", **options, min_bilingual_speakers=50)
    assert "pivot language 'fr'" in refusal("shift", **options | {"pivot": "fr"})
    assert "--dry_run" in refusal("shift", "--dry_run", **options)
    assert "--precision is for" in refusal("shift", **options, precision="fp32")

    clips.filter(pl.col("spk_id") != "s000").write_csv(manifest)
    samevoice("shift", **options)
    assert not (out / "bilingual.html").exists()
    assert read_json(out / "earlier" / "1" / "bilingual.json") == bilingual
    write_embeddings(npz, Embeddings(clips.select("ID"), -np.vstack([many.vectors, few.vectors])))
    assert "another system" in refusal("bilingual", **options, p_target=0.05)


def test_a_handful_of_pairs_gives_no_correlation():
    shifts = {str(n): {"shared_shift": n, "distance": n**2} for n in range(10)}
    assert rank_correlation(shifts, "distance")["rho"] == pytest.approx(1)
    assert rank_correlation(dict(list(shifts.items())[:4]), "distance") is None
