"""A pretrained SpeechBrain folder."""

from typing import TYPE_CHECKING

from samevoice.errors import UserError
from samevoice.inference.clip_by_clip import ClipByClip, repeating_if_short
from samevoice.inference.encoder import Encoder
from samevoice.inference.loading import HYPERPARAMS, Request
from samevoice.io.audio import Signal

if TYPE_CHECKING:
    from samevoice.inference.model import Model


def recognises(request: Request) -> bool:
    return (request.path / HYPERPARAMS).is_file()


def read_model(request: Request) -> "Model":
    if (request.path / "log.txt").is_file() and not any(request.path.glob("*.ckpt")):
        raise UserError(f"The run in {request.path} has no model yet. Finish its train stage.")
    from samevoice.inference.stock import read_stock_model

    return read_stock_model(request.path, request.name)


def load(request: Request) -> Encoder:
    import torch

    from samevoice.models.features import MelFeatures

    model = read_model(request)
    if isinstance(model.encoder.compute_features, MelFeatures):
        return request.torch_encoder(model)
    # Other features may depend on the level, and on padding.
    hardware, threshold = request.hardware_as_published(), request.torch_encoder(model).threshold
    network = model.encoder.to(hardware.device).eval()

    def embed(wave: Signal) -> torch.Tensor:
        with torch.no_grad(), hardware.autocast(cache_weights=False):
            return network(hardware.put(wave[None]))

    function, longest = repeating_if_short(embed, request.name), model.options.max_clip_seconds
    return ClipByClip(
        request.name, function, model.fingerprint, longest, threshold=threshold, keeps_level=True
    )
