"""A training run: prepare, train, embed, score, report. Stages pass on files."""

import logging
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from samevoice import ranks
from samevoice.config import Config
from samevoice.descriptions import arguments_of, differences
from samevoice.embeddings import Embeddings, read_embeddings, write_embeddings
from samevoice.errors import UserError
from samevoice.hardware import Hardware, choose_hardware
from samevoice.inference.embedder import Embedder
from samevoice.inference.model import RECORD, Model
from samevoice.manifest import first_of_each_speaker, shuffled
from samevoice.packing import PackedAudio, content_fingerprint
from samevoice.scoring import Roc, score_ladder
from samevoice.settings import EmbeddingSettings, TrainingSettings
from samevoice.storage import fingerprint, read_record, write_json, write_record, write_text
from samevoice.training.fit import check_recipe, fit
from samevoice.workflows import STAGES
from samevoice.workflows.augmentation_data import training_data
from samevoice.workflows.experiment import Experiment
from samevoice.workflows.run_data import RunData, prepare_run
from samevoice.workflows.run_report import scores_path, write_run_report
from samevoice.workflows.score import score_list

logger = logging.getLogger(__name__)


def train(config: Config, stage: str = STAGES[0], stop_stage: str = STAGES[-1]) -> Path:
    """Run the stages from `stage` to `stop_stage`, skipping what is done. Returns the folder."""
    stages = STAGES[STAGES.index(stage) : STAGES.index(stop_stage) + 1]
    if not stages:
        raise UserError(f"--stage {stage} comes after --stop_stage {stop_stage}.")
    hardware = choose_hardware(config.settings.device, config.settings.precision)
    with ranks.joined(hardware.device), ExitStack() as stack:
        planned = Experiment.of(config)
        ranks.on_first(lambda: stack.enter_context(planned.held()))
        if "train" in stages:
            for settings in planned.config.stages:
                check_recipe(settings)
        experiment = ranks.on_first(planned.with_data)
        begun = _training_begun(experiment)
        if "prepare" in stages:
            ranks.on_first(lambda: prepare_run(experiment, begun and begun["data"]))
        data = RunData.read(experiment.folder)
        data.check_settings(experiment)
        ranks.on_first(
            lambda: write_text(experiment.folder / "hyperparams.yaml", planned.config.flattened())
        )
        if "train" in stages:
            _train(experiment, data, hardware)
        if "embed" in stages:
            _embed(experiment, data, hardware)
        if "score" in stages:
            ranks.on_first(lambda: _score(experiment, data))
        if "report" in stages:
            ranks.on_first(lambda: write_run_report(experiment, data))
    return experiment.folder


def _model_settings(experiment: Experiment) -> dict[str, Any]:
    return experiment.settings.section(TrainingSettings, EmbeddingSettings)


def _training_begun(experiment: Experiment) -> dict[str, Any] | None:
    """What the weights in the folder come from, if there are any. Other settings are an error."""
    folder = experiment.folder
    if not (folder / "model" / RECORD).exists() and not any(folder.glob("save/[!.]*.ckpt")):
        return None
    begun = read_record(folder / "training.json")
    defaults = {key: field.default for key, field in type(experiment.settings).model_fields.items()}
    now = _model_settings(experiment)
    before = {key: begun["settings"].get(key, defaults[key]) for key in now}
    if changed := list(differences(before, now)):
        raise UserError(
            f"{folder} holds a run with other settings: {'; '.join(changed)}. "
            "Restore them, or choose another --output_folder."
        )
    return begun


