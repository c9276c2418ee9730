"""The embed stage of a run: the test clips, and those that its back ends draw on."""

import logging
from dataclasses import replace
from pathlib import Path

import polars as pl

from samevoice import ranks
from samevoice.draws import first_of_each_speaker, shuffled
from samevoice.embeddings import Embeddings, read_embeddings, write_embeddings
from samevoice.errors import UserError
from samevoice.hardware import Hardware
from samevoice.inference.embedder import Embedder
from samevoice.inference.model import RECORD, Model
from samevoice.packing import content_fingerprint
from samevoice.storage import fingerprint, read_record, write_record
from samevoice.workflows.experiment import Experiment
from samevoice.workflows.run_data import RunData

logger = logging.getLogger(__name__)


def embed_run(experiment: Experiment, data: RunData, hardware: Hardware) -> None:
    folder = experiment.folder
    stale = ranks.on_first(lambda: _stale(folder, _clip_sets(experiment, data)))
    model = Model.read(folder / "model")
    for name, clips in stale.items():
        logger.info("Embedding %s %s clips.", f"{len(clips):,}", name)
        embeddings = Embedder(model, hardware).embed_packed(clips, experiment.packed_folder, name)
        if ranks.rank() == 0:
            path = embeddings_path(folder, name)
            for outdated in (path.with_suffix(".json"), folder / "metrics.json"):
                outdated.unlink(missing_ok=True)
            write_embeddings(path, replace(embeddings, model=model.fingerprint()))
            write_record(path.with_suffix(".json"), _stamp(folder, clips))


def read_run_embeddings(experiment: Experiment, data: RunData) -> dict[str, Embeddings]:
    """`test`, and `valid` and `cohort` where the back ends need them."""
    sets = _clip_sets(experiment, data)
    if stale := " and ".join(_stale(experiment.folder, sets)):
        raise UserError(f"The {stale} clips are not embedded. Start from --stage embed.")
    return {name: read_embeddings(embeddings_path(experiment.folder, name)) for name in sets}


def embeddings_path(run_folder: Path, name: str) -> Path:
    return run_folder / "embeddings" / f"{name}.npz"


def _clip_sets(experiment: Experiment, data: RunData) -> dict[str, pl.DataFrame]:
    settings, sets = experiment.settings, {"test": data.table("test")}
    if "calibration" in settings.back_ends and data.record["counts"]["valid"]["clips"]:
        sets["valid"] = data.table("valid")
    if {"mean", "asnorm"} & set(settings.back_ends):
        mixed = shuffled(data.table("train"), "ID", settings.split_seed)
        sets["cohort"] = first_of_each_speaker(mixed, settings.cohort_clips_per_speaker).sort("ID")
    return sets


def _stale(folder: Path, sets: dict[str, pl.DataFrame]) -> dict[str, pl.DataFrame]:
    """The sets whose embeddings are missing or belong to other clips or another model."""
    if not (folder / "model" / RECORD).exists():
        raise UserError(f"{folder} has no trained model. Start from --stage train.")
    stale = {}
    for name, clips in sets.items():
        path = embeddings_path(folder, name)
        stamp = path.with_suffix(".json")
        if not (path.exists() and stamp.exists()) or read_record(stamp) != _stamp(folder, clips):
            stale[name] = clips
    return stale


def _stamp(folder: Path, clips: pl.DataFrame) -> dict[str, str]:
    model = fingerprint(read_record(folder / "model" / RECORD))
    return {"model": model, "clips": content_fingerprint(clips, "spk_id", "language")}
