"""No job replaces a user's file, or another system's results."""

import shutil
import zipfile

import numpy as np
import pytest

from samevoice.errors import UserError
from samevoice.io.outputs import LEDGER, Outputs, claimed, is_claimed, workspace_for
from tests.helpers import refusal, samevoice, tiny_run

OUTPUTS = Outputs("job", results=("table-*.csv",), work=("cache",), witness="cache/record.json")


def do_job(folder, rate=1, outputs=OUTPUTS):
    with claimed(folder, outputs, {"rate": rate}):
        (folder / "cache").mkdir(exist_ok=True)
        (folder / "cache" / "record.json").write_text("{}")
        (folder / "table-a.csv").write_text(f"made at {rate}")


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name[0] != ".")
    return {path: path.read_bytes() for path in files}


def test_a_job_runs_again_beside_other_files_and_after_a_move(tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "a" / "notes.txt").write_text("mine")
    do_job(tmp_path / "a")
    do_job(shutil.copytree(tmp_path / "a", tmp_path / "b"))
    assert (tmp_path / "b" / "notes.txt").read_text() == "mine"
    assert is_claimed(tmp_path / "b" / "cache" / "record.json")
    assert not is_claimed(tmp_path / "b" / "notes.txt")


@pytest.mark.parametrize(
    ("name", "again", "message"),
    [
        ("table-b.csv", {}, "table-b.csv is there already"),
        ("table-a.csv", {}, "table-a.csv has been edited"),
        ("notes.txt", {"rate": 2}, "rate was 1 and is now 2"),
        ("notes.txt", {"outputs": Outputs("other", ("table-a.csv",))}, "by `samevoice job`"),
    ],
)
def test_nothing_is_lost(tmp_path, name, again, message):
    do_job(tmp_path)
    (tmp_path / name).write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(UserError, match=message):
        do_job(tmp_path, **again)
    assert contents(tmp_path) == before


def test_work_without_results_serves_another_system(tmp_path):
    do_job(tmp_path)
    (tmp_path / "table-a.csv").unlink()
    do_job(tmp_path, rate=2)
    assert (tmp_path / "table-a.csv").read_text() == "made at 2"


def test_what_a_killed_job_wrote_is_still_its_own(tmp_path):
    with claimed(tmp_path / "a", OUTPUTS, {"rate": 1}):
        (tmp_path / "a" / "table-a.csv").write_text("half way")
        killed = shutil.copytree(tmp_path / "a", tmp_path / "killed")
    with pytest.raises(UserError, match="another system"):
        do_job(killed, rate=2)
    do_job(killed)
    assert (killed / "table-a.csv").read_text() == "made at 1"


def test_a_folder_without_a_ledger_needs_its_witness(tmp_path):
    do_job(tmp_path)
    (tmp_path / LEDGER).unlink()
    do_job(tmp_path)
    (tmp_path / LEDGER).unlink()
    shutil.rmtree(tmp_path / "cache")
    with pytest.raises(UserError, match="no record of writing it"):
        do_job(tmp_path)


def test_two_jobs_are_locked_apart(tmp_path):
    for enter in (lambda: claimed(tmp_path, OUTPUTS), lambda: workspace_for(tmp_path / "e.npz")):
        with enter(), pytest.raises(UserError, match="Another samevoice process"), enter():
            pass
    assert not list(tmp_path.glob(".making*"))


@pytest.mark.parametrize("name", ["data/train.csv", "hyperparams.yaml", "model/a.pt", "log.txt"])
def test_a_run_leaves_a_project_folder_alone(corpus, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    assert name.split("/")[0] in refusal("train", "ecapa_c512", **tiny_run(corpus, tmp_path))
    assert contents(tmp_path) == {tmp_path / name: b"mine"}


def test_prepare_keeps_an_edited_manifest_and_that_of_another_corpus(corpus, tmp_path):
    for _ in range(2):
        samevoice("prepare", "folders", corpus / "musan", out=tmp_path)
    assert "another system" in refusal("prepare", "csv", corpus / "speech", out=tmp_path)
    with (tmp_path / "manifest.csv").open("a") as manifest:
        manifest.write("mine,mine.wav,1,me,,\n")
    assert "edited" in refusal("prepare", "folders", corpus / "musan", out=tmp_path)


def test_score_keeps_a_runs_results_and_those_of_other_embeddings(run, tmp_path):
    copy, out = shutil.copytree(run, tmp_path / "run"), tmp_path / "out"
    trials, ours = copy / "data/trials/drawn.txt", copy / "embeddings/test.npz"
    assert "`samevoice train`" in refusal("score", trials, ours, out=copy)
    samevoice("score", trials, ours, out=out)
    samevoice("score", trials, ours, out=out, cohort=copy / "embeddings/cohort.npz")
    theirs = shutil.copy(ours, tmp_path / "theirs.npz")
    assert "another system" in refusal("score", trials, theirs, out=out)


def test_embed_replaces_only_what_it_wrote(run, corpus, tmp_path):
    clip, copy = corpus / "speech/mono0-000/0-000.wav", shutil.copytree(run, tmp_path / "run")
    np.savez(tmp_path / "mine.npz", ids=["a"], embeddings=[[1.0]])
    for out in (tmp_path / "mine.npz", copy / "embeddings/test.npz"):
        before = out.read_bytes()
        assert "did not write it" in refusal("embed", run, clip, out=out)
        assert out.read_bytes() == before
    for _ in range(2):
        samevoice("embed", run, clip, out=tmp_path / "e.npz")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["e.npz", "mine.npz", "run"]


def test_two_exports_are_locked_apart(run, tmp_path):
    with workspace_for(tmp_path / "out"):
        assert "Another samevoice process" in refusal("export", run, out=tmp_path / "out")


def test_weights_with_a_hole_are_refused_by_name(run, tmp_path):
    weights = shutil.copytree(run / "model", tmp_path / "model") / "embedding_model.ckpt"
    largest = max(zipfile.ZipFile(weights).infolist(), key=lambda member: member.file_size)
    with weights.open("r+b") as file:
        file.seek(largest.header_offset + 256)
        file.write(bytes(64))
    assert f"{weights} is damaged" in refusal("export", weights.parent, out=tmp_path / "out")
