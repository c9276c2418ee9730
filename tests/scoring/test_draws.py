"""Drawn trials must not give their label away by language or gender."""

from collections import Counter

import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from samevoice.scoring.drawn_trials import _distinct_pairs, draw_trials

SCHEMA = dict.fromkeys(("ID", "spk_id", "language", "gender"), pl.String)


def clips_of(speakers):
    """Each speaker is a gender and a string with one letter, the language, for each clip."""
    rows = [
        (f"{s}-{c}", str(s), language, gender)
        for s, (gender, spoken) in enumerate(speakers)
        for c, language in enumerate(spoken)
    ]
    return pl.DataFrame(rows, SCHEMA, orient="row")


def sides(clips, **options):
    trials = draw_trials(clips, seed=1, **options)
    return trials, clips[trials.enrol], clips[trials.test]


def test_drawn_trials_are_balanced_distinct_and_matched():
    clips = clips_of([("fm"[s % 2], "ab"[s // 4] * (5 if s else 25)) for s in range(8)])
    trials, enrol, test = sides(clips, per_speaker=100)
    assert (enrol["spk_id"] == test["spk_id"]).to_list() == trials.labels.tolist()
    assert enrol.select("language", "gender").equals(test.select("language", "gender"))
    assert len(set(zip(trials.enrol, trials.test, strict=True))) == len(trials) == 2 * (100 + 70)
    assert Counter(enrol["spk_id"].filter(trials.labels))["0"] == 100
    assert (trials.enrol != trials.test).all()


@given(st.lists(st.tuples(st.sampled_from("fm"), st.integers(1, 6)), min_size=1, max_size=8))
def test_one_language_gives_the_trials_of_a_search_through_all_clips(speakers):
    clips = clips_of([(gender, "a" * count) for gender, count in speakers])
    clips = clips.sample(fraction=1, shuffle=True, seed=0)
    names, genders = clips["spk_id"].to_numpy(), clips["gender"].to_numpy()
    rng, expected = np.random.default_rng(1), []
    for name in dict.fromkeys(names):
        own = np.flatnonzero(names == name)
        first, second = _distinct_pairs(len(own), 8, rng)
        alike = (names != name) & (genders == genders[own[0]])
        others = np.flatnonzero(alike if alike.any() else names != name)
        possible = len(own) * len(others)
        picks = rng.choice(possible, min(len(first), possible), replace=False)
        expected += zip(own[first], own[second], strict=True)
        expected += zip(own[picks % len(own)], others[picks // len(own)], strict=True)
    trials = draw_trials(clips, seed=1, per_speaker=8)
    assert list(zip(trials.enrol, trials.test, strict=True)) == expected


def test_each_pair_of_languages_has_as_many_targets_as_non_targets():
    spoken = ["aaabbb", "aaaab", "aabbcc", "aaaa", "bbbb", "cccc", "ac"]
    clips = clips_of([(gender, each) for gender in "fm" for each in spoken] + [("f", "aadd")])
    trials, enrol, test = sides(clips)
    kinds = enrol["language"] + test["language"]
    targets = Counter(kinds.filter(trials.labels))
    assert targets == Counter(kinds.filter(~trials.labels))
    assert targets["ab"] + targets["ba"] == 2 * (9 + 4 + 4)
    assert (targets["da"], targets["dd"]) == (4, 0)
    assert (enrol["gender"] == test["gender"]).all()
    assert len(set(zip(trials.enrol, trials.test, strict=True))) == len(trials)


def test_an_unknown_gender_is_left_out_where_known_ones_suffice():
    _, enrol, test = sides(clips_of([(gender, "aaa") for gender in ("f", "m", None, None) * 2]))
    assert set(enrol["gender"] + test["gender"]) == {"ff", "mm"}


def test_where_they_do_not_an_unknown_gender_meets_anybody():
    clips = clips_of([(gender, "a" * 9) for gender in ("f", "f", *[None] * 4)])
    _, enrol, test = sides(clips)
    assert set(test["gender"].filter(enrol["gender"].is_null())) == {"f", None}
    assert set(test["gender"].filter(enrol["gender"] == "f")) == {"f"}
