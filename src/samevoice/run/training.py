"""The train stage of a run: fit the model, and give it a threshold and its history."""

import logging
from dataclasses import replace
from typing import Any

from samevoice.config.descriptions import arguments_of
from samevoice.config.settings import EmbeddingSettings, Settings, TrainingSettings
from samevoice.corpora.leaks import with_sure_checksums
from samevoice.experiment.augmentation_data import training_data
from samevoice.experiment.setup import Experiment
from samevoice.io.packing import SPEECH
from samevoice.io.stamps import refuse_stale
from samevoice.io.storage import read_record, write_record
from samevoice.run.data import RunData
from samevoice.run.folder import RunFolder
from samevoice.run.held_out import HeldOut
from samevoice.run.more_epochs import make_room
from samevoice.run.split import heard_at_start, not_to_hold_out, refuse_leaks
from samevoice.runtime import ranks
from samevoice.runtime.hardware import Hardware
from samevoice.training.fit import fit
from samevoice.training.watch import train_loggers

logger = logging.getLogger(__name__)


def train_model(experiment: Experiment, data: RunData, hardware: Hardware) -> None:
    folder, settings = data.folder, experiment.settings
    ranks.on_first(lambda: make_room(folder, experiment.config.stages))
    if ranks.on_first(folder.model_record.exists):
        logger.info("The model in %s is already trained.", folder.model)
        return
    ranks.on_first(lambda: _check_split(experiment, data))
    heard = heard_at_start(settings).including(data.table("train")["spk_id"].unique())
    begun = {"settings": _model_settings(settings), "data": data.record["fingerprints"]}
    ranks.on_first(lambda: write_record(folder.training_stamp, begun))

    training = training_data(data.table("train"), data.table("sounds"), experiment.packed_folder)
    valid = HeldOut.of_run(data, experiment.packed_folder, hardware)
    validate = None if valid is None else valid.validate
    loggers = train_loggers(settings, folder.train_log)
    model = fit(experiment.config.stages, training, hardware, validate, folder.checkpoints, loggers)
    if valid is not None:
        model = valid.with_threshold(model, valid.validate(model))
    about = {
        "name": experiment.config.name,
        "corpus": "synthetic" if experiment.is_synthetic else settings.corpus,
        "counts": data.record["counts"],
        "sounds": data.record["settings"]["sounds"],
        "settings": begun["settings"],
        "starting_point": arguments_of(settings.compute_features).get("source"),
        "left_out": data.record.get("left_out", {}),
        **heard.as_about(),
    }
    ranks.on_first(lambda: replace(model, about=about | model.about).write(folder.model))


def _check_split(experiment: Experiment, data: RunData) -> None:
    """The prepare stage may have run apart, with another `initial_model`."""
    clips = with_sure_checksums(data.clips(), experiment.packed_folder / SPEECH)
    refuse_leaks(clips, not_to_hold_out(experiment.settings), "Start from --stage prepare.")


def data_trained_on(experiment: Experiment, will_train: bool) -> dict[str, str] | None:
    """Fingerprints of the data behind any weights in the folder. Other settings are an error."""
    folder = RunFolder(experiment.folder)
    if not folder.model_record.exists() and not any(folder.checkpoints.glob("[!.]*.ckpt")):
        return None
    begun, now = read_record(folder.training_stamp), _model_settings(experiment.settings)
    before = {key: begun["settings"].get(key, Settings.model_fields[key].default) for key in now}
    problem = f"{folder.root} holds a run with other settings"
    cure = "Restore them, or choose another --output_folder."
    added = before["more_epochs"]
    if will_train and now["more_epochs"][: len(added)] == added:
        before["more_epochs"] = now["more_epochs"]
    if any(before[key] != now[key] for key in ("number_of_epochs", "more_epochs")):
        cure += f" To train N more epochs, add --more_epochs {','.join([*map(str, added), 'N'])}."
    refuse_stale(before, now, problem, cure)
    return begun["data"]


def _model_settings(settings: Settings) -> dict[str, Any]:
    return settings.section(TrainingSettings, EmbeddingSettings)
