"""An ONNX file in an exported folder, whose record gives the threshold and the options."""

import functools

from samevoice.inference.encoder import Encoder
from samevoice.inference.graph import open_session
from samevoice.inference.graph_encoder import graph_encoder
from samevoice.inference.loading import RECORD, Request, load_model
from samevoice.inference.record import Seal
from samevoice.io.storage import read_record


def recognises(request: Request) -> bool:
    path = request.path
    return path.suffix.lower() == ".onnx" and path.is_file() and (path.parent / RECORD).is_file()


def load(request: Request) -> Encoder:
    path, folder = request.path, request.path.parent
    request.warn_of_unused_hardware("ONNX Runtime runs it on the CPU, as it was saved")
    record = read_record(folder / RECORD)
    seal = Seal.of(record, folder)
    if seal:
        seal.require_graph(path)
    if not (seal and seal.has_settings_of(record)):
        from samevoice.config.settings import EmbeddingSettings, validated

        given = record.get("options", {})
        options = validated(EmbeddingSettings, given, lambda _: str(folder / RECORD))
        record["options"] = options.model_dump()

    @functools.cache
    def fingerprint() -> str:
        return seal.weights if seal else load_model(folder).fingerprint()

    return graph_encoder(path, open_session(path), record, fingerprint)
