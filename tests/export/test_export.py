import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
from huggingface_hub import ModelCard

from samevoice.config.loading import load_config
from samevoice.config.settings import EmbeddingSettings
from samevoice.embeddings import read_embeddings, write_embeddings
from samevoice.errors import UserError
from samevoice.export.pipeline import export
from samevoice.inference.loading import load_model, load_speaker_model
from samevoice.inference.model import Model
from samevoice.scoring.back_end import BackEnd
from samevoice.scoring.projection import language_directions, write_directions
from samevoice.scoring.scorer import Scorer
from samevoice.training.assembly import initial_model
from tests.helpers import cosines, noise_clip, planted, read_json, refusal, samevoice

CLIPS = [
    np.cumsum(noise_clip(seconds, n) // 200).astype(np.int16) + noise_clip(seconds) // 9
    for n, seconds in enumerate([0.1, 0.73, 2, 9.5])
]

WITHOUT_SAMEVOICE = """
import sys
sys.modules["samevoice"] = None
import numpy as np, torch
from speechbrain.inference.speaker import SpeakerRecognition
from speechbrain.utils.data_utils import batch_pad_right
waves = [torch.from_numpy(clip / 32768) for clip in np.load("clips.npz").values()]
for folder in sys.argv[1:]:
    model = SpeakerRecognition.from_hparams(source=folder, run_opts={"device": "cpu"})
    np.save(folder, model.encode_batch(*batch_pad_right(waves))[:, 0])
    assert model.verify_batch(waves[1], waves[1])[1].item()
"""


def embeddings_of(model):
    return load_speaker_model(model, "cpu", "fp32").encoder.embed(CLIPS)


OWN_CLASS = """
import torch
{imports}

class Net(torch.nn.Linear):
    def forward(self, features):
        return super().forward(features).std(dim=1)
"""


def own_model(folder, module, monkeypatch, imports="", source=OWN_CLASS):
    folder.mkdir()
    (folder / f"{module}.py").write_text(source.format(imports=imports))
    (folder / "my_layers.py").touch()
    monkeypatch.syspath_prepend(folder)
    features = {"!new:samevoice.models.features.MelFeatures": {"n_mels": 20}}
    network = {"compute_features": features, "embedding_model": {f"!new:{module}.Net": [20, 8]}}
    Model.build(network).write(folder)
    return folder


def untrained(folder, recipe, **flags):
    initial_model(load_config(recipe, flags).settings).write(folder)
    return folder


def test_moved_exports_load_offline_in_speechbrain_without_samevoice(
    run, stock_folder, tiny_hubert, tmp_path, monkeypatch
):
    models = {
        "ecapa": run,
        "stock": stock_folder,
        "hubert": untrained(tmp_path / "a", "mhubert147", pretrained_model=str(tiny_hubert)),
        "etdnn": untrained(tmp_path / "b", "etdnn", channels="16"),
        "own": own_model(tmp_path / "c", "my_net", monkeypatch),
    }
    for name, model in models.items():
        samevoice("export", model, out=tmp_path / "first")
        (tmp_path / "first").rename(tmp_path / name)
        assert str(tiny_hubert) not in (tmp_path / name / "hyperparams.yaml").read_text()
    np.savez(tmp_path / "clips.npz", *CLIPS)
    offline = os.environ | {"HF_HUB_OFFLINE": "1"}
    command = [sys.executable, "-c", WITHOUT_SAMEVOICE, *models]
    subprocess.run(command, cwd=tmp_path, env=offline, check=True)
    for name, model in models.items():
        assert cosines(np.load(tmp_path / f"{name}.npy"), embeddings_of(model)).min() > 0.9999
        assert cosines(embeddings_of(tmp_path / name), embeddings_of(model)).min() > 0.99999


def test_an_export_carries_the_users_class_or_says_what_to_install(tmp_path, monkeypatch):
    alone = own_model(tmp_path / "a", "lone_net", monkeypatch, "import yaml")
    samevoice("export", alone, out=tmp_path / "alone")
    assert "`pip install PyYAML`" in (tmp_path / "alone" / "README.md").read_text()
    expected = embeddings_of(alone)
    (alone / "lone_net.py").unlink()
    for name in ("lone_net", *read_json(tmp_path / "alone" / "model.json")["sources"]):
        del sys.modules[name]
    assert embeddings_of(tmp_path / "alone") == pytest.approx(expected)

    tied = own_model(tmp_path / "b", "tied_net", monkeypatch, "import my_layers")
    samevoice("export", tied, out=tmp_path / "tied")
    assert "`tied_net`, which is not in" in (tmp_path / "tied" / "README.md").read_text()


@pytest.mark.parametrize(
    ("heard", "claimed"),
    [
        ({"heard_speakers": ["a1"], "heard_unknown": False}, True),
        ({"heard_speakers": ["a1"], "heard_unknown": True}, False),
        ({}, False),
    ],
)
def test_the_card_denies_a_leak_only_if_all_training_speakers_are_known(
    run, tmp_path, heard, claimed
):
    model = load_model(run)
    about = {key: model.about[key] for key in ("corpus", "counts", "threshold_source", "left_out")}
    about["results"] = read_json(run / "metrics.json")
    replace(model, about=about | heard).write(tmp_path / "model")
    samevoice("export", tmp_path / "model", out=tmp_path / "out")
    assert ("none of whom" in (tmp_path / "out" / "README.md").read_text()) == claimed


def test_the_onnx_graphs_take_any_length(run, exported):
    session = onnxruntime.InferenceSession(exported / "model.onnx")
    waves = [clip[None] / np.float32(32768) for clip in CLIPS]
    made = [session.run(["embedding"], {"waveform": wave})[0][0] for wave in waves]
    assert cosines(made, embeddings_of(run)).min() > 0.9999
    assert 0.9 < cosines(embeddings_of(exported / "model.int8.onnx"), made).min() < 0.999999


def test_the_onnx_graphs_take_a_batch(run, exported):
    clips = [CLIPS[3][start : start + 9000] // (1 + start // 9000) for start in (0, 9000, 45000)]
    expected = load_speaker_model(run, "cpu", "fp32").encoder.embed(clips)
    waves = {"waveform": np.stack(clips) / np.float32(32768)}
    (made,) = onnxruntime.InferenceSession(exported / "model.onnx").run(None, waves)
    assert made == pytest.approx(expected, abs=1e-3)
    (made,) = onnxruntime.InferenceSession(exported / "model.int8.onnx").run(None, waves)
    assert cosines(made, expected).min() > 0.9


AWKWARD_CLASS = """
import torch

class Net(torch.nn.Linear):
    def forward(self, features):
        looked_up = torch.nn.functional.embedding(features.argmax(dim=2), self.weight.T)
        return looked_up.mean(dim=1) + super().forward(features).std(dim=1) * {factor}
"""


@pytest.mark.parametrize(("factor", "batch"), [("1", "batch"), ("len(features)", 1)])
def test_a_network_with_a_table_or_a_fixed_batch_gets_a_graph(tmp_path, monkeypatch, factor, batch):
    source = AWKWARD_CLASS.format(factor=factor)
    model = own_model(tmp_path / "model", f"awkward_{batch}", monkeypatch, source=source)
    samevoice("export", model, "--onnx", out=tmp_path / "out")
    assert f"shape ({batch}, samples)" in (tmp_path / "out" / "README.md").read_text()
    made = embeddings_of(tmp_path / "out" / "model.onnx")
    assert cosines(made, embeddings_of(model)).min() > 0.9999


def test_a_licence_that_the_hub_would_refuse_is_refused_first(run, tmp_path):
    assert "'apache-2.0'?" in refusal("export", run, out=tmp_path / "out", license="Apache2")
    assert not (tmp_path / "out").exists()


def test_hubert_exports_to_onnx(tiny_hubert, tmp_path):
    model = untrained(tmp_path / "model", "mhubert147", pretrained_model=str(tiny_hubert))
    samevoice("export", model, "--onnx", out=tmp_path / "out")
    made = embeddings_of(tmp_path / "out" / "model.onnx")
    assert cosines(made, embeddings_of(model)).min() > 0.9999


def test_the_card_has_data_results_and_licences_and_no_file_has_a_local_path(run, exported):
    card = ModelCard.load(exported / "README.md")
    eer = read_json(run / "metrics.json")["drawn"]["cosine"]["eer"]
    assert (card.data.library_name, card.data.license) == ("speechbrain", "cc-by-4.0")
    assert f"{eer:.2%}" in card.text
    counts = read_json(run / "data" / "prepared.json")["counts"]["train"]
    assert "{clips} clips of {speakers} speakers".format(**counts) in card.text
    for expected in ("With 8-bit weights", " points (", "Apache-2.0", "number_of_epochs: 2"):
        assert expected in card.text
    for path in exported.iterdir():
        assert str(run.parent).encode() not in path.read_bytes()
        assert b"site-packages" not in path.read_bytes()


def test_speechbrain_gets_a_threshold_for_its_own_way_of_embedding(run, tmp_path):
    shutil.copytree(run, tmp_path / "run")
    plain, options = load_model(run), EmbeddingSettings(embedding_speeds=[0.9, 1.1])
    replace(plain, options=options, threshold=0.123).write(tmp_path / "run" / "model")
    samevoice("export", tmp_path / "run", out=tmp_path / "out")
    (given,) = re.findall(r"threshold=([\d.]+)", (tmp_path / "out" / "README.md").read_text())
    assert float(given) == pytest.approx(plain.threshold, abs=1e-3)
    assert load_model(tmp_path / "out").threshold == 0.123


def test_an_export_overwrites_nothing(run, exported):
    assert "is not empty" in refusal("export", run, out=exported)


def test_a_back_end_travels_with_its_own_model_and_no_other(run, tmp_path):
    path, scorer = tmp_path / "fitted.npz", Scorer.cosine(16)
    for other in ("another", None):
        BackEnd(scorer, ("mean",), 0.4321, "a test", other).write(path)
        with pytest.raises(UserError, match=r"fitted\.npz .* fitted on"):
            export(run, tmp_path / "out", back_end=path)
    BackEnd(scorer, ("mean",), 0.4321, "a test", load_model(run).fingerprint()).write(path)
    export(run, tmp_path / "out", back_end=path)
    export(tmp_path / "out", tmp_path / "again")
    assert BackEnd.read(tmp_path / "again" / "back_end.npz").threshold == 0.4321
    card = (tmp_path / "again" / "README.md").read_text()
    assert "by mean subtraction. Its threshold is 0.4321" in card


def test_a_fitted_projection_travels_with_the_model(run, tmp_path):
    directions = language_directions(planted(np.random.default_rng(0), shift=1.0, size=16))
    write_directions(tmp_path / "projection.npz", directions, load_model(run).fingerprint())
    samevoice("export", run, projection=tmp_path / "projection.npz", out=tmp_path / "out")
    plain = embeddings_of(run)
    assert directions.shape == (1, 16)
    projected = plain - plain @ directions.T @ directions
    assert embeddings_of(tmp_path / "out") == pytest.approx(projected, abs=1e-4)
    before = read_json(run / "model" / "model.json")["threshold"]
    after = read_json(tmp_path / "out" / "model.json")["threshold"]
    assert after is not None
    assert after != before


def test_a_projection_is_taken_only_by_the_model_that_it_was_fitted_on(run, corpus, tmp_path):
    manifest, npz = corpus / "speech" / "manifest.csv", tmp_path / "e.npz"
    samevoice("embed", run, manifest, out=npz)
    made = read_embeddings(npz)
    made.vectors[made.clips["language"] == "bb", 0] += 10 * np.abs(made.vectors).mean()
    write_embeddings(npz, made)
    samevoice("bilingual", manifest=manifest, embeddings=npz, pivot="aa", out=tmp_path)

    options = {"projection": tmp_path / "projection.npz", "out": tmp_path / "out"}
    same_size = initial_model(load_config(run / "hyperparams.yaml").settings)
    same_size.write(tmp_path / "other")
    assert "fitted on this model" in refusal("export", tmp_path / "other", **options)
    samevoice("export", run, **options)
    assert read_json(tmp_path / "out" / "model.json")["about"]["projected"] > 0
