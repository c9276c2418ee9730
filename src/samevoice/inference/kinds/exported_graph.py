"""An ONNX file in an exported folder, whose record gives the threshold and the options."""

from samevoice.inference.encoder import Encoder
from samevoice.inference.loading import Request, load_model


def recognises(request: Request) -> bool:
    return request.path.suffix == ".onnx" and request.path.is_file()


def load(request: Request) -> Encoder:
    from samevoice.inference.onnx import with_graph

    return request.torch_encoder(with_graph(load_model(request.path.parent), request.path))
