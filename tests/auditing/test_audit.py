"""`samevoice audit`, on planted embeddings and on a small model."""

import re

import numpy as np
import polars as pl
import pytest

from samevoice import audit
from samevoice.auditing.measures import Design
from samevoice.crosslingual.all_pairs import AllPairs
from samevoice.crosslingual.contrast import Contrast
from samevoice.crosslingual.control import shared_shifts
from samevoice.embeddings import Embeddings, write_embeddings
from samevoice.inference.torch_encoder import TorchEncoder
from samevoice.scoring.cosine import cosine_scores
from samevoice.vectors import unit
from tests.helpers import by_id, cosines, planted, read_json, read_words, refusal, samevoice
from tests.scoring.test_metrics import oracle_eer


def saved(folder, embeddings, name="e.npz"):
    embeddings.clips.write_csv(folder / "m.csv")
    write_embeddings(folder / name, Embeddings(embeddings.clips.select("ID"), embeddings.vectors))
    return folder / name


def all_pairs_eer(embeddings, target_shares, other_shares):
    one, other = np.triu_indices(len(embeddings), 1)
    speakers, languages = (embeddings.clips[name].to_numpy() for name in ("spk_id", "language"))
    labels, shares = speakers[one] == speakers[other], languages[one] == languages[other]
    chosen = shares == np.where(labels, target_shares, other_shares)
    scores = (unit(embeddings.vectors) @ unit(embeddings.vectors).T)[one, other]
    return oracle_eer(scores[chosen], labels[chosen])


def answer_of(out):
    return re.findall("<li>(.*)</li>", (out / "report.html").read_text())


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    """A model whose voices move with the language, and a noisier one whose voices do not."""
    folder = tmp_path_factory.mktemp("audit")
    rng = np.random.default_rng(0)
    moving, still = (planted(rng, 30, (4, 4), noise=noise, size=24) for noise in (0.7, 1.4))
    # Everyone moves along the same three axes, each by an amount of their own.
    moving.vectors.reshape(30, 2, 4, 24)[:, 1, :, :3] += rng.normal(0.3, 0.7, (30, 1, 3))
    files = [saved(folder, moving, "moving.npz"), saved(folder, still, "<i>.npz")]
    return audit(files, folder / "m.csv", out=folder / "out"), moving, folder


def test_the_error_rates_are_those_of_all_pairs_and_of_the_saved_trials(audited):
    result, moving, folder = audited
    model = read_json(folder / "out/audit.json")["models"][0]
    expected = {"within": (1, 1), "across": (0, 0), "hard": (0, 1), "easy": (1, 0)}
    for kind, shares in expected.items():
        assert model["languages"][f"eer_{kind}"] == pytest.approx(
            all_pairs_eer(moving, *shares), abs=1e-3
        )
    assert model["languages"]["pairs"]["ca-es"]["eer_across"] == model["languages"]["eer_across"]
    labels, enrol, test = zip(*read_words(folder / "out/trials.txt"), strict=True)
    vectors = by_id(moving)
    scores = cosines([vectors[name] for name in enrol], [vectors[name] for name in test])
    expected_eer = oracle_eer(scores, np.array(labels) == "1")
    assert result["models"][0]["overall"]["eer"] == pytest.approx(expected_eer, abs=1e-3)


def test_a_planted_shift_is_found_and_won_back_and_none_is_invented(audited):
    (moving, still), (paired,) = audited[0]["models"], audited[0]["differences"]
    assert moving["languages"]["change_interval"][0] > 0
    assert moving["languages"]["at_within_threshold"]["miss"] > moving["languages"]["eer_across"]
    assert moving["adapted"]["eer_across"] < 0.6 * moving["languages"]["eer_across"]
    parts = moving["adapted"]["gain_to_corpus"] + moving["adapted"]["gain_to_language"]
    assert parts == pytest.approx(moving["adapted"]["gain"])
    assert still["languages"]["change_interval"][0] < 0 < still["languages"]["change_interval"][1]
    assert paired["within_interval"][0] > 0 > paired["change_interval"][1]


