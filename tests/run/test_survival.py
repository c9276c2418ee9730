"""Kills, signals, full disks, divergence, and several processes."""

import errno
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from samevoice.config.loading import load_config
from samevoice.errors import UserError
from samevoice.experiment.augmentation_data import training_data
from samevoice.inference.loading import load_model
from samevoice.io.storage import locked
from samevoice.io.weights import load_tensors, save_tensors, weights_fingerprint
from samevoice.run.data import RunData
from samevoice.runtime.hardware import choose_hardware
from samevoice.training.brain import SpeakerBrain
from samevoice.training.fit import fit
from tests.helpers import flags, read_json, refusal, samevoice, tiny_run
from tests.long.kills import survives

WEIGHTS = "model/embedding_model.ckpt"


def checkpoint_of(out):
    return load_tensors(out / "save" / "stage-1.ckpt")


def last_loss(out):
    return read_json(out / "model" / "model.json")["about"]["history"][-1]["loss"]


def at_step(monkeypatch, epoch, step, action):
    fit_batch = SpeakerBrain.fit_batch

    def patched(brain, crops):
        if (brain.batches.epoch, brain.step) == (epoch, step):
            action(brain)
        return fit_batch(brain, crops)

    monkeypatch.setattr(SpeakerBrain, "fit_batch", patched)


def test_kills_change_no_bit(corpus, tmp_path):
    is_same, stages = survives("train", corpus, tmp_path, kills=3, size=2)
    assert is_same
    assert stages.total() >= 2


@pytest.mark.parametrize(
    ("recipe", "number"), [("ecapa_c512_tuned", signal.SIGTERM), ("mhubert147", signal.SIGINT)]
)
def test_a_signal_saves_and_stops_and_resuming_is_exact(
    corpus, tiny_hubert, tmp_path, monkeypatch, recipe, number
):
    second_stage = "{number_of_epochs: 1, margin: 0.4}"
    options = tiny_run(corpus, None, second_stage=second_stage, stop_stage="train")
    if recipe == "mhubert147":
        kept = ("corpus", "data_folder", "number_of_epochs", "batch_size", "device", "stop_stage")
        options = {key: options[key] for key in kept}
        options["pretrained_model"] = tiny_hubert
    samevoice("train", recipe, **options | {"output_folder": tmp_path / "calm"})
    options["output_folder"] = tmp_path / "stopped"
    with monkeypatch.context() as patch, pytest.raises(SystemExit) as stop:
        at_step(patch, 2, 4, lambda _: signal.raise_signal(number))
        samevoice("train", recipe, **options)
    progress = checkpoint_of(tmp_path / "stopped")["progress"]
    assert stop.value.code == 128 + number
    assert (progress["epochs_done"], progress["step"]) == (1, 4)
    samevoice("train", recipe, **options)
    for name in (WEIGHTS, "model/model.json"):
        assert (tmp_path / "stopped" / name).read_bytes() == (tmp_path / "calm" / name).read_bytes()


def test_a_full_disk_leaves_the_last_checkpoint_usable(run, corpus, tmp_path, monkeypatch):
    write_bytes = Path.write_bytes

    def fill_up(path, content):
        write_bytes(path, content[:1000])
        raise OSError(errno.ENOSPC, "No space left on device", str(path))

    with monkeypatch.context() as patch:
        at_step(patch, 2, 1, lambda _: patch.setattr(Path, "write_bytes", fill_up))
        assert "No space left" in refusal("train", "ecapa_c512", **tiny_run(corpus, tmp_path))
    assert [path.name for path in (tmp_path / "save").iterdir()] == ["stage-1.ckpt"]
    samevoice("train", "ecapa_c512", **tiny_run(corpus, tmp_path, stop_stage="train"))
    assert (tmp_path / WEIGHTS).read_bytes() == (run / WEIGHTS).read_bytes()


def resumed(out, run):
    stages = load_config(run / "hyperparams.yaml").stages
    prepared, hardware = RunData.read(run), choose_hardware("cpu", "fp32")
    data = training_data(prepared.table("train"), prepared.table("sounds"), run / "packed")
    return fit(stages, data, hardware, save_folder=out / "save")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda saved: saved.pop("optimizer"), "it lacks 'optimizer'"),
        (lambda saved: saved.pop("format_version"), "it lacks 'format_version'"),
        (lambda saved: saved["progress"].pop("step"), "it lacks 'step'"),
        (lambda saved: saved["modules"].popitem(), "do not fit"),
        (lambda saved: saved["modules"]["classifier.weight"].resize_(1, 1), "do not fit"),
        (lambda saved: saved["progress"]["best"].popitem(), "do not fit"),
        (lambda saved: saved["optimizer"]["state"][0]["exp_avg"].resize_(1), "does not fit"),
    ],
)
def test_a_damaged_checkpoint_is_refused_by_name(run, tmp_path, spoil, cause):
    saved = checkpoint_of(run)
    spoil(saved)
    save_tensors(tmp_path / "save" / "stage-1.ckpt", saved)
    with pytest.raises(UserError, match=rf"stage-1.ckpt is damaged: .*{cause}.* delete it"):
        resumed(tmp_path, run)


