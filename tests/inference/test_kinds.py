"""Functions, transformers folders and SpeechBrain folders, each against its own library."""

import json
import logging
import os
import shutil
from dataclasses import replace
from fnmatch import fnmatch

import huggingface_hub
import numpy as np
import pytest
import torch
import transformers
from hyperpyyaml import load_hyperpyyaml
from speechbrain.inference.classifiers import EncoderClassifier

from samevoice import load
from samevoice.errors import UserError
from samevoice.inference.clip_by_clip import ClipByClip
from samevoice.inference.loading import load_model
from samevoice.io.names import speaker_hash
from samevoice.io.tables import read_parquet
from samevoice.models.hubert import HubertFeatures
from samevoice.scoring.back_end import BackEnd
from samevoice.scoring.scorer import Scorer
from tests.helpers import TINY_HUBERT, cosines, noise_clip, refusal, samevoice
from tests.inference.waves import WAVES, embedded, tone


def function(tmp_path, body):
    (tmp_path / "mine.py").write_text(f"import numpy as np\ndef embed(wave):\n    {body}\n")
    return f"{tmp_path}/mine.py:embed"


def test_a_function_gets_the_samples_as_they_were_recorded(tmp_path, monkeypatch):
    name = function(tmp_path, "assert wave.dtype == 'float32'; return wave[None, 1000:1009]")
    expected = np.stack([wave[1000:1009] for wave in WAVES])
    assert np.array_equal(embedded(name), expected)
    monkeypatch.chdir(tmp_path)
    assert np.array_equal(embedded("mine:embed"), expected)


def test_a_functions_fingerprint_follows_its_code_and_its_weights(tmp_path):
    def fingerprint(body, weights):
        np.save(tmp_path / "w.npy", weights)
        return load(function(tmp_path, body)).encoder.fingerprint()

    body = f"return np.load('{tmp_path}/w.npy') * wave.std()"
    first = fingerprint(body, [1, 2])
    assert first == fingerprint(body, [1, 2])
    assert first != fingerprint(body, [1, 3])
    assert first != fingerprint(f"{body} * (len(wave) < 1e6)", [1, 2])


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("pass", "one vector of numbers for a clip, and gave NoneType"),
        ("return np.ones((3, 4))", r"shape \(3, 4\)"),
        ("return 0.5", r"shape \(\)"),
        ("return {'embedding': wave}", "gave dict"),
        ("return wave", "An embedding has one size"),
        ("return [1, np.nan]", "not finite"),
        ("return np.ones(2).reshape(3)", r"failed on a clip .* ValueError.*mine.py, line 3"),
        ("return (", "could not be run: SyntaxError"),
    ],
)
def test_a_functions_mistake_is_named(body, cause, tmp_path):
    with pytest.raises(UserError, match=cause):
        embedded(function(tmp_path, body))


def test_a_mistyped_function_is_named(tmp_path):
    name = function(tmp_path, "return wave[:9]")
    causes = {name + "d": "Did you mean 'embed'", name[:-6]: "mine.py:embed", "no.py:f": "no file"}
    for mistyped, cause in causes.items():
        with pytest.raises(UserError, match=cause):
            load(mistyped)


def test_a_long_clip_reaches_a_network_in_pieces():
    encoder = ClipByClip("lengths", lambda wave: [len(wave), 0], str, longest_seconds=2)
    assert encoder.embed([noise_clip(1), noise_clip(4.5)]).tolist() == [[16000, 0], [24000, 0]]


def checkpoint(folder, architecture, normalises=True, **settings):
    torch.manual_seed(0)
    kind = getattr(transformers, architecture)
    head = {"tdnn_dim": [16] * 5, "xvector_output_dim": 10, "initializer_range": 0.2}
    network = kind(kind.config_class(**TINY_HUBERT, **head, **settings)).eval()
    preprocessor = transformers.Wav2Vec2FeatureExtractor(do_normalize=normalises)
    network.save_pretrained(folder)
    preprocessor.save_pretrained(folder)

    @torch.no_grad()
    def forward(wave):
        given = preprocessor(wave, sampling_rate=16000, return_tensors="pt")
        return network(**given, output_hidden_states=True)

    return [forward(wave) for wave in WAVES]


