"""A run's output folder, which keeps its model in `model/`, or an exported folder."""

from typing import TYPE_CHECKING

from samevoice.inference.encoder import Encoder
from samevoice.inference.graph_encoder import GraphOrNetwork, brief_session, graph_encoder
from samevoice.inference.loading import RECORD, Request
from samevoice.inference.record import GRAPH, Seal, stored_threshold
from samevoice.io.storage import read_record

if TYPE_CHECKING:
    from samevoice.inference.model import Model


def recognises(request: Request) -> bool:
    return (request.path / RECORD).is_file() or (request.path / "model" / RECORD).is_file()


def read_model(request: Request) -> "Model":
    from samevoice.inference.model import Model

    is_export = (request.path / RECORD).is_file()
    return Model.read(request.path if is_export else request.path / "model")


def load(request: Request) -> Encoder:
    return _with_graph(request) or _network(request)


def _network(request: Request) -> Encoder:
    return request.torch_encoder(read_model(request))


def _with_graph(request: Request) -> Encoder | None:
    """Only where the export's graph gives what the network would, and spares importing torch."""
    folder, graph = request.path, request.path / GRAPH
    suits_a_graph = request.device in ("auto", "cpu") and request.precision in ("auto", "fp32")
    if not (suits_a_graph and graph.is_file() and (folder / RECORD).is_file()):
        return None
    record = read_record(folder / RECORD)
    seal = Seal.of(record, folder)
    if not (seal and seal.has_settings_of(record) and seal.has_weights_of(folder)):
        return None
    if record["options"]["embedding_speeds"] != [1]:
        return None
    seal.require_graph(graph)

    def fingerprint() -> str:
        return seal.weights

    return GraphOrNetwork(
        lambda: graph_encoder(graph, brief_session(graph), record, fingerprint),
        lambda: _network(request),
        fingerprint,
        stored_threshold(record.get("threshold"), record.get("about", {})),
    )
