from itertools import combinations

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from samevoice.config.loading import load_config
from samevoice.errors import UserError
from samevoice.manifest import as_manifest
from samevoice.study.design import Design
from samevoice.study.sampling import DrawRules

BASE = load_config("iberian_ecapa").settings


def study(**changes):
    small = {
        "languages": ["a", "b", "c"],
        "n_clips": 8,
        "clips_per_speaker": 4,
        "samplings": 3,
        "seeds": 1,
        "test_clips_per_speaker": 3,
        "min_bilingual_speakers": 4,
    }
    return BASE.model_copy(update=small | changes)


def population(seed, languages="abc", multilingual=0.3, speakers=150):
    rng, rows = np.random.default_rng(seed), []
    for speaker in range(speakers):
        spoken = rng.choice(list(languages), 2 if rng.random() < multilingual else 1, replace=False)
        gender = rng.choice(["female", "female", "male", "other"])
        rows += [
            (f"{speaker}-{name}-{n}", f"{languages}{speaker}", str(name), str(gender))
            for name in spoken
            for n in range(rng.integers(1, 9))
        ]
    table = pl.DataFrame(rows, ["ID", "spk_id", "language", "gender"], orient="row")
    return as_manifest(table, "test")


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.floats(0, 0.4))
def test_no_speaker_is_trained_on_and_tested_or_is_in_two_languages_lists(seed, multilingual):
    clips = population(seed, multilingual=multilingual)
    design = Design.draw(clips, study(seed=seed), with_curves=True)
    tested = {speaker for each in design.test_sets.values() for speaker in each["spk_id"]}
    trained = pl.concat(design.lists.values())
    assert not tested & set(trained["spk_id"])
    spoken = (
        clips.join(trained, "spk_id", "semi").group_by("spk_id").agg(pl.col("language").n_unique())
    )
    assert spoken["language"].max() == 1
    for sampling in range(3):
        halves = [
            design.lists[sampling, name][start : start + 8] for name in "abc" for start in (0, 8)
        ]
        assert all(half["spk_id"].value_counts()["count"].to_list() == [4, 4] for half in halves)
        assert all(
            not set(one["spk_id"]) & set(other["spk_id"]) for one, other in combinations(halves, 2)
        )


def test_lists_balance_gender_and_differ_between_samplings():
    design = Design.draw(population(0, speakers=400), study(), with_curves=False)
    for each in design.lists.values():
        assert sorted(each[:8]["gender"].unique()) == ["female", "male"]
    assert design.overlap("a") < 0.5


def with_genders(female, male, unknown, clips=4):
    genders = ["female"] * female + ["male"] * male + [None] * unknown
    rows = [
        (f"{language}{speaker}-{clip}", f"{language}{speaker}", language, gender)
        for language in "abc"
        for speaker, gender in enumerate(genders)
        for clip in range(clips)
    ]
    table = pl.DataFrame(rows, ["ID", "spk_id", "language", "gender"], orient="row")
    return as_manifest(table, "test")


def genders_in(clips):
    return np.array([(clips["gender"].fill_null("") == g).sum() for g in ("female", "male", "")])


@settings(max_examples=15)
@given(st.integers(1, 30), st.integers(1, 30), st.integers(44, 60))
def test_d_and_d_prime_are_alike_and_balanced_where_gender_is_known(female, male, unknown):
    design = Design.draw(with_genders(female, male, unknown), study(n_clips=40), with_curves=False)
    for listed in design.lists.values():
        first, second = genders_in(listed[:40]) // 4, genders_in(listed[40:]) // 4
        assert np.abs(first - second).max() <= 1
        assert first[0] + second[0] == first[1] + second[1]


def test_test_speakers_are_of_known_gender_where_there_are_enough():
    untrainable = with_genders(0, 0, 40, clips=3).with_columns(pl.col("ID", "spk_id") + "-few")
    clips = pl.concat([with_genders(36, 36, 0), untrainable])
    test = Design.draw(clips, study(), with_curves=False).population.pools["a"].test
    assert (genders_in(test) // 3).tolist() == [12, 12, 0]


def test_an_earlier_study_keeps_its_lists():
    rules = DrawRules(evens_genders=False)
    design = Design.draw(with_genders(3, 5, 12), study(n_clips=12), False, rules)
    # As commit fd08711 draws it.
    assert design.lists[0, "a"]["spk_id"][::4].to_list() == ["a5", "a6", "a10", "a19", "a13", "a8"]


def test_barred_speakers_move_nothing_else():
    clips = population(0, speakers=400)
    before = Design.draw(clips, study(), with_curves=False)
    pool = before.population.pools["a"]
    unlisted = set(pool.trainable["spk_id"]) - set(before.lists[0, "a"]["spk_id"])
    leaky = frozenset(unlisted & set(before.lists[1, "a"]["spk_id"]))
    after = Design.draw(clips, study(), False, DrawRules(never_trained=leaky))
    assert leaky
    assert not leaky & set(after.clips()["spk_id"])
    assert after.lists[0, "a"].equals(before.lists[0, "a"])
    assert all(after.test_sets[key].equals(each) for key, each in before.test_sets.items())

    heard = frozenset(each["spk_id"][0] for each in before.test_sets.values())
    after = Design.draw(clips, study(), False, DrawRules(never_tested=heard))
    assert not heard & set(pl.concat(after.test_sets.values())["spk_id"])


def test_row_order_more_samplings_and_another_language_move_no_list():
    clips = population(0)
    before = Design.draw(clips, study(), with_curves=False)
    more = pl.concat([population(1, "d", 0, 40), clips]).sample(fraction=1, shuffle=True, seed=0)
    after = Design.draw(more, study(languages=["a", "d", "c", "b"], samplings=4), with_curves=True)
    assert all(after.lists[key].head(16).equals(each) for key, each in before.lists.items())
    assert all(after.test_sets[key].equals(each) for key, each in before.test_sets.items())


def test_five_languages_take_twenty_models_a_run():
    clips = population(0, "abcde", speakers=300)
    design = Design.draw(clips, study(languages=list("abcde")), with_curves=False)
    assert len(set(design.matrix_cells(list("abcde")))) == 3 * 20
    assert design.cell((0, 0), "a", "b") == design.cell((0, 0), "b", "a")


def test_too_few_speakers_is_an_error_whose_advice_works():
    clips = population(0)
    with pytest.raises(UserError, match="Largest n_clips") as error:
        Design.draw(clips, study(n_clips=400), with_curves=False)
    _, size, _, each, *_ = str(error.value).splitlines()[-1].split()
    advised = study(n_clips=int(size), clips_per_speaker=int(each))
    design = Design.draw(clips, advised, with_curves=False)
    assert len(design.lists[0, "a"]) == 2 * int(size)
