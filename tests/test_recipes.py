"""Every packaged YAML file runs for a few steps, as `recipes/*.csv` says, and so do the scripts."""

import csv
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from matplotlib.image import imread
from sklearn.metrics import roc_auc_score

from samevoice.scoring.seeds import SeededSystem
from samevoice.trials import read_scores, read_trials
from tests.helpers import (
    ROOT,
    TINY_ECAPA,
    TINY_STUDY,
    flags,
    read_json,
    refusal,
    samevoice,
    tiny_run,
)

ROWS = [
    row
    for path in sorted((ROOT / "tests" / "recipes").glob("*.csv"))
    for row in csv.DictReader(path.read_text().splitlines())
]


SHORT = {"number_of_epochs": 1, "batch_size": 8, "sentence_len": 0.5}


def test_every_file_has_a_row_whose_files_exist():
    assert {ROOT / row["Hparam_file"] for row in ROWS} == set((ROOT / "hparams").rglob("*.yaml"))
    for row in ROWS:
        for key in ("Script_file", "Data_prep_file", "Readme_file"):
            assert (ROOT / row[key]).exists()


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    return tmp_path_factory.mktemp("packed")


@pytest.mark.parametrize("row", ROWS, ids=[row["Hparam_file"] for row in ROWS])
def test_a_few_steps(row, corpus, tiny_hubert, packed, tmp_path, monkeypatch):
    given = row["test_debug_flags"].replace("$CORPUS", str(corpus))
    given = given.replace("$HUBERT", str(tiny_hubert))
    folders = [f"--output_folder={tmp_path}", f"--packed_folder={packed}"]
    argv = [row["Script_file"], str(ROOT / row["Hparam_file"]), *shlex.split(given), *folders]
    monkeypatch.setattr(sys, "argv", argv)
    runpy.run_path(str(ROOT / row["Script_file"]), run_name="__main__")
    for name in re.fullmatch(r"file_exists=\[(.+)\]", row["test_debug_checks"])[1].split(","):
        check_content(tmp_path / name)


def check_content(path):
    """Each file holds what its name promises, and agrees with the files beside it."""
    folder = path.parent
    if path.name == "scores.txt":
        trials, scores = read_scores(path)
        results = read_json(folder / "metrics.json")["drawn"]
        held = results[results["cosine"].get("scores_file_holds", "cosine")]
        listed = read_trials(folder / "data" / "trials" / "drawn.txt")
        assert trials.ids.gather(trials.test).equals(listed.ids.gather(listed.test))
        assert len(np.unique(scores)) > 10
        assert roc_auc_score(listed.is_target, scores) == pytest.approx(held["auc"], abs=0.01)
    elif path.name == "metrics.json":
        assert all(0 <= result["eer"] < 1 for result in read_json(path)["drawn"].values())
    elif path.name == "model.json":
        losses = [epoch["loss"] for epoch in read_json(path)["about"]["history"]]
        assert 0 < losses[-1] < np.inf
    elif path.name == "runs.csv":
        runs = pl.read_csv(path)
        assert sorted(runs["target"]) == ["aa"] * 3 + ["bb"] * 3
        assert runs["auc"].is_between(0, 1).all()
    elif path.name == "cltm.json":
        assert np.shape(read_json(path)["matrix"]) == (2, 2)
    elif path.suffix == ".json":
        assert read_json(path)["bb"]["speakers"] >= 4
    elif path.suffix == ".png":
        assert imread(path).std() > 0
    else:
        assert re.search(r"(?s)\bbb\b.*(</table>|\\end\{tabular\})", path.read_text("utf-8"))


def run_script(name, tmp_path, *words, **variables):
    """Run a `run.sh`, with its calls of samevoice made in this process to spare their start-up."""
    recorder = 'samevoice() { printf "%q " "$@"; echo; }; source "$0"'
    command = ["bash", "-c", recorder, ROOT / "recipes" / name / "run.sh", *map(str, words)]
    environment = os.environ | {"out": str(tmp_path / "out"), **variables}
    for call in subprocess.check_output(command, env=environment, text=True).splitlines():
        samevoice(*shlex.split(call))
    return tmp_path / "out"


def test_the_voxceleb_script(corpus, tmp_path):
    for number, speaker in enumerate(sorted((corpus / "speech").glob("mono0-*"))):
        shutil.copytree(speaker, tmp_path / "vox celeb" / f"id{number:05}" / "video")
    folders = tmp_path / "vox celeb", corpus / "musan", corpus / "rirs"
    out = run_script("voxceleb", tmp_path, *folders, *flags(**TINY_ECAPA, **SHORT))
    assert (out / "report.html").exists()
    assert (out / "export" / "README.md").exists()


def test_the_common_voice_script(corpus, tmp_path):
    clips = pl.read_csv(corpus / "speech" / "manifest.csv")
    for language in ("aa", "bb"):
        locale = tmp_path / "release" / language
        locale.mkdir(parents=True)
        (locale / "clips").symlink_to(corpus / "speech")
        table = clips.filter(language=language).select(client_id="spk_id", path="wav")
        table.write_csv(locale / "validated.tsv", separator="\t")
    options = flags(**TINY_ECAPA, **SHORT, **TINY_STUDY)
    variables = {"recipe": "iberian_ecapa"}
    out = run_script("commonvoice_iberian", tmp_path, tmp_path / "release", *options, **variables)
    assert all((out / f"{page}.html").exists() for page in ("interval", "cltm", "report"))


def test_the_demo_script(tmp_path):
    small = "{speakers: 14, bilinguals: 6, clips: 4, seconds: 0.6}"
    options = flags(**TINY_ECAPA, **SHORT, **TINY_STUDY, synthetic_corpus=small)
    out = run_script("demo", tmp_path, *options)
    assert all((out / part / "report.html").exists() for part in ("ecapa", "study", "control"))


def eers_over_seeds(folder):
    return [read_json(path)["drawn"]["cosine"]["eer"] for path in folder.glob("*/metrics.json")]


def test_compare_tabulates_recipes_over_seeds(corpus, tmp_path):
    options = tiny_run(corpus, None, number_of_epochs=1, back_ends="", augment_prob=0)
    options |= {"seeds": 2, "out": tmp_path}
    del options["output_folder"]
    options["test_share"] = 0.3  # Six speakers are too few for an interval.
    samevoice("compare", "ecapa_c512", "etdnn", **options)
    table = pl.read_csv(tmp_path / "comparison.csv")
    eers = [eers_over_seeds(tmp_path / name) for name in table["system"]]
    assert table["eer"].to_list() == pytest.approx(np.mean(eers, axis=1))
    difference = table["eer"][1] - table["eer"][0]
    assert table["difference_lower"][1] < difference < table["difference_upper"][1]
    assert f"{100 * difference:+.2f} points (" in (tmp_path / "comparison.md").read_text()
    assert table["parameters"].n_unique() == 2
    assert "other settings" in refusal("compare", "ecapa_c512", "etdnn", **options, lr=0.1)


def test_the_spread_over_seeds_widens_a_comparison():
    def system(eers):
        return SeededSystem(np.array(eers), np.full(1000, np.mean(eers)))

    reference, steady, erratic = system([0.1] * 3), system([0.12] * 3), system([0.09, 0.12, 0.15])
    assert steady.interval(reference)[0] > 0 > erratic.interval(reference)[0]