def test_the_report_answers_first_claims_no_cause_and_ends_with_what_a_paper_needs(audited):
    out = audited[2] / "out"
    page = (out / "report.html").read_text()
    assert len(answer_of(out)) == 3
    assert page.count("<img") == 1
    assert "<i>" not in page
    assert "s000" not in page
    assert page.index("<img") < page.index("<table") < page.index("samevoice audit ")
    assert "The data cannot tell" in page
    assert "may change with the language" in (out / "kinds.tex").read_text()
    table = pl.read_csv(out / "kinds.csv")
    assert table["eer_across"].to_list() == [
        model["languages"]["eer_across"] for model in audited[0]["models"]
    ]


def test_another_system_is_not_written_over_an_audit(audited):
    folder = audited[2]
    options = {"data_folder": folder / "m.csv", "out": folder / "out"}
    assert "another system" in refusal("audit", folder / "<i>.npz", **options)


def test_speakers_are_pooled_over_pairs_that_are_too_small_alone(tmp_path):
    made = planted(np.random.default_rng(0), 24, (3, 1), noise=0.8, microphone=1.5)
    own_language = pl.format("x{}", pl.col("spk_id").rank("dense") % 8)
    language = pl.when(pl.col("language") == "ca").then(own_language).otherwise("language")
    made = Embeddings(made.clips.with_columns(language=language), made.vectors)
    languages = audit(saved(tmp_path, made), tmp_path / "m.csv", tmp_path / "out")["models"][0][
        "languages"
    ]
    assert (languages["speakers"], languages["pairs"]) == (24, {})
    assert list(languages["too_few"].values()) == [3] * 8
    assert languages["change_interval"][0] > 0
    assert "between the sets of recordings" in answer_of(tmp_path / "out")[1]


@pytest.mark.parametrize(("speakers", "clips"), [(4, (3, 3)), (12, (1, 1))])
def test_too_few_speakers_or_clips_are_too_few_to_tell(tmp_path, speakers, clips):
    made = planted(np.random.default_rng(0), speakers, clips, shift=2.0)
    result = audit(saved(tmp_path, made), tmp_path / "m.csv", tmp_path / "out")
    assert result["models"][0]["languages"]["change_interval"] is None
    assert "too few to tell" in answer_of(tmp_path / "out")[1]


def test_without_bilinguals_a_model_is_evaluated_on_the_users_list(tmp_path):
    made = planted(np.random.default_rng(0), 10, (3, 0), noise=1.5)
    lines = [f"{int(a == b)} s00{a}/es/0 s00{b}/es/1\n" for a in range(10) for b in range(10)]
    (tmp_path / "mine.txt").write_text("".join(lines))
    options = {"verification_file": tmp_path / "mine.txt", "out": tmp_path / "out"}
    samevoice("audit", saved(tmp_path, made), data_folder=tmp_path / "m.csv", **options)
    (model,) = read_json(tmp_path / "out/audit.json")["models"]
    assert (model["languages"], model["adapted"]) == (None, None)
    assert (model["overall"]["n_target"], model["overall"]["n_nontarget"]) == (10, 90)


def test_without_data_it_says_what_to_bring():
    assert "wav,spk_id,language" in refusal("audit", "absent.onnx")


def test_a_model_embeds_once_and_is_not_tested_on_its_training_speakers(
    run, corpus, tmp_path, monkeypatch
):
    options = {"data_folder": corpus / "speech", "out": tmp_path, "precision": "fp32"}
    samevoice("audit", run, **options)
    tested = np.load(next((tmp_path / "embeddings").glob("*.npz")))["speakers"]
    assert not set(tested) & set(pl.read_csv(run / "data/train.csv")["spk_id"])
    before = (tmp_path / "audit.json").read_bytes()
    monkeypatch.setattr(TorchEncoder, "embed", lambda *_: pytest.fail("it embeds again"))
    samevoice("audit", run, **options)
    assert (tmp_path / "audit.json").read_bytes() == before


def contrast_of(embeddings, most=10**6):
    pairs = AllPairs.of(embeddings.clips, np.arange(len(embeddings)), most)
    scores = cosine_scores(embeddings.vectors, pairs.trials)
    return Contrast.of(pairs, scores, 0.01, ("within", "across")).summary()


