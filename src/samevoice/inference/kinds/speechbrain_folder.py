"""A pretrained SpeechBrain folder."""

from typing import TYPE_CHECKING

from samevoice.errors import UserError
from samevoice.inference.encoder import Encoder
from samevoice.inference.loading import HYPERPARAMS, Request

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
    return request.torch_encoder(read_model(request))
