"""An export's graph stands in for its network, where it gives the same result."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

import samevoice
from samevoice.config.settings import EmbeddingSettings
from samevoice.embeddings import read_embeddings
from samevoice.errors import UserError
from samevoice.inference import graph_encoder
from samevoice.inference.loading import load_model
from samevoice.inference.record import write_seal
from samevoice.io.storage import read_record, write_record
from tests.helpers import noise_clip

WITHOUT_TORCH = """
import json, sys
from samevoice.cli import main
for words in json.loads(sys.argv[1]):
    main(words)
    assert words[0] != "verify" or "polars" not in sys.modules
assert not {"torch", "scipy", "pydantic", "ruamel.yaml"} & set(sys.modules)
"""
CLIPS = [
    np.concatenate([noise_clip(0.5) // 40, np.cumsum(noise_clip(seconds) // 200, dtype=np.int16)])
    for seconds in (0.7, 4.6)
]


@pytest.fixture
def copy(exported, tmp_path):
    return shutil.copytree(exported, tmp_path / "copy")


def vectors(model, precision="fp32"):
    return samevoice.load(model, "cpu", precision).encoder.embed(CLIPS)


def network_vectors(folder, precision="fp32"):
    (folder / "model.onnx").unlink()
    return vectors(folder, precision)


def test_verify_and_embed_need_no_torch_and_give_the_models_result(run, exported, corpus, tmp_path):
    pair, out = sorted((corpus / "speech").rglob("*.wav"))[3:5], tmp_path / "e.npz"
    commands = [
        ["verify", exported, *pair, "--json"],
        ["verify", exported / "model.onnx", *pair, "--json"],
        ["embed", exported / "model.int8.onnx", *pair, "--out", out],
    ]
    words = [sys.executable, "-c", WITHOUT_TORCH, json.dumps(commands, default=str)]
    verdicts = list(map(json.loads, subprocess.check_output(words, text=True).splitlines()))
    expected = samevoice.load(run, "cpu", "fp32").verify(*pair)
    assert verdicts == [expected | {"score": pytest.approx(expected["score"], abs=1e-4)}] * 2
    assert read_embeddings(out).model == load_model(run).fingerprint()


@pytest.mark.parametrize("speeds", [[1], [0.9, 1, 1.1]])
@pytest.mark.parametrize("rule", ["librosa", "blocks"])
def test_a_graph_obeys_the_models_options(copy, speeds, rule):
    plain = vectors(copy)
    options = EmbeddingSettings(max_clip_seconds=2, trim_db=20, embedding_speeds=speeds)
    model = replace(load_model(copy), options=options, trim_rule=rule)
    model.write(copy)
    write_seal(copy, ["model.onnx"], model.fingerprint())
    made = [vectors(copy), vectors(copy / "model.onnx")]
    expected = network_vectors(copy)
    assert np.allclose(made, expected, atol=1e-3)
    assert not np.allclose(plain, expected, atol=1e-2)


def test_the_network_does_what_the_graph_cannot_or_does_slower(copy, monkeypatch):
    with pytest.raises(UserError, match="cuda:99"):
        samevoice.load(copy, "cuda:99")
    in_bf16, little = vectors(copy, "bf16"), vectors(copy)
    monkeypatch.setattr(graph_encoder, "MOST_SAMPLES_FOR_THE_GRAPH", 16000)
    much = vectors(copy)
    assert np.array_equal(much, network_vectors(copy))
    assert not np.array_equal(much, little)
    assert np.array_equal(in_bf16, vectors(copy, "bf16"))


def test_weights_that_were_changed_since_the_export_are_used(copy):
    before, weights = vectors(copy), torch.load(copy / "embedding_model.ckpt")
    weights["embedding_model.embedding.weight"] *= -1
    torch.save(weights, copy / "embedding_model.ckpt")
    after = vectors(copy)
    assert np.array_equal(after, network_vectors(copy))
    assert not np.allclose(after, before, atol=0.1)


@pytest.mark.parametrize("harm", ["one bit", "swapped"])
def test_a_damaged_or_swapped_graph_is_refused_by_name(copy, harm):
    content = bytearray((copy / "model.onnx").read_bytes())
    content[len(content) // 2] ^= 1
    swapped = (copy / "model.int8.onnx").read_bytes()
    (copy / "model.onnx").write_bytes(content if harm == "one bit" else swapped)
    for model in (copy, copy / "model.onnx"):
        with pytest.raises(UserError, match=r"model\.onnx is damaged, or is not the graph"):
            samevoice.load(model)


def test_an_export_without_checksums_still_works(run, copy):
    record = read_record(copy / "model.json")
    del record["exported"]
    write_record(copy / "model.json", record)
    assert np.array_equal(vectors(copy), vectors(run))
    assert np.allclose(vectors(copy / "model.onnx"), vectors(run), atol=1e-3)
    fingerprint = samevoice.load(copy / "model.onnx").encoder.fingerprint()
    assert fingerprint == load_model(run).fingerprint()