def test_a_sample_of_pairs_has_no_repeats_and_gives_the_rates_of_all():
    made = planted(np.random.default_rng(0), 40, (8, 8), noise=1.3, shift=1.0)
    trials = AllPairs.of(made.clips, np.arange(len(made)), 4000).trials
    assert len({frozenset(pair) for pair in zip(trials.enrol, trials.test, strict=True)}) == len(
        trials
    )
    sampled, whole = contrast_of(made, 4000), contrast_of(made)
    for key in ("eer_within", "eer_across"):
        assert sampled[key] != whole[key] == pytest.approx(sampled[key], abs=0.015)


def test_shuffled_labels_show_no_effect_and_intervals_cover():
    rng, shape = np.random.default_rng(0), {"noise": 1.0, "shift": 0.8, "size": 16}
    truth = contrast_of(planted(rng, 4000, (3, 3), **shape), 100_000)
    covered, found = [], []
    for _ in range(100):
        made = planted(rng, 30, (3, 3), **shape)
        result = contrast_of(made)
        bounds = [result[f"{key}_interval"] for key in ("eer_within", "eer_across", "change")]
        truths = truth["eer_within"], truth["eer_across"], truth["change"]
        covered.append(
            [low <= true <= high for (low, high), true in zip(bounds, truths, strict=True)]
        )
        order = rng.permuted(np.arange(180).reshape(30, 6), axis=1).ravel()
        low, high = contrast_of(Embeddings(made.clips, made.vectors[order]))["change_interval"]
        found.append(not low <= 0 <= high)
    print(f"coverage {np.mean(covered, axis=0)}; effects found {np.mean(found)}")
    assert 0.9 <= np.mean(covered) <= 0.99
    assert np.mean(found) <= 0.1


@pytest.mark.parametrize("language_shift", [0, 0.5])
def test_the_control_tells_the_words_from_the_language(language_shift):
    rng = np.random.default_rng(0)
    made = planted(rng, 60, (3, 3), noise=0.3, shift=language_shift)
    texts = made.clips["ID"].str.slice(5)
    words = 0.3 * np.eye(48, dtype=np.float32)[texts.rank("dense").to_numpy()]
    shifts = shared_shifts(
        Embeddings(made.clips.with_columns(text=texts), made.vectors + words), "text"
    )
    length = np.sqrt(1 + 0.3**2 + 0.3**2 + language_shift**2 / 2)
    assert shifts["alone"] == pytest.approx(0.3 * np.sqrt(2) / length, rel=0.1)
    assert (shifts["excess_interval"][0] > 0) == bool(language_shift)


def test_the_pivot_comes_first_and_picks_the_pairs():
    made = planted(np.random.default_rng(0), 8, (2, 4)).clips
    third = pl.when(pl.col("ID").str.contains("ca/[23]")).then(pl.lit("gl")).otherwise("language")
    clips = made.with_columns(language=third)
    assert list(Design.of(None, clips, None).by_pair) == ["ca-es", "ca-gl", "es-gl"]
    assert list(Design.of(None, clips, "gl").by_pair) == ["gl-ca", "gl-es"]


def test_populations_that_differ_are_not_taken_for_an_effect_of_language(tmp_path):
    rng = np.random.default_rng(0)
    made = planted(rng, 60, (3, 3), noise=1.0, size=16)
    # Each population has two languages of its own, and voices that are alike.
    population = made.clips["spk_id"].rank("dense").to_numpy() % 6
    vectors = made.vectors + rng.normal(0, 0.4, (6, 16)).astype(np.float32)[population]
    clips = made.clips.with_columns(language=pl.format("{}{}", "language", pl.Series(population)))
    result = audit(
        saved(tmp_path, Embeddings(clips, vectors)), tmp_path / "m.csv", tmp_path / "out"
    )
    languages = result["models"][0]["languages"]
    assert languages["change_interval"][1] < 0
    assert languages["matched_change_interval"][0] < 0 < languages["matched_change_interval"][1]
    assert "who speaks which languages" in answer_of(tmp_path / "out")[1]