LARGE = {"do_stable_layer_norm": True, "feat_extract_norm": "layer", "conv_bias": True}


@pytest.mark.parametrize(
    ("architecture", "settings"),
    [
        ("Wav2Vec2ForCTC", {}),
        ("WavLMForXVector", LARGE),
        ("HubertModel", LARGE | {"normalises": False}),
        ("UniSpeechSatModel", {}),
    ],
)
def test_a_layer_is_the_time_mean_of_the_librarys_hidden_state(architecture, settings, tmp_path):
    outputs = checkpoint(tmp_path, architecture, **settings)
    for layer in (0, 2, 3):
        expected = np.vstack([output.hidden_states[layer].mean(1) for output in outputs])
        assert cosines(embedded(f"{tmp_path}:layer={layer}"), expected).min() > 0.9999
    seen = {load(f"{tmp_path}:layer={layer}").encoder.fingerprint() for layer in (0, 1, 3)}
    assert len(seen) == 3


def test_the_default_layer_is_stated_and_a_wrong_one_refused(tiny_hubert, caplog):
    with caplog.at_level(logging.INFO, "samevoice"):
        assert np.array_equal(embedded(tiny_hubert), embedded(f"{tiny_hubert}:layer=1"))
    assert "layer 1 of 3" in caplog.text
    with pytest.raises(UserError, match="from 0 to 3"):
        load(f"{tiny_hubert}:layer=4")


@pytest.mark.parametrize("normalises", [True, False])
def test_an_x_vector_head_is_used_and_never_dropped_silently(normalises, tmp_path, caplog):
    mixed = LARGE | {"use_weighted_layer_sum": True}
    outputs = checkpoint(tmp_path, "WavLMForXVector", normalises, **mixed)
    expected = np.vstack([output.embeddings for output in outputs])
    assert embedded(tmp_path) == pytest.approx(expected, rel=1e-3, abs=1e-4)
    assert embedded(tmp_path, [tone(0.1, 0.5)]).shape == (1, 10)
    HubertFeatures(str(tmp_path))
    assert "x-vector head" in caplog.text
    with pytest.raises(UserError, match="less any x-vector head"):
        load_model(tmp_path)


def test_a_head_without_weights_and_a_text_model_are_refused(tiny_hubert, tmp_path):
    checkpoint(tmp_path, "WavLMModel")
    config = tmp_path / "config.json"
    config.write_text(config.read_text().replace("WavLMModel", "WavLMForXVector"))
    with pytest.raises(UserError, match=r"lacks \d+ weights"):
        load(tmp_path)
    transformers.BertConfig().save_pretrained(tmp_path / "bert")
    with pytest.raises(UserError, match="how bert takes speech"):
        load(tmp_path / "bert")


def test_one_form_of_the_weights_is_fetched_and_none_converted(tmp_path, monkeypatch):
    hub, cache = tmp_path / "hub", tmp_path / "cache"
    checkpoint(hub, "HubertModel")
    cache.mkdir()
    for unneeded in ("pytorch_model.bin", "tf_model.h5", "fairseq.ckpt", "model.onnx"):
        (hub / unneeded).touch()

    def download(name, allow_patterns):
        for file in hub.iterdir():
            if any(fnmatch(file.name, pattern) for pattern in allow_patterns):
                shutil.copy(file, cache)
        return cache

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    monkeypatch.delenv("DISABLE_SAFETENSORS_CONVERSION", raising=False)
    load("someone/hubert:layer=2")
    fetched = {file.name for file in cache.iterdir()}
    assert fetched == {"config.json", "preprocessor_config.json", "model.safetensors"}
    assert os.environ["DISABLE_SAFETENSORS_CONVERSION"] == "1"


