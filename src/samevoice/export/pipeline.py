"""`samevoice export`: a folder to share, for SpeechBrain, ONNX Runtime and samevoice itself."""

import json
import logging
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from samevoice.config.descriptions import dump
from samevoice.corpora.heard import heard_by
from samevoice.errors import UserError
from samevoice.experiment.setup import PACKED
from samevoice.export.licences import hub_licence
from samevoice.export.speechbrain_yaml import speechbrain_hparams
from samevoice.inference import onnx
from samevoice.inference.loading import load_model
from samevoice.inference.model import Model
from samevoice.inference.own_code import carrying_own_code, needs_of
from samevoice.inference.record import GRAPH, QUANTISED_GRAPH, write_seal
from samevoice.inference.speaker_model import BACK_END
from samevoice.inference.stock import HYPERPARAMS
from samevoice.io.outputs import workspace_for
from samevoice.io.storage import write_text
from samevoice.report.page import write_page
from samevoice.report.text import in_points
from samevoice.run.data import RunData
from samevoice.run.folder import RunFolder
from samevoice.run.held_out import HeldOut
from samevoice.runtime.hardware import choose_hardware
from samevoice.scoring import compare
from samevoice.scoring.back_end import BackEnd
from samevoice.scoring.projection import read_directions
from samevoice.training.choice import Validation

logger = logging.getLogger(__name__)


def export(
    name: str | Path,
    out: Path,
    with_onnx: bool = False,
    with_int8: bool = False,
    projection: Path | None = None,
    manifest: Path | None = None,
    licence: str = "other",
    back_end: Path | None = None,
) -> None:
    """Held-out clips come from `manifest`, or else from the run's validation speakers.

    `back_end` is a file that `audit` saved for this model. An export's own is carried on.
    """
    licence = hub_licence(licence)
    with workspace_for(out) as workspace:
        if out.exists() and (not out.is_dir() or any(out.iterdir())):
            raise UserError(f"{out} is not empty. Export to a new folder, or remove it first.")
        draft = workspace / "draft"
        shutil.rmtree(draft, ignore_errors=True)
        try:
            _write_export(
                name, draft, with_onnx, with_int8, projection, manifest, licence, back_end
            )
            draft.replace(out.resolve())
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    logger.info("Exported to %s. Read %s before sharing it.", out, out / "README.md")


def _write_export(
    name: str | Path,
    folder: Path,
    with_onnx: bool,
    with_int8: bool,
    projection: Path | None,
    manifest: Path | None,
    licence: str,
    back_end: Path | None,
) -> None:
    if with_onnx or with_int8:
        onnx.require_onnx()
    model, run_folder = load_model(name), RunFolder(Path(name).expanduser())
    about = _without_paths(model.about) | heard_by(name, model.about).as_about()
    model = replace(model, network=carrying_own_code(model.network), about=about)
    if run_folder.metrics.is_file():
        model.about["results"] = json.loads(run_folder.metrics.read_text("utf-8"))
    plain = model.options.model_copy(update={"trim_db": None, "embedding_speeds": [1.0]})
    needs_clips = projection or with_int8 or plain != model.options
    held_out = _find_held_out(run_folder, manifest) if needs_clips else None
    if projection is not None:
        model = _with_projection(model, projection)
    if back_end is None and (run_folder.root / BACK_END).is_file():
        back_end = run_folder.root / BACK_END
    adapted = None if back_end is None else _back_end_for(model, back_end, projection)
    validation = held_out.validate(model) if held_out and (projection or with_int8) else None
    if held_out and validation and projection:
        model = held_out.with_threshold(model, validation)
    if held_out and plain != model.options:
        # SpeechBrain neither trims nor averages over speeds, so it needs a threshold of its own.
        as_speechbrain = held_out.validate(replace(model, options=plain))
        model.about["plain_threshold"] = as_speechbrain.roc.eer_threshold

    if with_onnx or with_int8:
        model.about["graph_takes_a_batch"] = onnx.write_graph(model.encoder, folder / GRAPH)
    if with_int8:
        onnx.write_quantised(folder / GRAPH, folder / QUANTISED_GRAPH)
        if held_out and validation:
            quantised = held_out.validate(onnx.with_graph(model, folder / QUANTISED_GRAPH))
            model.about["int8"] = _int8_change(validation, quantised)
        else:
            logger.warning("int8's change in EER is not measured. Give clips as --manifest.")
    model.write(folder)
    if graphs := [path.name for path in sorted(folder.glob("*.onnx"))]:
        write_seal(folder, graphs, model.fingerprint())
    write_text(folder / HYPERPARAMS, speechbrain_hparams(model))
    if adapted:
        adapted.write(folder / BACK_END)
    _write_card(model, folder, licence, adapted)


