"""The embed stage of a run: the test clips, and those that its back ends draw on."""

import logging
from dataclasses import replace
from pathlib import Path

import polars as pl

from samevoice.embeddings import Embeddings, read_embeddings, write_embeddings
from samevoice.errors import Damaged, UserError
from samevoice.experiment.setup import Experiment
from samevoice.inference.embedder import Embedder
from samevoice.inference.model import RECORD, Model
from samevoice.io.packing import content_fingerprint
from samevoice.io.storage import fingerprint, read_record, write_record
from samevoice.run.data import RunData
from samevoice.runtime import ranks
from samevoice.runtime.draws import first_of_each_speaker, shuffled
from samevoice.runtime.hardware import Hardware
from samevoice.scoring.step import steps_named

logger = logging.getLogger(__name__)


def embed_run(experiment: Experiment, data: RunData, hardware: Hardware) -> None:
    folder = experiment.folder
    stale = ranks.on_first(lambda: _stale(folder, _clip_sets(experiment, data)))
    model = Model.read(folder / "model")
    weights = model.fingerprint() if stale else None
    for name, clips in stale.items():
        logger.info("Embedding %s %s clips.", f"{len(clips):,}", name)
        embeddings = Embedder(model, hardware).embed_packed(clips, experiment.packed_folder, name)
        if ranks.rank() == 0:
            path = embeddings_path(folder, name)
            for outdated in (path.with_suffix(".json"), folder / "metrics.json"):
                outdated.unlink(missing_ok=True)
            write_embeddings(path, replace(embeddings, model=weights))
            write_record(path.with_suffix(".json"), _stamp(folder, clips))


def read_run_embeddings(experiment: Experiment, data: RunData) -> dict[str, Embeddings]:
    """`test`, and `valid` and `cohort` where the back ends need them."""
    sets = {}
    for name, clips in _clip_sets(experiment, data).items():
        if (embeddings := _stored(experiment.folder, name, clips)) is None:
            raise UserError(f"The {name} clips are not embedded. Start from --stage embed.")
        sets[name] = embeddings
    return sets


def embeddings_path(run_folder: Path, name: str) -> Path:
    return run_folder / "embeddings" / f"{name}.npz"


def _clip_sets(experiment: Experiment, data: RunData) -> dict[str, pl.DataFrame]:
    settings, sets = experiment.settings, {"test": data.table("test")}
    steps = steps_named(settings.back_ends).values()
    if steps and data.record["counts"]["valid"]["clips"]:
        sets["valid"] = data.table("valid")
    if any(step.needs_cohort for step in steps):
        mixed = shuffled(data.table("train"), "ID", settings.split_seed)
        sets["cohort"] = first_of_each_speaker(mixed, settings.cohort_clips_per_speaker).sort("ID")
    return sets


def _stale(folder: Path, sets: dict[str, pl.DataFrame]) -> dict[str, pl.DataFrame]:
    return {name: clips for name, clips in sets.items() if _stored(folder, name, clips) is None}


def _stored(folder: Path, name: str, clips: pl.DataFrame) -> Embeddings | None:
    """None where the embeddings are missing, damaged, or of other clips or another model."""
    if not (folder / "model" / RECORD).exists():
        raise UserError(f"{folder} has no trained model. Start from --stage train.")
    path, expected = embeddings_path(folder, name), _stamp(folder, clips)
    stamp = path.with_suffix(".json")
    try:
        if not (path.exists() and stamp.exists()) or read_record(stamp) != expected:
            return None
        embeddings = read_embeddings(path)
    except Damaged:
        logger.warning("%s or its stamp is damaged.", path)
        return None
    return embeddings if embeddings.ids.sort().equals(clips["ID"].sort()) else None


def _stamp(folder: Path, clips: pl.DataFrame) -> dict[str, str]:
    model = fingerprint(read_record(folder / "model" / RECORD))
    return {"model": model, "clips": content_fingerprint(clips, "spk_id", "language")}
