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

logger = logging.getLogger(__name__)

CANNOT = "This network cannot be exported to ONNX for any length"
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


def write_graph(encoder: SpeakerEncoder, path: Path) -> bool:
    """Export, check at other shapes than the traced one, and say whether it takes a batch."""
    encoder = encoder.cpu().eval()
    with atomic(path) as partial, warnings.catch_warnings(action="ignore"), torch.no_grad():
        logging.getLogger("torch.onnx").setLevel(logging.ERROR)
        try:
            _write_checked(encoder, partial, batched=True)
            return True
        except UserError:
            # Code that calls `len` on a batch, or loops over it, fixes its size.
            _write_checked(encoder, partial, batched=False)
            logger.warning("This network's code allows only a graph for one clip at a time.")
            return False


def _write_checked(encoder: SpeakerEncoder, path: Path, batched: bool) -> None:
    program = _traced(encoder, batched)
    for node in program.model.graph.all_nodes():
        # Each node would otherwise carry a stack trace, with the paths of the exporting machine.
        node.metadata_props.clear()
        for value in node.outputs:
            # torch gives the result of an `nn.Embedding`, as in WavLM, the name of our output.
            if value.name == OUTPUT and not value.is_graph_output():
                value.name = f"inner_{OUTPUT}"
    program.save(path, external_data=False)
    session = open_session(path, torch.get_num_threads())
    for clips, seconds in CHECKED_CLIPS_AND_SECONDS:
        waves = 0.1 * torch.randn(clips if batched else 1, int(seconds * SAMPLE_RATE))
        try:
            made = torch.from_numpy(session.run(None, {INPUT: waves.numpy()})[0])
        except Exception as error:  # ONNX Runtime's errors share no narrower class.
            raise UserError(f"{CANNOT}: {error}") from error
        if not torch.cosine_similarity(made, encoder(waves)).min() > LEAST_COSINE:
            raise UserError(f"{CANNOT}: the graph's embedding differs at {seconds} s.")


def _traced(encoder: SpeakerEncoder, batched: bool) -> torch.onnx.ONNXProgram:
    sizes = {1: torch.export.Dim("samples", min=int(SHORTEST_SECONDS * SAMPLE_RATE))}
    if batched:
        sizes[0] = torch.export.Dim("batch", min=1)
    try:
        program = torch.onnx.export(
            encoder,
            (torch.randn(2 if batched else 1, 2 * SAMPLE_RATE),),
            input_names=[INPUT],
            output_names=[OUTPUT],
            dynamic_shapes=(sizes,),
            verbose=False,
        )
    except torch.onnx.OnnxExporterError as error:
        raise UserError(f"{CANNOT}: {str(error.__cause__).splitlines()[0]}") from error
    assert program is not None
    return program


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