STOCK = """
compute_features: !new:speechbrain.lobes.features.{features}
mean_var_norm: !new:speechbrain.processing.features.InputNormalization {norm}
embedding_model: !new:speechbrain.lobes.models.Xvector.Xvector
    {{in_channels: 20, tdnn_channels: [16, 16, 16, 16, 32], lin_neurons: 12}}
model: !new:torch.nn.ModuleList [[!ref <compute_features>, !ref <embedding_model>]]
modules:
    compute_features: !ref <compute_features>
    mean_var_norm: !ref <mean_var_norm>
    embedding_model: !ref <embedding_model>
pretrainer: !new:speechbrain.utils.parameter_transfer.Pretrainer
    loadables: {{{loaded}: !ref <{loaded}>, mean_var_norm: !ref <mean_var_norm>}}
"""


@pytest.mark.parametrize(
    ("features", "norm", "loaded"),
    [
        ("MFCC {deltas: False, context: False}", "{norm_type: sentence}", "embedding_model"),
        ("Fbank {n_mels: 20, n_fft: 512}", "{norm_type: global}", "embedding_model"),
        ("Fbank {n_mels: 20, requires_grad: True}", "{norm_type: sentence}", "model"),
        ("Fbank {n_mels: 20, sample_rate: 8000}", "{norm_type: sentence}", "model"),
    ],
)
def test_a_speechbrain_folder_of_any_features_gives_encode_batch(features, norm, loaded, tmp_path):
    from torchaudio.functional import resample

    text = STOCK.format(features=features, norm=norm, loaded=loaded)
    (tmp_path / "hyperparams.yaml").write_text(text)
    torch.manual_seed(0)
    parts = load_hyperpyyaml(text)
    for weight in parts["compute_features"].parameters():
        weight.data *= 0.9
    for _ in range(20):
        features = parts["compute_features"](0.1 * torch.randn(2, 8000))
        parts["embedding_model"](parts["mean_var_norm"](features))
    torch.save(parts[loaded].state_dict(), tmp_path / f"{loaded}.ckpt")
    parts["mean_var_norm"]._save(tmp_path / "mean_var_norm.ckpt")
    stock = EncoderClassifier.from_hparams(tmp_path, run_opts={"device": "cpu"})
    rate = 8000 if "8000" in text else 16000
    waves = [resample(torch.from_numpy(wave), 16000, rate) for wave in WAVES]
    expected = np.vstack([stock.encode_batch(wave)[0] for wave in waves])
    assert embedded(tmp_path) == pytest.approx(expected, abs=2e-3)
    assert load(tmp_path).encoder.threshold.value == 0.25


def test_verify_uses_a_back_end_of_its_own_model_only(run, corpus, tmp_path, capsys):
    pair = sorted((corpus / "speech").rglob("*.wav"))[:2]
    model = load(run, precision="fp32")
    vectors = model.embed(pair)
    centre = np.linspace(-0.5, 0.5, vectors.shape[1], dtype=np.float32)
    scorer = replace(Scorer.cosine(len(centre)), centre=centre)
    back_end = BackEnd(scorer, ("mean",), -0.75, "planted", model.encoder.fingerprint())
    back_end.write(tmp_path / "own.npz")
    samevoice("verify", run, *pair, "--json", back_end=tmp_path / "own.npz", precision="fp32")
    verdict = json.loads(capsys.readouterr().out)
    assert verdict["score"] == pytest.approx(back_end.score(*vectors), abs=1e-5)
    assert abs(verdict["score"] - cosines(*vectors)) > 1e-3
    assert (verdict["threshold"], verdict["threshold_source"]) == (-0.75, "planted")

    samevoice("export", run, back_end=tmp_path / "own.npz", out=tmp_path / "export")
    assert load(tmp_path / "export", precision="fp32").verify(*pair) == verdict
    other = function(tmp_path, f"return wave[:{len(centre)}]")
    assert "another model" in refusal("verify", other, *pair, back_end=tmp_path / "own.npz")


def test_a_model_says_whom_it_heard(run, tmp_path):
    speakers = read_parquet(run / "data" / "train.parquet")["spk_id"]
    assert load(run).heard == set(map(speaker_hash, speakers))
    assert not load(function(tmp_path, "return wave[:9]")).heard
