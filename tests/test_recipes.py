"""Every packaged YAML file runs for a few steps, as its row in `recipes/*.csv` says."""

import csv
import re
import runpy
import shlex
import sys

import numpy as np
import polars as pl
import pytest

from samevoice.scoring.seeds import SeededSystem
from tests.helpers import ROOT, read_json, refusal, samevoice, tiny_run

ROWS = [
    row
    for path in sorted((ROOT / "tests" / "recipes").glob("*.csv"))
    for row in csv.DictReader(path.read_text().splitlines())
]


def test_every_file_has_a_row_whose_files_exist():
    assert {ROOT / row["Hparam_file"] for row in ROWS} == set((ROOT / "hparams").rglob("*.yaml"))
    assert all(
        (ROOT / row[key]).exists()
        for row in ROWS
        for key in ("Script_file", "Data_prep_file", "Readme_file")
    )


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    return tmp_path_factory.mktemp("packed")


@pytest.mark.parametrize("row", ROWS, ids=[row["Hparam_file"] for row in ROWS])
def test_a_few_steps(row, corpus, tiny_hubert, packed, tmp_path, monkeypatch):
    given = (
        row["test_debug_flags"].replace("$CORPUS", str(corpus)).replace("$HUBERT", str(tiny_hubert))
    )
    folders = [f"--output_folder={tmp_path}", f"--packed_folder={packed}"]
    monkeypatch.setattr(
        sys,
        "argv",
        [row["Script_file"], str(ROOT / row["Hparam_file"]), *shlex.split(given), *folders],
    )
    runpy.run_path(str(ROOT / row["Script_file"]), run_name="__main__")
    for name in re.fullmatch(r"file_exists=\[(.+)\]", row["test_debug_checks"])[1].split(","):
        assert (tmp_path / name).exists()


def test_compare_tabulates_recipes_over_seeds(corpus, tmp_path):
    options = tiny_run(
        corpus, None, number_of_epochs=1, back_ends="", augment_prob=0, seeds=2, out=tmp_path
    )
    del options["output_folder"]
    options["test_share"] = 0.3  # Six speakers are too few for an interval.
    samevoice("compare", "ecapa_c512", "etdnn", **options)
    table = pl.read_csv(tmp_path / "comparison.csv")
    eers = [
        [
            read_json(path)["drawn"]["cosine"]["eer"]
            for path in tmp_path.glob(f"{name}/*/metrics.json")
        ]
        for name in table["system"]
    ]
    assert table["eer"].to_list() == pytest.approx(np.mean(eers, axis=1))
    assert (
        table["difference_lower"][1]
        < table["eer"][1] - table["eer"][0]
        < table["difference_upper"][1]
    )
    assert table["parameters"].n_unique() == 2
    assert "other settings" in refusal("compare", "ecapa_c512", "etdnn", **options, lr=0.1)


def test_the_spread_over_seeds_widens_a_comparison():
    reference, steady, erratic = (
        SeededSystem(np.array(eers), np.full(1000, np.mean(eers)))
        for eers in ([0.1] * 3, [0.12] * 3, [0.09, 0.12, 0.15])
    )
    assert steady.interval(reference)[0] > 0 > erratic.interval(reference)[0]
