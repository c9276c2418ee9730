"""A run's output folder, which keeps its model in `model/`, or an exported folder."""

from typing import TYPE_CHECKING

from samevoice.inference.encoder import Encoder
from samevoice.inference.loading import RECORD, Request

if TYPE_CHECKING:
    from samevoice.inference.model import Model


def recognises(request: Request) -> bool:
    return (request.path / RECORD).is_file() or (request.path / "model" / RECORD).is_file()


def read_model(request: Request) -> "Model":
    from samevoice.inference.model import Model

    is_export = (request.path / RECORD).is_file()
    return Model.read(request.path if is_export else request.path / "model")


def load(request: Request) -> Encoder:
    return request.torch_encoder(read_model(request))