def _without_paths(value: Any) -> Any:
    """A shared model should not tell where its author keeps files."""
    if isinstance(value, dict):
        return {key: _without_paths(part) for key, part in value.items()}
    return Path(value).name if isinstance(value, str) and value.startswith(("/", "~")) else value


def _find_held_out(run_folder: RunFolder, manifest: Path | None) -> HeldOut | None:
    hardware = choose_hardware(precision="fp32")
    if manifest is not None:
        return HeldOut.of_manifest(manifest, hardware)
    if not (run_folder.data.is_dir() and run_folder.model_record.is_file()):
        return None
    data = RunData.read(run_folder.root)
    places = (run_folder.root / PACKED, Path(data.record["packed_folder"]))
    packed = next((place for place in places if place.is_dir()), None)
    return None if packed is None else HeldOut.of_run(data, packed, hardware)


def _with_projection(model: Model, path: Path) -> Model:
    (directions, fitted_on), encoder = read_directions(path), model.encoder
    if not len(directions):
        raise UserError(f"{path} holds no directions: no language shift was significant.")
    if encoder.language_directions is not None:
        raise UserError("The model already has a projection. Export from the one without it.")
    if fitted_on != model.fingerprint():
        raise UserError(
            f"{path} is not known to be fitted on this model. Run `samevoice bilingual` with it "
            "as --model, or on its embeddings from `samevoice embed`."
        )
    encoder.language_directions = torch.from_numpy(directions)
    network = model.network | {"projected_out": len(directions)}
    about = model.about | {"projected": len(directions)}
    about.pop("plain_threshold", None)
    # Projection moves every score, so the old threshold no longer holds.
    return replace(model, network=network, threshold=None, about=about)


def _back_end_for(model: Model, path: Path, projection: Path | None) -> BackEnd:
    if projection is not None:
        raise UserError(
            f"--projection changes the embeddings that {path} was fitted on. Export with one of "
            "the two, or audit the projected model for a back end of its own."
        )
    back_end = BackEnd.read(path)
    back_end.require_model(model.fingerprint(), model.encoder.embedding_size(), path)
    if back_end.model is None:
        raise UserError(
            f"{path} is not known to be fitted on this model. Run `samevoice audit` with the "
            "model, or on its embeddings from `samevoice embed`."
        )
    return back_end


def _int8_change(full: Validation, quantised: Validation) -> dict[str, Any]:
    change = compare(quantised.scores, full.scores, full.is_target, full.speakers)
    shown = in_points(change["eer_difference"], change["interval"], decimals=2)
    logger.info("int8 changes EER from %.2f%% by %s.", 100 * full.roc.eer, shown)
    return change | {"eer": full.roc.eer, "int8_eer": quantised.roc.eer, "trials": len(full.scores)}


def _write_card(model: Model, folder: Path, licence: str, back_end: BackEnd | None) -> None:
    packages, modules = needs_of(model.network)
    if "models.hubert" in dump(model.network):
        packages = sorted({*packages, "transformers"})
    write_page(
        folder / "README.md",
        "export/templates/model_card.md",
        about=model.about,
        license=licence,
        parameters=model.parameter_count,
        size=model.encoder.embedding_size(),
        threshold=model.about.get("plain_threshold", model.threshold),
        options=model.options,
        back_end=back_end,
        packages=packages,
        modules=modules,
        graphs=[f"`{path.name}`" for path in sorted(folder.glob("*.onnx"))],
        settings=dump(model.about["settings"]) if "settings" in model.about else "",
    )