def test_a_checkpoint_in_the_first_releases_layout_continues(run, tmp_path):
    saved = checkpoint_of(run)
    now = saved["progress"]
    saved["progress"] = {key: now[key] for key in ("epochs_done", "step", "loss_sum", "history")}
    saved["progress"] |= {"kept": now["best"], "kept_epochs": [now["best_epoch"]]}
    save_tensors(tmp_path / "save" / "stage-1.ckpt", saved)
    model = resumed(tmp_path, run)
    assert model.about["history"] == now["history"]
    assert weights_fingerprint(model.encoder) == weights_fingerprint(load_model(run).encoder)


def test_a_loss_that_is_not_finite_stops_the_run_and_keeps_the_last_good_state(
    corpus, tmp_path, monkeypatch
):
    def spoil(brain):
        brain.modules.classifier.weight.data.fill_(float("nan"))

    at_step(monkeypatch, 2, 3, spoil)
    options = tiny_run(corpus, tmp_path, ckpt_interval_minutes=1e-9)
    assert "not finite by step 3 of epoch 2" in refusal("train", "ecapa_c512", **options)
    saved = checkpoint_of(tmp_path)
    assert saved["progress"]["step"] == 2
    assert all(value.isfinite().all() for value in saved["modules"].values())
    assert not (tmp_path / "model").exists()


def test_gradients_are_clipped_across_all_parameter_groups(corpus, tmp_path):
    plain_sgd = {
        "opt_class": "!name:torch.optim.SGD {lr: 1.0}",
        "lr_annealing": "null",
        "classifier_weight_decay": 0,
    }
    heads = []
    for epochs in (1, 2):
        out = tmp_path / str(epochs)
        options = tiny_run(corpus, out, number_of_epochs=epochs, augment_prob=0, stop_stage="train")
        samevoice("train", "ecapa_c512", max_grad_norm=1e-4, **plain_sgd, **options)
        heads.append(checkpoint_of(out)["modules"]["classifier.weight"])
    assert 0 < (heads[0] - heads[1]).norm() < 15 * 1e-4


def test_two_processes_cannot_share_a_folder(corpus, tmp_path):
    with locked(tmp_path):
        message = refusal("train", "ecapa_c512", **tiny_run(corpus, tmp_path))
        assert "Another samevoice process" in message


TORCHRUN = [sys.executable, "-m", "torch.distributed.run"]
TWO_LOCAL_RANKS = ["--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2"]
STOPPING_RANK = """
import os, signal, sys
from samevoice.cli import main
from samevoice.training.brain import SpeakerBrain
fit_batch, rank = SpeakerBrain.fit_batch, os.environ["RANK"]
def patched(brain, crops):
    place = brain.batches.epoch, brain.step
    if place == (1, 1):
        # One write, or the two ranks' words could mix.
        os.write(1, f"crops {rank} {len(crops.raw.waves)} {crops.raw.waves.sum()}\\n".encode())
    if place == (2, 3) and rank == os.environ["STOP"]:
        signal.raise_signal(signal.SIGTERM)
    return fit_batch(brain, crops)
SpeakerBrain.fit_batch = patched
main(sys.argv[1:])
"""


def test_two_ranks_share_each_batch_resume_exactly_and_score(run, corpus, tmp_path, monkeypatch):
    (tmp_path / "rank.py").write_text(STOPPING_RANK)

    def launch(name, stop):
        monkeypatch.setenv("STOP", stop)
        options = flags(**tiny_run(corpus, tmp_path / name))
        words = [tmp_path / "rank.py", "train", "ecapa_c512", *options]
        return subprocess.run([*TORCHRUN, *TWO_LOCAL_RANKS, *words], capture_output=True, text=True)

    calm = launch("calm", "nobody")
    assert calm.returncode == 0, calm.stderr
    crops = [line.split()[1:] for line in calm.stdout.splitlines() if line.startswith("crops")]
    first, second = sorted(crops)
    assert first[1] == second[1] == "8"
    assert first[2] != second[2]
    assert calm.stderr.count("Training: ") == 1
    assert "Stopped." in launch("stopped", "1").stderr
    assert "Continuing after 1 epochs and 3 steps" in launch("stopped", "nobody").stderr
    for name in (WEIGHTS, "scores.txt"):
        assert (tmp_path / "stopped" / name).read_bytes() == (tmp_path / "calm" / name).read_bytes()
    assert last_loss(tmp_path / "calm") == pytest.approx(last_loss(run), rel=0.1)
