"""SpeechBrain's run options, watching a run, and training it further."""

import logging
import re
import shutil
from dataclasses import fields
from types import SimpleNamespace

import pytest
import torch
from speechbrain.utils.run_opts import RunOptions

from samevoice.config.loading import load_config
from samevoice.config.run_options import EQUIVALENTS
from samevoice.config.settings import RunSettings, Settings
from samevoice.errors import UserError
from samevoice.io.weights import load_tensors
from samevoice.models.encoder import SpeakerEncoder
from samevoice.runtime import tasks
from samevoice.training import watch
from samevoice.training.compiling import Compilation
from tests.helpers import read_json, refusal, samevoice, tiny_run

WEIGHTS = "model/embedding_model.ckpt"


@pytest.fixture
def messages(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("samevoice"), "propagate", True)
    caplog.set_level(logging.INFO, "samevoice")
    return caplog


def test_every_run_option_is_a_key_or_has_an_equivalent():
    options = {each.name for each in fields(RunOptions)} - {"param_file", "overridden_args"}
    assert options - {*Settings.model_fields, *EQUIVALENTS} == set()
    assert "--stage embed" in refusal("train", "ecapa_c512", "--test_only")
    assert "without --debug" in refusal("train", "ecapa_c512", debug_batches=3)
    off = load_config("ecapa_c512", {"max_grad_norm": "-1", "grad_accumulation_factor": "1"})
    assert not off.settings.max_grad_norm
    assert off.settings.grad_accumulation_factor is None


def test_debug_keeps_out_of_a_real_runs_way_and_can_be_watched(
    corpus, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(watch, "SECONDS_BETWEEN_LINES", 0)
    second_log = "!new:speechbrain.utils.train_logger.FileTrainLogger [!ref <output_folder>/b.txt]"
    options = tiny_run(corpus, tmp_path, number_of_epochs=9, stop_stage="train", augment_prob=0)
    samevoice("train", "ecapa_c512", "--debug", **options | {"stop_stage": "prepare"})
    assert not any(tmp_path.iterdir())
    options |= {"debug_batches": 3, "train_logger": second_log, "grad_accumulation_factor": 2}
    samevoice(
        "train", "ecapa_c512", "--debug", "--debug_persistently", "--noprogressbar", **options
    )
    assert [path.name for path in tmp_path.iterdir()] == ["debug"]
    saved = load_tensors(tmp_path / "debug/save/stage-1.ckpt")
    assert saved["optimizer"]["state"][0]["step"] == 4  # Two updates in each of two epochs.

    line = (
        r"Epoch 2 of 2, step 3 of 3: loss [\d.]+, accuracy [\d.]+%, rate \S+, \S+ crops/s, \S+ left"
    )
    assert re.search(line, capsys.readouterr().err)
    log = (tmp_path / "debug/train_log.txt").read_text()
    assert log == (tmp_path / "debug/b.txt").read_text()
    about = read_json(tmp_path / "debug/model/model.json")["about"]
    losses = [float(loss) for loss in re.findall(r"train loss: ([^,]+)", log)]
    assert losses == pytest.approx([row["loss"] for row in about["history"][1:]], abs=0.01)
    assert about["ranks"] == [1]


def test_more_epochs_lose_nothing(run, corpus, tmp_path):
    out = shutil.copytree(run, tmp_path / "run")
    options = tiny_run(corpus, out, stop_stage="train")
    assert "--more_epochs N" in refusal("train", "ecapa_c512", **options | {"number_of_epochs": 3})
    samevoice("train", "ecapa_c512", more_epochs=1, **options)
    for name in (WEIGHTS, "model/model.json", "metrics.json", "scores.txt", "report.html"):
        assert (out / "earlier/2-epochs" / name).read_bytes() == (run / name).read_bytes()
    before, after = (
        read_json(each / "model/model.json")["about"]["history"] for each in (run, out)
    )
    assert after[:-1] == before
    assert after[-1]["loss"] < before[1]["loss"]
    assert re.findall(r"epoch: (\d)", (out / "train_log.txt").read_text()) == ["1", "2", "3"]
    assert "--more_epochs 1,N" in refusal("train", "ecapa_c512", more_epochs=2, **options)
    (out / "save/stage-2.ckpt").unlink()
    assert "--initial_model" in refusal("train", "ecapa_c512", more_epochs="1,1", **options)
    assert (out / WEIGHTS).exists()


def test_a_failed_compilation_falls_back_unless_it_was_demanded(monkeypatch, messages):
    def broken(*_):
        raise RuntimeError("no compiler")

    compile_ = torch.compile
    monkeypatch.setattr(torch, "compile", lambda model, **_: compile_(model, backend=broken))
    encoder = SpeakerEncoder(torch.nn.Identity(), torch.nn.Linear(2, 2))

    def step(is_demanded):
        made = Compilation(encoder, is_wanted=True, is_demanded=is_demanded)
        return made.run(lambda: made.encoder.embedding_model(torch.ones(2)), encoder.zero_grad)

    assert torch.equal(step(is_demanded=False), encoder.embedding_model(torch.ones(2)))
    assert "goes on without it" in messages.text
    with pytest.raises(UserError, match="--compile false"):
        step(is_demanded=True)


def test_a_redirected_study_tells_its_count_and_time_left(tmp_path, monkeypatch, messages):
    done = {0}
    monkeypatch.setattr(tasks, "time", SimpleNamespace(monotonic=lambda: 90.0 * len(done)))
    cells = [
        SimpleNamespace(name=str(n), is_done=lambda n=n: n in done, run=lambda n=n: done.add(n))
        for n in range(3)
    ]
    tasks.run_tasks(cells, RunSettings(), tmp_path)
    assert "Models: 2 of 3, 01:30 left." in messages.text
