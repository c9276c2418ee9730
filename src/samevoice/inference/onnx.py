"""ONNX graphs from waveform to embedding, for a batch of clips of any one length."""

import importlib.util
import logging
import warnings
from dataclasses import replace
from pathlib import Path
from typing import cast

import torch
from torch import Tensor, nn

from samevoice.errors import UserError
from samevoice.inference.graph import open_session
from samevoice.inference.graph_encoder import INPUT, OUTPUT
from samevoice.inference.model import Model
from samevoice.io.audio import SAMPLE_RATE, SHORTEST_SECONDS
from samevoice.io.storage import atomic
from samevoice.models.encoder import SpeakerEncoder

CHECKED_CLIPS_AND_SECONDS = ((1, 3.3), (3, 0.7))
LEAST_COSINE = 0.9999


def require_onnx() -> None:
    if not all(map(importlib.util.find_spec, ("onnx", "onnxscript"))):
        raise UserError("Export to ONNX needs pip install '.[onnx]' in samevoice's folder.")


class OnnxEncoder(nn.Module):
    """A graph in the place of the network, so that an export can validate the two alike."""

    exact_under_padding = False

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.session = open_session(path, torch.get_num_threads())

    def forward(self, waves: Tensor, lengths: None = None) -> Tensor:
        # One at a time, since int8 scales its activations by all that is in the batch.
        outputs = (self.session.run(None, {INPUT: wave[None].cpu().numpy()}) for wave in waves)
        return torch.cat([torch.from_numpy(embedding) for (embedding,) in outputs])


def with_graph(model: Model, path: Path) -> Model:
    """The model, with its encoder's work done by a graph that was exported from it."""
    return replace(model, encoder=cast(SpeakerEncoder, OnnxEncoder(path)))


def write_graph(encoder: SpeakerEncoder, path: Path) -> None:
    """Export, and check the graph against the encoder at shapes that it was not traced at."""
    encoder = encoder.cpu().eval()
    samples = torch.export.Dim("samples", min=int(SHORTEST_SECONDS * SAMPLE_RATE))
    batch = torch.export.Dim("batch", min=1)
    cannot = "This network cannot be exported to ONNX for any batch and length"
    with atomic(path) as partial, warnings.catch_warnings(action="ignore"), torch.no_grad():
        logging.getLogger("torch.onnx").setLevel(logging.ERROR)
        try:
            program = torch.onnx.export(
                encoder,
                (torch.randn(2, 2 * SAMPLE_RATE),),
                input_names=[INPUT],
                output_names=[OUTPUT],
                dynamic_shapes=({0: batch, 1: samples},),
                verbose=False,
            )
        except torch.onnx.OnnxExporterError as error:
            raise UserError(f"{cannot}: {str(error.__cause__).splitlines()[0]}") from error
        assert program is not None
        # Each node would otherwise carry a stack trace, with the paths of the exporting machine.
        for node in program.model.graph.all_nodes():
            node.metadata_props.clear()
        program.save(partial, external_data=False)
        session = open_session(partial, torch.get_num_threads())
        for clips, seconds in CHECKED_CLIPS_AND_SECONDS:
            waves = 0.1 * torch.randn(clips, int(seconds * SAMPLE_RATE))
            made = torch.from_numpy(session.run(None, {INPUT: waves.numpy()})[0])
            if not torch.cosine_similarity(made, encoder(waves)).min() > LEAST_COSINE:
                raise UserError(f"{cannot}: it differs on {clips} clips of {seconds} s.")


def write_quantised(graph: Path, path: Path) -> None:
    """8-bit weights, with activations scaled as each clip goes through."""
    import onnx
    from onnxruntime.quantization import quantize_dynamic

    model = onnx.load(graph)
    del model.graph.value_info[:]
    # Spectra span 80 dB, which 8 bits cannot hold, so all that leads up to the logarithm stays.
    kinds = [node.op_type for node in model.graph.node]
    features = model.graph.node[: kinds.index("Log") if "Log" in kinds else 0]
    with atomic(path) as partial:
        logging.disable(logging.WARNING)
        try:
            quantize_dynamic(
                model,
                partial,
                op_types_to_quantize=["MatMul"],
                nodes_to_exclude=[node.name for node in features],
                per_channel=True,
                reduce_range=True,  # Processors without VNNI saturate on full 8-bit weights.
            )
        finally:
            logging.disable(logging.NOTSET)
