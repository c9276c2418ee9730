"""A pilot's cells are the study's own, and its plan is what the study then runs."""

import shutil

import polars as pl
import pytest

from samevoice.crosslingual import run_plan
from tests.helpers import read_json, refusal, samevoice, tiny_study


def without_size(corpus, out):
    options = tiny_study(corpus, out)
    del options["samplings"], options["seeds"]
    return options


def test_a_plan_leaves_results_in_place_and_the_study_reuses_its_cells(
    corpus, finished, tmp_path, trained, monkeypatch
):
    monkeypatch.setattr(run_plan, "PILOT_SAMPLINGS", 3)
    monkeypatch.setattr(run_plan, "PILOT_SECOND_SEEDS", 1)
    out = shutil.copytree(finished, tmp_path / "out")
    options = without_size(corpus, out)
    samevoice("plan", "iberian_ecapa", **options)
    assert sorted(cell[:2] for cell in trained) == [(0, 1)] * 5 + [(2, 0)] * 5
    for name in ("runs.csv", "report.html", "hyperparams.yaml", "lists/training.csv"):
        assert (out / name).read_bytes() == (finished / name).read_bytes()
    plan, page = read_json(out / "plan/plan.json"), (out / "plan/plan.html").read_text()
    assert plan["expected_width"] <= plan["published_width"]
    assert plan["runs"] == plan["samplings"] + 1
    assert f"samplings: {plan['samplings']}" in page
    assert "without shared speakers" in page

    # The width that four samplings would just reach, from the pilot's first seeds.
    pilot = pl.read_csv(out / "plan/runs.csv").filter(seed=0)
    aucs = pilot["auc"].to_numpy().reshape(3, 2, 3)
    spread = (aucs[..., 1:] - aucs[..., :1]).var(axis=0, ddof=1).mean() ** 0.5
    trained.clear()
    samevoice("study", "iberian_ecapa", **options, width=3.19 * spread)
    matrix_cells = [cell for cell in trained if cell.size in (8, 16)]
    assert [cell[:2] for cell in matrix_cells] == [(3, 0)] * 5
    assert pl.read_csv(out / "runs.csv").filter(pl.col("sampling") < 3).equals(pilot)
    assert read_json(out / "cltm.json")["runs"] == read_json(out / "plan/plan.json")["runs"] == 4
    assert read_json(out / "plan/earlier/1/plan.json") == plan
    assert "samplings was planned" in (out / "report.html").read_text()


def test_a_study_runs_no_pilot_unasked(finished):
    assert not (finished / "plan").exists()
    assert "samplings was planned" not in (finished / "report.html").read_text()


def test_a_dry_run_counts_the_pilot_and_mistakes_train_nothing(corpus, tmp_path, trained, capsys):
    options = without_size(corpus, tmp_path)
    samevoice("plan", "iberian_ecapa", "--dry_run", **options)
    assert capsys.readouterr().out.startswith("The pilot has 70 cells")
    samevoice("study", "iberian_ecapa", "--dry_run", **options, width=0.01)
    assert capsys.readouterr().out.startswith("The pilot has 50 cells")
    assert "the plan chooses it" in refusal("plan", "iberian_ecapa", **options, seeds=3)
    for width in ("0", "2", "nan", "1%"):
        with pytest.raises(SystemExit):
            samevoice("plan", "iberian_ecapa", **options, width=width)
        assert "a fraction such as 0.01" in capsys.readouterr().err
    assert not trained
