"""A transformers folder: its x-vector head's embedding, or else the time mean of one layer."""

import functools
import logging
from pathlib import Path
from typing import Any

from samevoice.errors import UserError
from samevoice.inference.clip_by_clip import ClipByClip, repeating_if_short
from samevoice.inference.encoder import Encoder
from samevoice.inference.loading import Request
from samevoice.io.audio import SAMPLE_RATE, Signal
from samevoice.io.storage import fingerprint

logger = logging.getLogger(__name__)

OPTIONS = ("layer",)
# Attention's memory grows with the square of this.
LONGEST_SECONDS = 60


def recognises(request: Request) -> bool:
    config = request.path / "config.json"
    is_only_a_graph = any(request.path.glob("*.onnx")) and not any(
        file.suffix in (".safetensors", ".bin") for file in request.path.iterdir()
    )
    return config.is_file() and not is_only_a_graph and b'"model_type"' in config.read_bytes()


def load(request: Request) -> Encoder:
    from transformers import AutoConfig

    from samevoice.models.hubert import has_x_vector_head, is_plain

    try:
        config = AutoConfig.from_pretrained(request.path, trust_remote_code=False)
        if config.is_encoder_decoder or not hasattr(config, "num_hidden_layers"):
            raise ValueError(f"{config.model_type} is not an encoder of speech")
        uses_head = has_x_vector_head(config) and "layer" not in request.options
        layer = None if uses_head else _layer(request, config.num_hidden_layers)
        preprocessor = _preprocessor(request.path, config)
        if layer is not None and is_plain(config) and preprocessor.do_normalize:
            return _in_batches(request, layer)
        return _clip_by_clip(request, layer, preprocessor)
    except (OSError, ValueError) as error:
        raise UserError(
            f"{request.name} cannot be used: {str(error).splitlines()[0].rstrip('.')}. A model "
            "that needs code of its own can be given as file.py:function."
        ) from error


def _layer(request: Request, depth: int) -> int:
    """As `hidden_states` counts them. The lower layers keep the most of the speaker."""
    layer = request.options.get("layer", str(max(1, depth // 4)))
    if not layer.isdecimal() or int(layer) > depth:
        raise UserError(f"{request.name}: layer must be a whole number from 0 to {depth}.")
    if "layer" not in request.options:
        message = (
            "%s has no x-vector head, so layer %s of %d is averaged. %s:layer=N takes another."
        )
        logger.info(message, request.name, layer, depth, request.name)
    return int(layer)


def _preprocessor(folder: Path, config: Any) -> Any:
    from transformers import AutoFeatureExtractor, Wav2Vec2FeatureExtractor

    if any(folder.glob("*processor_config.json")):
        preprocessor = AutoFeatureExtractor.from_pretrained(folder, trust_remote_code=False)
    elif hasattr(config, "conv_stride"):
        preprocessor = Wav2Vec2FeatureExtractor()
    else:
        raise ValueError(f"no preprocessor_config.json says how {config.model_type} takes speech")
    if getattr(preprocessor, "sampling_rate", None) != SAMPLE_RATE:
        raise ValueError("its preprocessor does not take speech at 16 kHz")
    return preprocessor


def _in_batches(request: Request, layer: int) -> Encoder:
    from samevoice.config.settings import EmbeddingSettings
    from samevoice.inference.model import Model
    from samevoice.models.encoder import SpeakerEncoder
    from samevoice.models.hubert import HubertFeatures, TimeMean

    features = HubertFeatures(str(request.path), layer=layer)
    options = EmbeddingSettings(max_clip_seconds=LONGEST_SECONDS)
    return request.torch_encoder(Model(SpeakerEncoder(features, TimeMean()), {}, options))


def _clip_by_clip(request: Request, layer: int | None, preprocessor: Any) -> Encoder:
    """The library's own forward pass, whose result would depend on padding."""
    import torch

    from samevoice.io.weights import weights_fingerprint
    from samevoice.models.hubert import read_checkpoint

    network = read_checkpoint(str(request.path), with_head=layer is None)
    hardware = request.hardware_as_published()
    network.to(hardware.device)

    def embed(wave: Signal) -> torch.Tensor:
        given = preprocessor(wave, sampling_rate=SAMPLE_RATE, return_tensors="pt")
        with torch.no_grad(), hardware.autocast(cache_weights=False):
            output = network(**given.to(hardware.device), output_hidden_states=True)
        return output.embeddings if layer is None else output.hidden_states[layer].float().mean(1)

    @functools.cache
    def identity() -> str:
        normalises = getattr(preprocessor, "do_normalize", None)
        return fingerprint(weights_fingerprint(network), layer, normalises)

    function = repeating_if_short(embed, request.name)
    return ClipByClip(request.name, function, identity, LONGEST_SECONDS, keeps_level=True)
