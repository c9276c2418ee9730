"""The embed stage of a run: the test clips, and those that its back ends draw on."""

import logging
from dataclasses import replace

import polars as pl

from samevoice.embeddings import Embeddings, holds_clips, read_embeddings, write_embeddings
from samevoice.errors import UserError
from samevoice.experiment.setup import Experiment
from samevoice.inference.model import Model
from samevoice.inference.torch_encoder import TorchEncoder
from samevoice.io.packing import content_fingerprint
from samevoice.io.stamps import is_fresh
from samevoice.io.storage import fingerprint, read_record, write_record
from samevoice.run.data import RunData
from samevoice.run.folder import RunFolder
from samevoice.runtime import ranks
from samevoice.runtime.draws import first_of_each_speaker, shuffled
from samevoice.runtime.hardware import Hardware
from samevoice.scoring.step import steps_named

logger = logging.getLogger(__name__)


def embed_run(experiment: Experiment, data: RunData, hardware: Hardware) -> None:
    folder = data.folder
    stale = ranks.on_first(lambda: _stale(folder, _clip_sets(experiment, data)))
    if not stale:
        return
    model = Model.read(folder.model)
    weights = model.fingerprint()
    for name, clips in stale.items():
        logger.info("Embedding %s %s clips.", f"{len(clips):,}", name)
        embeddings = TorchEncoder(model, hardware).embed_packed(
            clips, experiment.packed_folder, name
        )
        if ranks.rank() == 0:
            path = folder.embeddings(name)
            for outdated in (path.with_suffix(".json"), folder.metrics):
                outdated.unlink(missing_ok=True)
            write_embeddings(path, replace(embeddings, model=weights))
            write_record(path.with_suffix(".json"), _inputs(folder, clips))


def read_run_embeddings(experiment: Experiment, data: RunData) -> dict[str, Embeddings]:
    """`test`, and `valid` and `cohort` where the back ends need them."""
    names = _clip_sets(experiment, data)
    return {name: read_embeddings(data.folder.embeddings(name)) for name in names}


def _clip_sets(experiment: Experiment, data: RunData) -> dict[str, pl.DataFrame]:
    settings, sets = experiment.settings, {"test": data.table("test")}
    steps = steps_named(settings.back_ends).values()
    if steps and data.record["counts"]["valid"]["clips"]:
        sets["valid"] = data.table("valid")
    if any(step.needs_cohort for step in steps):
        mixed = shuffled(data.table("train"), "ID", settings.split_seed)
        sets["cohort"] = first_of_each_speaker(mixed, settings.cohort_clips_per_speaker).sort("ID")
    return sets


def _stale(folder: RunFolder, sets: dict[str, pl.DataFrame]) -> dict[str, pl.DataFrame]:
    """The sets whose embeddings are missing, damaged, or of other clips or another model."""
    if not folder.model_record.exists():
        raise UserError(f"{folder.root} has no trained model. Start from --stage train.")
    return {
        name: clips
        for name, clips in sets.items()
        if not is_fresh(folder.embeddings(name).with_suffix(".json"), _inputs(folder, clips))
        or not holds_clips(folder.embeddings(name), clips["ID"])
    }


def _inputs(folder: RunFolder, clips: pl.DataFrame) -> dict[str, str]:
    model = fingerprint(read_record(folder.model_record))
    return {"model": model, "clips": content_fingerprint(clips, "spk_id", "language")}
