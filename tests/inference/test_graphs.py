"""Other toolkits' ONNX files, against their front ends as torch and torchaudio compute them."""

import subprocess
import sys

import huggingface_hub
import numpy as np
import onnx
import pytest
import torch
import torchaudio
from onnx import TensorProto, helper, numpy_helper
from torchaudio.compliance import kaldi

from samevoice import load
from samevoice.errors import UserError
from samevoice.inference.graph_ports import FRONT_ENDS
from tests.helpers import cosines
from tests.inference.waves import WAVES, embedded, tone

SIZE = 12


def weights(bins):
    return np.random.default_rng(0).normal(size=(bins, SIZE)).astype(np.float32)


def network(features):
    """What each graph computes from (frames, bins): it feels their scale, mean and window."""
    return np.sin(np.asarray(features) @ weights(features.shape[1]) + 1).mean(axis=0)


def write_graph(path, name, shape, output="embs", length=None, external=False, **metadata):
    """With a `length`, the outputs are NeMo's, and are scaled by the length that was given."""
    turned = len(shape) == 3 and (shape[2] == "T" or length)
    bins = 1 if len(shape) < 3 else shape[1 if turned else 2]
    constants = {"w": weights(bins), "one": np.float32(1), "shape": np.array([0, -1, bins])}
    node = helper.make_node
    nodes = [
        node("Transpose", [name], ["t"], perm=[0, 2, 1] if turned else range(len(shape))),
        node("Reshape", ["t", "shape"], ["frames"]),
        node("MatMul", ["frames", "w"], ["product"]),
        node("Add", ["product", "one"], ["sum"]),
        node("Sin", ["sum"], ["sine"]),
        node("ReduceMean", ["sine"], ["mean" if length else output], axes=[1], keepdims=0),
    ]
    inputs, outputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)], [output]
    if length:
        inputs.append(helper.make_tensor_value_info(length, TensorProto.INT64, ["B"]))
        nodes.append(node("Cast", [length], ["count"], to=TensorProto.FLOAT))
        nodes += [node("Mul", ["mean", "count"], [output]), node("Cos", ["mean"], ["logits"])]
        outputs.insert(0, "logits")
    outputs = [helper.make_tensor_value_info(each, TensorProto.FLOAT, None) for each in outputs]
    stored = [numpy_helper.from_array(np.asarray(value), key) for key, value in constants.items()]
    graph = helper.make_graph(nodes, "tiny", inputs, outputs, stored)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 14)], ir_version=8)
    helper.set_model_props(model, {key: str(value) for key, value in metadata.items()})
    onnx.save(model, path, save_as_external_data=external, location="weights.data")
    return path


def fbank(wave, scale=1, mean=True, rate=16000, **options):
    wave = torch.from_numpy(wave)[None] * scale
    features = kaldi.fbank(wave, num_mel_bins=80, sample_frequency=rate, **options)
    return (features - features.mean(0) * mean).numpy()


def wespeaker(wave):
    return fbank(wave, 32768, window_type="hamming")


def nemo(wave, bins=80, window=400):
    wave = torchaudio.functional.preemphasis(torch.from_numpy(wave), 0.97)
    scale = {
        "n_mels": bins,
        "norm": "slaney",
        "mel_scale": "slaney",
        "wkwargs": {"periodic": False},
    }
    mels = torchaudio.transforms.MelSpectrogram(16000, 512, window, 160, **scale)(wave)
    logs = (mels + 2**-24).log().T
    return ((logs - logs.mean(0)) / (logs.std(0) + 1e-5)).numpy()


MELS, TURNED, SAMPLES = ["B", "T", 80], ["B", 80, "T"], ["B", "T"]
SHERPA = {"framework": "3d-speaker", "normalize_samples": 1, "sample_rate": 16000}
SPEAKERNET = {"framework": "nemo", "feat_dim": 64, "window_size_ms": 20, "window_type": "hann"}
GRAPHS = {
    "wespeaker": ("feats", MELS, {}, wespeaker),
    "3d-speaker": ("feature", MELS, {"output": "embedding"}, fbank),
    "metadata over names": ("feats", MELS, SHERPA, fbank),
    "sherpa-onnx's wespeaker": ("x", MELS, {"framework": "wespeaker"}, wespeaker),
    "every entry obeyed": (
        "x",
        MELS,
        SHERPA | {"normalize_samples": 0, "feature_normalize_type": "", "window_type": "hanning"},
        lambda wave: fbank(wave, 32768, mean=False, window_type="hanning"),
    ),
    "fixed batch": ("feats", [3, "T", 80], {}, wespeaker),
    "external weights": ("feats", MELS, {"external": True}, wespeaker),
    "nemo": ("audio_signal", TURNED, {"length": "length"}, nemo),
    "speakernet": (
        "audio_signal",
        ["B", 64, "T"],
        SPEAKERNET | {"length": "length"},
        lambda wave: nemo(wave, 64, 320),
    ),
    "waveform": ("wav", SAMPLES, {}, lambda wave: wave[:, None]),
    "waveform with a channel": ("wav", ["B", 1, "T"], {}, lambda wave: wave[:, None]),
}


