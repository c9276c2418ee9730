"""A corpus layout, a kind of model and a back-end step are each one file and one table line."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import soundfile

from samevoice.trials import read_scores
from tests.helpers import ROOT

LAYOUT = """
import polars as pl
from samevoice.corpora.corpus import Corpus
from samevoice.corpora.files import audio_tree
from samevoice.manifest import as_manifest

def read(folder, languages):
    files = audio_tree(folder, 1, "SPEAKER-clip").drop("parts")
    files = files.with_columns(spk_id=pl.col("ID").str.split("-").list.first())
    return Corpus(as_manifest(files, folder))
"""
KIND = """
import numpy as np

class Lengths:
    threshold = None

    def embed(self, clips, bar=None):
        return np.array([[len(clip), 1] for clip in clips], np.float32)

    def fingerprint(self):
        return "lengths"

def recognises(request):
    return request.name == "toy-lengths"

def load(request):
    return Lengths()
"""
STEP = """
from samevoice.scoring.step import Step

class FirstAxis(Step):
    title = "first axis"

    @classmethod
    def fit(cls, data):
        return cls()

    def transform(self, vectors):
        return vectors[:, :1]
"""


@pytest.fixture
def project(tmp_path):
    """A copy of the package, beside two recordings."""
    shutil.copytree(ROOT / "src" / "samevoice", tmp_path / "samevoice")
    (tmp_path / "audio").mkdir()
    for name, samples in (("al-1", 16000), ("bo-1", 24000)):
        noise = np.random.default_rng(samples).uniform(-0.5, 0.5, samples)
        soundfile.write(tmp_path / "audio" / f"{name}.wav", noise, 16000)
    return tmp_path


def extend(project, file, source, table, line):
    (project / "samevoice" / file).write_text(source)
    path = project / "samevoice" / table
    path.write_text(path.read_text().replace("\n}\n", f"\n    {line},\n}}\n"))


def run_without_torch(project, command, settings="DataSettings()"):
    script = (
        "import sys; from samevoice.cli import main; from samevoice.config.settings import *\n"
        f"main({command.split()}); {settings}; assert 'torch' not in sys.modules"
    )
    environment = os.environ | {"PYTHONPATH": str(project)}
    subprocess.run([sys.executable, "-c", script], cwd=project, env=environment, check=True)


def test_a_corpus_layout(project):
    line = '"toy": "samevoice.corpora.toy:read"'
    extend(project, "corpora/toy.py", LAYOUT, "config/layouts.py", line)
    run_without_torch(project, "prepare toy audio --out out", "DataSettings(corpus='toy')")
    manifest = (project / "out" / "manifest.csv").read_text()
    assert {"al", "bo"} <= set(manifest.replace("\n", ",").split(","))


def test_a_kind_of_model(project):
    line = '"a toy": "samevoice.inference.kinds.toy"'
    extend(project, "inference/kinds/toy.py", KIND, "inference/kinds/__init__.py", line)
    run_without_torch(project, "embed toy-lengths audio --whole_clips --out e.npz")
    assert np.load(project / "e.npz")["embeddings"].tolist() == [[16000, 1], [24000, 1]]


def test_a_back_end_step(project):
    line = '"toy": "samevoice.scoring.toy:FirstAxis"'
    extend(project, "scoring/toy.py", STEP, "config/back_ends.py", line)
    np.savez(project / "e.npz", ids=["a", "b", "c"], embeddings=[[1.0, 5], [1, -5], [-1, 5]])
    (project / "trials.txt").write_text("1 a b\n0 a c\n")
    command = "score trials.txt e.npz --steps toy --out out"
    run_without_torch(project, command, "ScoringSettings(back_ends='toy')")
    assert read_scores(project / "out" / "scores.txt")[1].tolist() == [1, -1]