def _train(experiment: Experiment, data: RunData, hardware: Hardware) -> None:
    folder, settings = experiment.folder, experiment.settings
    if ranks.on_first((folder / "model" / RECORD).exists):
        logger.info("The model in %s is already trained.", folder / "model")
        return
    begun = {"settings": _model_settings(experiment), "data": data.record["fingerprints"]}
    ranks.on_first(lambda: write_record(folder / "training.json", begun))
    trials, valid = data.validation_trials(), data.table("valid")
    valid_audio = PackedAudio(valid, experiment.packed_folder / "speech")

    def validation_roc(model: Model) -> Roc:
        assert trials is not None
        embeddings = Embeddings(valid, Embedder(model, hardware).embed_packed(valid_audio))
        return Roc.of(score_ladder(trials, embeddings)["cosine"], trials.is_target)

    training = training_data(data.table("train"), data.table("sounds"), experiment.packed_folder)
    validate = None if trials is None else lambda model: validation_roc(model).eer
    model = fit(experiment.config.stages, training, hardware, validate, folder / "save")
    about = {
        "name": experiment.config.name,
        "corpus": "synthetic" if experiment.is_synthetic else settings.corpus,
        "counts": data.record["counts"],
        "sounds": data.record["settings"]["sounds"],
        "settings": begun["settings"],
        "starting_point": arguments_of(settings.compute_features).get("source"),
    }
    if trials is not None:
        roc = validation_roc(model)
        source = f"equal error rates on {valid['spk_id'].n_unique()} validation speakers"
        about |= {"threshold_source": source, "valid_eer": roc.eer}
        model = replace(model, threshold=roc.eer_threshold)
    ranks.on_first(lambda: replace(model, about=about | model.about).write(folder / "model"))


def _embedding_sets(experiment: Experiment, data: RunData) -> dict[str, pl.DataFrame]:
    settings, sets = experiment.settings, {"test": data.table("test")}
    if "calibration" in settings.back_ends and data.record["counts"]["valid"]["clips"]:
        sets["valid"] = data.table("valid")
    if {"mean", "asnorm"} & set(settings.back_ends):
        mixed = shuffled(data.table("train"), "ID", settings.split_seed)
        sets["cohort"] = first_of_each_speaker(mixed, settings.cohort_clips_per_speaker).sort("ID")
    return sets


def _stale_sets(experiment: Experiment, data: RunData) -> dict[str, pl.DataFrame]:
    """The sets whose embeddings are missing or belong to other clips or another model."""
    if not (experiment.folder / "model" / RECORD).exists():
        raise UserError(f"{experiment.folder} has no trained model. Start from --stage train.")
    stale = {}
    for name, clips in _embedding_sets(experiment, data).items():
        stamp = experiment.folder / "embeddings" / f"{name}.json"
        is_there = stamp.exists() and stamp.with_suffix(".npz").exists()
        if not is_there or read_record(stamp) != _embedding_stamp(experiment, clips):
            stale[name] = clips
    return stale


def _embedding_stamp(experiment: Experiment, clips: pl.DataFrame) -> dict[str, str]:
    model = fingerprint(read_record(experiment.folder / "model" / RECORD))
    return {"model": model, "clips": content_fingerprint(clips, "spk_id", "language")}


def _embed(experiment: Experiment, data: RunData, hardware: Hardware) -> None:
    stale = ranks.on_first(lambda: _stale_sets(experiment, data))
    embedder = Embedder(Model.read(experiment.folder / "model"), hardware)
    for name, clips in stale.items():
        logger.info("Embedding %s %s clips.", f"{len(clips):,}", name)
        vectors = embedder.embed_packed(
            PackedAudio(clips, experiment.packed_folder / "speech"), name
        )
        if ranks.rank() == 0:
            stamp = experiment.folder / "embeddings" / f"{name}.json"
            for outdated in (stamp, experiment.folder / "metrics.json"):
                outdated.unlink(missing_ok=True)
            write_embeddings(stamp.with_suffix(".npz"), Embeddings(clips, vectors))
            write_record(stamp, _embedding_stamp(experiment, clips))


def _score(experiment: Experiment, data: RunData) -> None:
    folder, settings = experiment.folder, experiment.settings
    if stale := _stale_sets(experiment, data):
        raise UserError(
            f"The {' and '.join(stale)} clips are not embedded. Start from --stage embed."
        )
    sets = {
        name: read_embeddings(folder / "embeddings" / f"{name}.npz")
        for name in _embedding_sets(experiment, data)
    }
    valid_trials = data.validation_trials()
    development = (valid_trials, sets["valid"]) if valid_trials and "valid" in sets else None
    steps = [step for step in settings.back_ends if step != "calibration" or development]
    (folder / "metrics.json").unlink(missing_ok=True)
    metrics = {
        name: score_list(
            name,
            trials,
            sets["test"],
            scores_path(folder, data, name),
            steps,
            sets.get("cohort"),
            settings.cohort_size,
            development,
            settings.p_target,
        )
        for name, trials in data.test_trials().items()
    }
    write_json(folder / "metrics.json", metrics)
