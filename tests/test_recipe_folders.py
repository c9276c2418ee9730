"""The folders of `recipes/` that can be copied into a SpeechBrain checkout."""

import csv
import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest
from hyperpyyaml import load_hyperpyyaml

from samevoice.config.loading import load_config
from tests.helpers import ROOT

FOLDERS = [path.parent for path in sorted(ROOT.glob("recipes/*/recipe_tests.csv"))]
each_folder = pytest.mark.parametrize("folder", FOLDERS, ids=[folder.name for folder in FOLDERS])


def rows_of(folder):
    """With each file's place in a SpeechBrain checkout turned into its place here."""
    text = (folder / "recipe_tests.csv").read_text()
    rows = csv.DictReader(text.splitlines())
    return [
        {key: re.sub(r"^recipes/\w+/samevoice", str(folder), cell) for key, cell in row.items()}
        for row in rows
    ]


def run_script(script, words, monkeypatch):
    monkeypatch.syspath_prepend(Path(script).parent)
    monkeypatch.setattr(sys, "argv", [str(script), *map(str, words)])
    runpy.run_path(str(script), run_name="__main__")


@each_folder
def test_each_file_has_a_row_and_no_settings_of_its_own(folder):
    rows, places = rows_of(folder), {"data_folder": "in", "output_folder": "out"}
    assert {Path(row["Hparam_file"]) for row in rows} == set(folder.glob("hparams/*"))
    for row in rows:
        assert all(Path(cell).is_file() for key, cell in row.items() if key.endswith("_file"))
        path = Path(row["Hparam_file"])
        assert load_hyperpyyaml(path.read_text(), places) == {"extends": path.stem, **places}
        assert load_config(path, places).settings == load_config(path.stem, places).settings


@each_folder
def test_a_row_runs_as_speechbrains_harness_runs_it(folder, tmp_path, monkeypatch):
    row = rows_of(folder)[1]
    monkeypatch.chdir(tmp_path)
    added = ["--device=cpu", "--output_folder=out", "--debug", "--debug_persistently"]
    words = [row["Hparam_file"], *shlex.split(row["test_debug_flags"]), *added]
    run_script(row["Script_file"], words, monkeypatch)
    for name in re.fullmatch(r"file_exists=\[(.+)\]", row["test_debug_checks"])[1].split(","):
        assert (tmp_path / "out" / name).stat().st_size


@each_folder
def test_a_sample_is_never_written_into_a_folder_that_exists(folder, tmp_path, monkeypatch):
    row, data = rows_of(folder)[0], tmp_path / "corpus"
    data.mkdir()
    runpy.run_path(row["Data_prep_file"])["write_sample"](data)
    assert list(tmp_path.rglob("*")) == [data]
    with pytest.raises(SystemExit, match="Give --data_folder"):
        run_script(row["Script_file"], [row["Hparam_file"], "--sample_data"], monkeypatch)
