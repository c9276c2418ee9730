import json

import numpy as np
import polars as pl
import pytest

from samevoice.embeddings import write_embeddings
from samevoice.scoring.breakdown import break_down
from samevoice.scoring.cosine import cosine_scores
from samevoice.scoring.drawn_trials import draw_trials
from samevoice.trials import write_trials
from tests.helpers import planted, read_json, samevoice
from tests.scoring.test_metrics import oracle_eer


def test_each_group_has_its_own_eer_and_its_errors_at_the_one_threshold():
    made = planted(np.random.default_rng(0), 16, (4, 4), noise=1.5, shift=1.0)
    gender = (pl.col("spk_id") < "s012").replace_strict({True: "female", False: "male"})
    clips = made.clips.with_columns(gender=gender, duration=1.0 + pl.int_range(pl.len()) % 4)
    trials = draw_trials(clips, 0)
    scores = cosine_scores(made.vectors, trials)
    groups = break_down(scores, trials, clips)
    enrol, test = clips[trials.enrol], clips[trials.test]
    members = {
        ("language", "ca"): (enrol["language"] == "ca") & (test["language"] == "ca"),
        ("language", "across languages"): enrol["language"] != test["language"],
        ("gender", "male"): (enrol["gender"] == "male") & (test["gender"] == "male"),
        ("duration", "under 2 s"): (enrol["duration"] < 2) | (test["duration"] < 2),
    }
    for (grouping, name), chosen in members.items():
        theirs, labels = scores[chosen.to_numpy()], trials.is_target[chosen.to_numpy()]
        result = groups[grouping][name]
        assert result["eer"] == pytest.approx(oracle_eer(theirs, labels))
        assert result["miss"] == pytest.approx(np.mean(theirs[labels] < groups["threshold"]))
        assert result["false_alarm"] == pytest.approx(
            np.mean(theirs[~labels] >= groups["threshold"])
        )
    low, high = groups["language"]["ca"]["miss_interval"]
    assert low <= groups["language"]["ca"]["miss"] < high
    assert groups["gender"]["male"]["eer_interval"] is None
    assert len(groups["kind"]) == 4


def test_score_and_metrics_give_the_same_groups_with_a_manifest(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    made = planted(np.random.default_rng(0), 8, (3, 3), noise=1.5)
    made.clips.with_columns(gender=pl.lit("f")).write_csv("m.csv")
    write_embeddings(tmp_path / "e.npz", made)
    write_trials(tmp_path / "t.txt", draw_trials(made.clips, 0))
    samevoice("score", "t.txt", "e.npz", manifest="m.csv", out="out")
    samevoice("metrics", "out/scores.txt", "--json", trials="t.txt", manifest="m.csv")
    printed = json.loads(capsys.readouterr().out)["groups"]
    saved = read_json("out/metrics.json")["t"]["cosine"]["groups"]
    assert list(saved["language"]) == ["ca", "es", "across languages"]
    assert (saved["gender"], saved["kind"]) == (printed["gender"], printed["kind"])
    assert saved["gender"]["female"]["speakers"] == 8