@pytest.mark.parametrize("toolkit", GRAPHS)
def test_a_graph_gets_its_toolkits_features(toolkit, tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    name, shape, details, front_end = GRAPHS[toolkit]
    path = write_graph(tmp_path / "m.onnx", name, shape, **details)
    features = [front_end(wave) for wave in WAVES]
    lengths = [len(each) if "length" in details else 1 for each in features]
    expected = np.stack([network(each) for each in features])
    assert embedded(path) / np.c_[lengths] == pytest.approx(expected, abs=3e-3)


def test_front_ends_match_bin_by_bin():
    for name, expected in {"wespeaker": wespeaker, "3d-speaker": fbank, "nemo": nemo}.items():
        for wave in WAVES:
            assert FRONT_ENDS[name](wave) == pytest.approx(expected(wave), abs=5e-3)


def test_a_graph_for_another_rate_gets_resampled_audio(tmp_path):
    from scipy.signal import resample_poly

    path = write_graph(tmp_path / "m.onnx", "x", MELS, **SHERPA | {"sample_rate": 8000})
    expected = [network(fbank(resample_poly(wave, 1, 2), rate=8000)) for wave in WAVES]
    assert cosines(embedded(path), expected).min() > 0.999


def test_a_graph_of_fixed_length_hears_all_of_a_long_clip_and_a_short_one_repeated(tmp_path):
    path = write_graph(tmp_path / "m.onnx", "feats", [1, 49, 80])
    long, short = tone(1, 0.3), tone(0.1, 0.3)
    halves = [network(half) for half in np.split(wespeaker(long), 2)]
    repeated = network(np.vstack([wespeaker(short)] * 7)[:49])
    expected = [sum(half / np.linalg.norm(half) for half in halves), repeated]
    assert cosines(embedded(path, [long, short]), expected).min() > 0.999


@pytest.mark.parametrize(
    ("name", "shape", "details", "cause"),
    [
        ("feats", ["B", "T", 13], {}, "Nothing says how"),
        ("mel", TURNED, {}, "Nothing says how"),
        ("cepstra", ["B", 80], {}, "neither a waveform nor log-mels"),
        ("image", ["B", 3, 8, 8], {}, "neither a waveform nor log-mels"),
        ("input_values", SAMPLES, {}, "preprocessor_config.json"),
        ("x", MELS, {"framework": "other"}, "framework, other"),
        ("x", MELS, {"feature_normalize_type": "sliding"}, "'sliding'"),
        ("x", TURNED, {"length": "language"}, "not one input of audio"),
        ("feats", MELS, {"output": "logits"}, ":output=logits"),
    ],
)
def test_a_graph_that_is_not_understood_is_refused(name, shape, details, cause, tmp_path):
    with pytest.raises(UserError, match=f"m.onnx is not understood.*{cause}"):
        load(write_graph(tmp_path / "m.onnx", name, shape, **details))


def test_options_choose_the_front_end_and_each_change_shows_in_the_fingerprint(tmp_path):
    path = write_graph(tmp_path / "m.onnx", "feats", MELS, external=True)
    chosen = f"{path}:front_end=3d-speaker"
    assert embedded(chosen)[0] == pytest.approx(network(fbank(WAVES[0])), abs=3e-3)
    seen = [load(name).encoder.fingerprint() for name in (path, tmp_path, chosen)]
    (tmp_path / "weights.data").write_bytes((2 * weights(80)).tobytes())
    assert seen[0] == seen[1] and len({*seen, load(path).encoder.fingerprint()}) == 3
    with pytest.raises(UserError, match="'layer' is no option"):
        load(f"{path}:layer=3")
    (tmp_path / "weights.data").unlink()
    with pytest.raises(UserError, match="cannot open"):
        load(path)


def test_only_the_named_or_the_only_graph_is_fetched_from_the_hub(tmp_path, monkeypatch):
    files, asked = ["a.onnx", "avg_model.pt"], []

    def download(name, allow_patterns):
        asked.extend(allow_patterns)
        return write_graph(tmp_path / "a.onnx", "feats", MELS).parent

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    monkeypatch.setattr(huggingface_hub, "list_repo_files", lambda name: files)
    assert load("someone/model").encoder.path == tmp_path / "a.onnx"
    files.append("b.onnx")
    with pytest.raises(UserError, match=r"as in someone/model/a\.onnx"):
        load("someone/model")
    assert load("someone/model/a.onnx").encoder.path == tmp_path / "a.onnx"
    assert [pattern for pattern in asked if "onnx" in pattern] == ["a.onnx*"] * 2


def test_a_graph_embeds_and_scores_without_torch_and_decides_nothing(corpus, tmp_path):
    path, clip = write_graph(tmp_path / "m.onnx", "feats", MELS), tmp_path / "a.wav"
    clip.write_bytes(next((corpus / "speech").rglob("*.wav")).read_bytes())
    script = f"""
import sys
from samevoice.cli import main
main(["embed", "{path}", "{clip}", "--out", "{tmp_path}/e.npz"])
main(["verify", "{path}", "{clip}", "{clip}"])
assert "torch" not in sys.modules
"""
    said = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert "score 1.0000: no decision, as the model has no threshold" in said
