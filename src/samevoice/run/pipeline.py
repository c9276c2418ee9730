"""A training run: prepare, train, embed, score, report. Stages pass on files."""

from contextlib import ExitStack
from pathlib import Path

from samevoice.config.loading import Config
from samevoice.errors import UserError
from samevoice.experiment.setup import Experiment
from samevoice.run import STAGES
from samevoice.run.data import RunData
from samevoice.run.embeddings import embed_run
from samevoice.run.folder import OUTPUTS
from samevoice.run.prepare import check_prepared, prepare_run
from samevoice.run.report import write_run_report
from samevoice.run.scores import score_run
from samevoice.run.training import data_trained_on, train_model
from samevoice.runtime import ranks
from samevoice.runtime.hardware import choose_hardware
from samevoice.training.assembly import check_recipe
from samevoice.training.batches import speeds_of


def train(config: Config, stage: str = STAGES[0], stop_stage: str = STAGES[-1]) -> Path:
    """Run the stages from `stage` to `stop_stage`, skipping what is done. Returns the folder."""
    stages = STAGES[STAGES.index(stage) : STAGES.index(stop_stage) + 1]
    if not stages:
        raise UserError(f"--stage {stage} comes after --stop_stage {stop_stage}.")
    hardware = choose_hardware(config.settings.device, config.settings.precision)
    with ranks.joined(hardware.device), ExitStack() as stack:
        planned = Experiment.of(config)
        ranks.on_first(lambda: stack.enter_context(planned.held(OUTPUTS)))
        if "train" in stages:
            for settings in planned.config.stages:
                check_recipe(settings)
        experiment = ranks.on_first(planned.with_data)
        trained_on = data_trained_on(experiment, will_train="train" in stages)
        if "prepare" in stages:
            ranks.on_first(lambda: prepare_run(experiment, trained_on))
        data = RunData.read(experiment.folder)
        check_prepared(experiment, data)
        classes = data.record["counts"]["train"]["speakers"] * len(speeds_of(experiment.settings))
        ranks.on_first(lambda: planned.save_config(classes))
        if "train" in stages:
            train_model(experiment, data, hardware)
        if "embed" in stages or "score" in stages:
            embed_run(experiment, data, hardware)
        if "score" in stages:
            ranks.on_first(lambda: score_run(experiment, data))
        if "report" in stages:
            ranks.on_first(lambda: write_run_report(experiment, data))
    return experiment.folder
