"""`samevoice export`: a folder to share, for SpeechBrain, ONNX Runtime and samevoice itself."""

import json
import logging
import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from samevoice.descriptions import dump
from samevoice.embeddings import Vectors
from samevoice.errors import UserError
from samevoice.hardware import choose_hardware
from samevoice.inference import onnx
from samevoice.inference.embedder import Embedder
from samevoice.inference.loading import load_model
from samevoice.inference.model import RECORD, Model
from samevoice.inference.pretrained import speechbrain_hparams
from samevoice.manifest import read_manifest
from samevoice.packing import PackedAudio
from samevoice.report.page import write_page
from samevoice.report.text import with_interval
from samevoice.scoring import Roc, Speakers, compare
from samevoice.scoring.cosine import cosine_scores
from samevoice.scoring.projection import read_directions
from samevoice.storage import write_text
from samevoice.trials import Scores, Trials, draw_trials
from samevoice.workflows.run_data import RunData

logger = logging.getLogger(__name__)

GRAPH, QUANTISED_GRAPH = "model.onnx", "model.int8.onnx"


def export(
    name: str | Path,
    out: Path,
    with_onnx: bool = False,
    with_int8: bool = False,
    projection: Path | None = None,
    manifest: Path | None = None,
    licence: str = "other",
) -> None:
    """Held-out clips come from `manifest`, or else from the run's validation speakers."""
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise UserError(f"{out} is not empty. Export to a new folder, or remove that one first.")
    if with_onnx or with_int8:
        onnx.require_onnx()
    model, run_folder = load_model(name), Path(name).expanduser()
    model = replace(model, about=_without_paths(model.about))
    if (run_folder / "metrics.json").is_file():
        model.about["results"] = json.loads((run_folder / "metrics.json").read_text("utf-8"))
    held_out = _HeldOut.find(run_folder, manifest) if projection or with_int8 else None
    if projection is not None:
        model = _with_projection(model, projection, held_out)

    partial = out.resolve().with_name(f".partial-{out.resolve().name}")
    shutil.rmtree(partial, ignore_errors=True)
    try:
        if with_onnx or with_int8:
            onnx.write_graph(model.encoder, partial / GRAPH)
        if with_int8:
            onnx.write_quantised(partial / GRAPH, partial / QUANTISED_GRAPH)
            _measure_int8(model, partial / QUANTISED_GRAPH, held_out)
        model.write(partial)
        write_text(partial / "hyperparams.yaml", speechbrain_hparams(model))
        _write_card(model, partial, licence)
        partial.replace(out)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
    logger.info("Exported to %s. Read %s before sharing it.", out, out / "README.md")


def _without_paths(value: Any) -> Any:
    """A shared model should not tell where its author keeps files."""
    if isinstance(value, dict):
        return {key: _without_paths(part) for key, part in value.items()}
    return Path(value).name if isinstance(value, str) and value.startswith(("/", "~")) else value


@dataclass(frozen=True)
class _HeldOut:
    trials: Trials
    speakers: Speakers
    embed: Callable[[Embedder], Vectors]

    @classmethod
    def find(cls, run_folder: Path, manifest: Path | None) -> "_HeldOut | None":
        if manifest is not None:
            clips = read_manifest(manifest)

            def embed(embedder: Embedder) -> Vectors:
                return embedder.embed_files(clips).vectors

        elif (run_folder / "data").is_dir() and (run_folder / "model" / RECORD).is_file():
            data = RunData.read(run_folder)
            clips, packed = data.table("valid"), run_folder / "packed"
            packed = packed if packed.is_dir() else Path(data.record["packed_folder"])
            if clips.is_empty() or not packed.is_dir():
                return None

            def embed(embedder: Embedder) -> Vectors:
                return embedder.embed_packed(PackedAudio(clips, packed / "speech"), "Validation")

        else:
            return None
        trials = draw_trials(clips, seed=0)
        return cls(trials, Speakers.of(trials, clips["spk_id"]), embed)

    def scores(self, model: Model) -> Scores:
        return cosine_scores(
            self.embed(Embedder(model, choose_hardware(precision="fp32"))), self.trials
        )


def _with_projection(model: Model, path: Path, held_out: _HeldOut | None) -> Model:
    directions, encoder = read_directions(path), model.encoder
    if not len(directions):
        raise UserError(f"{path} holds no directions: no language shift was significant.")
    if encoder.language_directions is not None or directions.shape[1] != encoder.embedding_size():
        raise UserError(f"{path} was not fitted on this model. Run `samevoice bilingual` with it.")
    encoder.language_directions = torch.from_numpy(directions)
    network = model.network | {"projected_out": len(directions)}
    # Projection moves every score, so the old threshold no longer holds.
    model = replace(
        model, network=network, threshold=None, about=model.about | {"projected": len(directions)}
    )
    if held_out is None:
        return model
    model.about["threshold_source"] = (
        f"equal error rates on {held_out.speakers.count} held-out speakers"
    )
    return replace(
        model, threshold=Roc.of(held_out.scores(model), held_out.trials.is_target).eer_threshold
    )


def _measure_int8(model: Model, graph: Path, held_out: _HeldOut | None) -> None:
    if held_out is None:
        logger.warning("int8's change in EER is not measured. Give held-out clips as --manifest.")
        return
    is_target = held_out.trials.is_target
    full, quantised = held_out.scores(model), held_out.scores(onnx.with_graph(model, graph))
    change = compare(quantised, full, is_target, held_out.speakers)
    eers = {"eer": Roc.of(full, is_target).eer, "int8_eer": Roc.of(quantised, is_target).eer}
    model.about["int8"] = change | eers | {"trials": len(is_target)}
    shown = with_interval(change["eer_difference"], change["interval"], "+.2%")
    logger.info("int8 changes EER from %.2f%% by %s.", 100 * eers["eer"], shown)


def _write_card(model: Model, folder: Path, licence: str) -> None:
    write_page(
        folder / "README.md",
        "model_card.md",
        about=model.about,
        license=licence,
        parameters=model.parameter_count,
        size=model.encoder.embedding_size(),
        threshold=model.threshold,
        options=model.options,
        needs_transformers="models.hubert" in dump(model.network),
        graphs=[f"`{path.name}`" for path in sorted(folder.glob("*.onnx"))],
        settings=dump(model.about["settings"]) if "settings" in model.about else "",
    )
