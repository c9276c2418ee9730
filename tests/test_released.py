"""What the released version stored opens whole, and nothing is trained again."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

from samevoice.embeddings import read_embeddings
from samevoice.training.brain import SpeakerBrain
from samevoice.trials import read_scores
from tests.helpers import ROOT, cosines, flags, read_json, samevoice, tiny_run, tiny_study

# One commit for each released format version.
RELEASES = ["fd08711"]
RUN_COMMANDS = """
import json, sys
import samevoice.cli
assert samevoice.cli.__file__.startswith(sys.argv[1])
for words in json.loads(sys.argv[2]):
    samevoice.cli.main(words)
"""


@pytest.fixture(scope="module", params=RELEASES)
def stored(request, corpus, tmp_path_factory):
    """A run, an export, embeddings and a study, written by a release's own code."""
    code, out = tmp_path_factory.mktemp("release"), tmp_path_factory.mktemp("stored")
    archive = subprocess.run(["git", "archive", request.param], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"commit {request.param} is not in this checkout")
    subprocess.run(["tar", "-x"], cwd=code, input=archive.stdout, check=True)
    commands = [
        ["train", "ecapa_c512", *flags(**tiny_run(corpus, out / "run"))],
        ["export", out / "run", "--out", out / "export"],
        ["embed", out / "run", out / "run/data/test.csv", "--out", out / "e.npz"],
        ["cltm", "iberian_ecapa", *flags(**tiny_study(corpus, out / "study", samplings=1))],
    ]
    words = [sys.executable, "-c", RUN_COMMANDS, code, json.dumps(commands, default=str)]
    subprocess.run(words, env=os.environ | {"PYTHONPATH": str(code / "src")}, check=True)
    return out


@pytest.fixture(autouse=True)
def without_training(stored, monkeypatch):
    monkeypatch.setattr(SpeakerBrain, "fit", lambda *_, **__: pytest.fail("it trains again"))


def times_of(folder, *patterns):
    return {path: path.stat().st_mtime_ns for each in patterns for path in folder.glob(each)}


def test_a_run_keeps_its_model_audio_embeddings_and_error_rate(stored, corpus):
    run, kept = stored / "run", ("model/*", "packed/*/*.pcm", "embeddings/test.npz")
    before, metrics = times_of(run, *kept), read_json(run / "metrics.json")
    samevoice("train", "ecapa_c512", **tiny_run(corpus, run))
    assert times_of(run, *kept) == before
    now = read_json(run / "metrics.json")
    assert now["drawn"]["cosine"]["eer"] == metrics["drawn"]["cosine"]["eer"]


def test_an_export_and_embeddings_agree_with_todays(stored, tmp_path):
    samevoice("embed", stored / "export", stored / "run/data/test.csv", out=tmp_path / "e.npz")
    old, new = (read_embeddings(folder / "e.npz") for folder in (stored, tmp_path))
    assert old.model == new.model
    assert cosines(old.vectors, new.vectors).min() > 0.999
    samevoice("score", stored / "run/data/trials/drawn.txt", stored / "e.npz", out=tmp_path)
    trials, scores = read_scores(tmp_path / "scores.txt")
    vectors = new.vectors[[new.ids.index_of(name) for name in trials.ids]]
    assert np.allclose(scores, cosines(vectors[trials.enrol], vectors[trials.test]), atol=0.02)


def test_a_study_keeps_its_cells_and_their_results(stored, corpus):
    study = stored / "study"
    before = (study / "runs.csv").read_bytes()
    samevoice("cltm", "iberian_ecapa", **tiny_study(corpus, study, samplings=1))
    assert (study / "runs.csv").read_bytes() == before
