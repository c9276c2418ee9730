import json
import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoModel
from transformers.models.hubert.modeling_hubert import _compute_mask_indices

from samevoice.models.encoder import SpeakerEncoder
from samevoice.models.hubert import HubertFeatures, TimeMean, _random_spans
from tests.helpers import TINY_HUBERT, read_json, refusal

LARGE_STYLE = {"do_stable_layer_norm": True, "feat_extract_norm": "layer", "conv_bias": True}
SHAPES = [
    {"model_type": kind, **style}
    for kind in ("hubert", "wav2vec2", "wavlm")
    for style in ({}, LARGE_STYLE)
]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def standardised(wave):
    return (wave - wave.mean()) / wave.std(correction=0)


def padded_batch():
    lengths = torch.tensor([1600, 9000, 16000])
    waves = (0.1 + torch.randn(3, 16000)).cumsum(1).sin()
    return waves * (torch.arange(16000) < lengths[:, None]), lengths


def assert_batch_matches_stock_clip_by_clip(features, stock, tolerance):
    waves, lengths = padded_batch()
    with torch.no_grad():
        states, frames = features.eval()(waves, lengths)
        for wave, length, ours, count in zip(waves, lengths, states, frames, strict=True):
            clip = wave[None, :length]
            scaled = (clip - clip.mean()) / (clip.var(correction=0) + 1e-7).sqrt()
            expected = stock.eval()(scaled).last_hidden_state[0]
            assert torch.allclose(ours[:count], expected, atol=tolerance)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_padded_batch_gives_what_transformers_gives_for_each_clip(shape):
    features = HubertFeatures(config=TINY_HUBERT | shape)
    assert_batch_matches_stock_clip_by_clip(features, features.model, 1e-4)


def test_the_same_on_real_weights_whose_missing_mask_vector_is_not_used():
    try:
        stock = AutoModel.from_pretrained("facebook/wav2vec2-base-960h")
    except OSError:
        pytest.skip("facebook/wav2vec2-base-960h cannot be fetched")
    features = HubertFeatures("facebook/wav2vec2-base-960h")
    assert not hasattr(features.model, "masked_spec_embed")
    assert features(torch.randn(1, 8000))[0].isfinite().all()
    assert_batch_matches_stock_clip_by_clip(features, stock, 2e-3)


def test_gradients_are_those_of_transformers():
    features = HubertFeatures(config=TINY_HUBERT).eval()
    wave = standardised(torch.randn(1, 6000))
    weights = list(features.model.feature_extractor.parameters())
    ours = torch.autograd.grad(features(wave)[0][..., 0].sum(), weights)
    stock = torch.autograd.grad(features.model(wave).last_hidden_state[..., 0].sum(), weights)
    for one, other in zip(ours, stock, strict=True):
        assert (one - other).norm() < 1e-3 * other.norm()


def test_the_embedding_is_the_unit_time_mean_of_the_last_layers():
    features = HubertFeatures(config=TINY_HUBERT, embedding_layers=2).eval()
    wave = torch.randn(1, 6000)
    states = features.model(standardised(wave), output_hidden_states=True).hidden_states
    expected = torch.nn.functional.normalize(torch.stack(states[-2:]).mean(dim=(0, 2)))
    assert torch.allclose(SpeakerEncoder(features, TimeMean()).eval()(wave), expected, atol=1e-5)


def test_layer_drop_keeps_the_stack_whole_and_spares_the_dropped_layers():
    features = HubertFeatures(config=TINY_HUBERT | {"layerdrop": 0.5}, weighted_layers=True)
    counts = set()
    for _ in range(12):
        features.zero_grad()
        idle = features.drop_layers()
        features(torch.randn(1, 1600))[0].square().sum().backward()
        layers = list(features.model.encoder.layers.parameters())
        assert {id(weight) for weight in layers if weight.grad is None} == set(map(id, idle))
        assert features.layer_weights.grad.shape == (4,)
        counts.add(len(idle))
    assert len(counts) > 2


def test_a_frozen_front_end_has_no_dropout_in_training():
    features = HubertFeatures(config=TINY_HUBERT | {"layerdrop": 0.9}, freeze=True).train()
    wave = torch.randn(1, 8000)
    assert features.drop_layers() == []
    assert torch.equal(features(wave)[0], features(wave)[0])


@pytest.mark.parametrize(("frames", "share"), [(25, 0.05), (250, 0.05), (400, 0.3)])
def test_masks_cover_as_much_as_those_of_transformers(frames, share):
    np.random.seed(0)
    masks = [_compute_mask_indices((1, frames), share, 10, min_masks=2) for _ in range(300)]
    stock = np.mean([mask.sum() for mask in masks])
    lengths = torch.tensor([frames])
    ours = torch.cat([_random_spans(lengths, frames + 30, share, 10, 2) for _ in range(300)])
    assert not ours[:, frames:].any()
    assert ours.sum().item() / 300 == pytest.approx(stock, rel=0.05)


def test_missing_weights_are_refused(tiny_hubert, tmp_path):
    weights = load_file(tiny_hubert / "model.safetensors")
    kept = {name: weight for name, weight in weights.items() if "layers.1." not in name}
    save_file(kept, tmp_path / "model.safetensors")
    (tmp_path / "config.json").write_text((tiny_hubert / "config.json").read_text())
    with pytest.raises(ValueError, match="lacks"):
        HubertFeatures(str(tmp_path))


def test_a_checkpoint_out_of_reach_is_explained(tmp_path):
    options = {"pretrained_model": tmp_path / "absent", "output_folder": tmp_path / "out"}
    message = refusal("train", "mhubert147", **options)
    assert "could not be fetched" in message
    assert "--pretrained_model" in message


def test_a_config_that_asks_for_eager_attention_lets_no_padding_in():
    features = HubertFeatures(config=TINY_HUBERT | {"attn_implementation": "eager"})
    assert_batch_matches_stock_clip_by_clip(features, features.model, 1e-4)


def test_a_checkpoint_that_asks_for_recomputing_is_not_obeyed(tiny_hubert, tmp_path):
    folder = shutil.copytree(tiny_hubert, tmp_path / "model")
    config = read_json(folder / "config.json") | {"gradient_checkpointing": True}
    (folder / "config.json").write_text(json.dumps(config))
    features = HubertFeatures(str(folder))
    calls = []
    features.model.encoder.layers[0].attention.register_forward_pre_hook(lambda *_: calls.append(1))
    features(torch.randn(1, 8000))[0].sum().backward()
    assert len(calls) == 1
