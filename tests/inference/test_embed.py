import json
import os
import shutil
from dataclasses import replace

import huggingface_hub
import numpy as np
import pytest
import torch
from speechbrain.inference.speaker import SpeakerRecognition

from samevoice import load
from samevoice.config.loading import load_config
from samevoice.config.settings import EmbeddingSettings
from samevoice.embeddings import read_embeddings
from samevoice.inference.loading import load_model
from samevoice.inference.torch_encoder import TorchEncoder
from samevoice.io.audio import read_audio
from samevoice.io.encoding import write_wav
from samevoice.runtime.hardware import choose_hardware
from samevoice.training.assembly import initial_model
from samevoice.vectors import unit
from tests.helpers import (
    by_id,
    cosines,
    noise_clip,
    read_json,
    read_words,
    refusal,
    samevoice,
    tiny_run,
)

CPU = choose_hardware("cpu", "fp32")


@pytest.mark.parametrize("recipe", ["ecapa_c512", "etdnn", "resnet34", "iberian_mhubert"])
def test_an_embedding_is_the_same_alone_and_in_any_batch(recipe, tiny_hubert):
    small = {"pretrained_model": str(tiny_hubert)} if "hubert" in recipe else {"channels": "32"}
    model = initial_model(load_config(recipe, small).settings)
    durations = [0.1, 1, 0.95, 0.93, 1, 2.5, 2.4]
    clips = [noise_clip(seconds, n) // (n + 1) for n, seconds in enumerate(durations)]
    with torch.no_grad():
        for _ in range(40):  # Batch norm must know its inputs' scale for clips to differ at all.
            model.encoder(torch.randn(4, 3200))
    alone = np.vstack([TorchEncoder(model, CPU).embed([clip]) for clip in clips])
    for batch_size in (None, 2):
        together = TorchEncoder(model, CPU, batch_size).embed(clips)
        assert cosines(alone, together).min() > 0.99999
        # Untrained networks give all clips much the same vector, so compare what sets them apart.
        assert cosines(alone - alone.mean(0), together - alone.mean(0)).min() > 0.999


def test_a_long_clip_is_the_mean_of_its_pieces_and_no_batch_holds_it_whole(run):
    model = replace(load_model(run), options=EmbeddingSettings(max_clip_seconds=2))
    widths = []
    model.encoder.register_forward_pre_hook(lambda _, given: widths.append(given[0].shape[1]))
    pieces = [noise_clip(2, n) // (n + 1) for n in range(3)]
    whole, *parts = TorchEncoder(model, CPU).embed([np.concatenate(pieces), *pieces])
    assert cosines(whole, unit(np.array(parts)).mean(axis=0)) > 0.99999
    assert max(widths) == 32000


def file_names(ids):
    return [name.split("/")[-1] for name in ids]


def test_files_folders_and_manifests_give_the_runs_own_embeddings(run, corpus, tmp_path):
    stored = read_embeddings(run / "embeddings" / "test.npz")
    speaker = stored.clips["spk_id"][0]
    theirs = stored.take(np.flatnonzero(stored.clips["spk_id"] == speaker))
    files = [corpus / "speech" / name for name in theirs.ids]
    sources = [
        ([run / "data" / "test.csv"], stored),
        (files, theirs),
        ([corpus / "speech" / speaker], theirs),
    ]
    for audio, expected in sources:
        samevoice("embed", run, *audio, out=tmp_path / "e.npz", precision="fp32")
        with np.load(tmp_path / "e.npz") as made:
            assert made["embeddings"].dtype == np.float32
            assert cosines(made["embeddings"], expected.vectors).min() > 0.99999
            assert file_names(made["ids"]) == file_names(expected.ids)


def test_a_bad_file_or_model_is_named(run, tmp_path):
    write_wav(tmp_path / "good.wav", noise_clip(1))
    write_wav(tmp_path / "hush.wav", np.zeros(16000, np.int16))
    out = tmp_path / "e.npz"
    assert "hush.wav cannot be used: silent" in refusal("embed", run, tmp_path, out=out)
    assert "is not a model" in refusal("embed", tmp_path, tmp_path / "good.wav", out=out)
    assert not out.exists()


def test_verify_decides_at_the_threshold_fitted_on_validation_speakers(run, corpus, capsys):
    threshold = read_json(run / "model" / "model.json")["threshold"]
    vectors = by_id(read_embeddings(run / "embeddings" / "valid.npz"))
    trials = read_words(run / "data" / "valid_trials.txt")
    accepted = {"0": [], "1": []}
    for label, a, b in trials:
        accepted[label].append(cosines(vectors[a], vectors[b]) >= threshold)
    assert np.mean(accepted["0"]) == pytest.approx(1 - np.mean(accepted["1"]), abs=0.05)

    _, first, second = trials[0]
    speech = corpus / "speech"
    samevoice("verify", run, speech / first, speech / second, "--json", precision="fp32")
    verdict = json.loads(capsys.readouterr().out)
    assert verdict["score"] == pytest.approx(cosines(vectors[first], vectors[second]), abs=1e-4)
    assert verdict["threshold"] == threshold
    given = load(run, precision="fp32").verify(speech / first, speech / second, threshold)
    assert given["same_speaker"] == accepted["1"][0]


def test_a_stock_folder_or_hub_name_runs_on_our_network_with_speechbrains_result(
    stock_folder, corpus, monkeypatch
):
    hub = {"someone/ecapa": stock_folder}
    monkeypatch.setattr(huggingface_hub, "snapshot_download", lambda name, **_: hub[name])
    stock = SpeakerRecognition.from_hparams(stock_folder, run_opts={"device": "cpu"})
    clips = [read_audio(path) for path in sorted((corpus / "speech").glob("mono0-00?/0-000.wav"))]
    expected = np.vstack([stock.encode_batch(torch.from_numpy(clip / 32768))[0] for clip in clips])
    for name in (stock_folder, "someone/ecapa"):
        model = load_model(name)
        assert type(model.encoder.embedding_model).__name__ == "Ecapa"
        assert TorchEncoder(model, CPU).embed(clips) == pytest.approx(expected, abs=1e-3)


def test_training_starts_from_a_stock_folder(stock_folder, corpus, tmp_path):
    options = tiny_run(corpus, tmp_path, number_of_epochs=1, lr=1e-5, stop_stage="train")
    samevoice("train", "ecapa_c512", initial_model=stock_folder, **options)
    before = load_model(stock_folder).encoder.embedding_model.stem.linear.weight
    after = load_model(tmp_path).encoder.embedding_model.stem.linear.weight
    assert 0 < (before - after).abs().max() < 1e-3


def test_pickled_code_in_weights_is_not_run(run, tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    shutil.copytree(run / "model", tmp_path / "model")
    torch.save({"weight": Payload()}, tmp_path / "model" / "embedding_model.ckpt")
    assert "does not run pickled code" in refusal("export", tmp_path, out=tmp_path / "out")
    assert not (tmp_path / "ran").exists()


def test_a_cohort_from_another_model_is_refused(run, corpus, tmp_path):
    initial_model(load_config(run / "hyperparams.yaml").settings).write(tmp_path / "other")
    for name, model in {"own": run, "other": tmp_path / "other"}.items():
        samevoice("embed", model, corpus / "musan", "--whole_clips", out=tmp_path / f"{name}.npz")
    inputs = run / "data" / "trials" / "drawn.txt", run / "embeddings" / "test.npz"
    samevoice("score", *inputs, cohort=tmp_path / "own.npz", out=tmp_path)
    message = refusal("score", *inputs, cohort=tmp_path / "other.npz", out=tmp_path)
    assert "different models" in message


def test_a_mistyped_path_fetches_nothing_but_a_speechbrain_clone_hides_no_model(
    stock_folder, tmp_path, monkeypatch
):
    asked = []

    def download(name, **_):
        asked.append(name)
        return stock_folder

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    monkeypatch.chdir(tmp_path)
    for name in ("results", "speechbrain"):
        (tmp_path / name).mkdir()
    assert "is not a model" in refusal("export", "results/frist", out="out")
    load_model("speechbrain/spkrec-ecapa-voxceleb")
    assert set(asked) == {"speechbrain/spkrec-ecapa-voxceleb"}
