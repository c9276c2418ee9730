"""What a study and its pilot do before any training: check, claim the folder, and draw."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import polars as pl

from samevoice.config.loading import COMMAND_LINE, Config
from samevoice.corpora.heard import Heard, was_heard
from samevoice.crosslingual.distances import read_distances
from samevoice.crosslingual.families import check_families
from samevoice.errors import UserError
from samevoice.experiment.augmentation_data import sound_folders
from samevoice.experiment.setup import Experiment
from samevoice.io.storage import write_record
from samevoice.study import first_studies, lists
from samevoice.study.cell_recipe import describe_recipe
from samevoice.study.cells import Cells
from samevoice.study.design import Design, check_study
from samevoice.study.folder import StudyFolder, study_outputs
from samevoice.study.sampling import DrawRules
from samevoice.training.assembly import check_recipe


@dataclass(frozen=True)
class OpenStudy:
    """`as_given` is `experiment` before a demo's corpus stands in. `draft` is from tables alone."""

    as_given: Experiment
    experiment: Experiment
    clips: pl.DataFrame
    heard: Heard
    distances: dict[str, float]
    draft: Design

    def prepare_cells(self) -> Cells:
        """Decode the draft's clips. The cells' own design is without those that are unusable."""
        models = [check_recipe(stage) for stage in self.experiment.config.stages]
        design = lists.with_usable_clips(self.experiment, self.clips, self.draft)
        record = StudyFolder(self.experiment.folder).record
        write_record(record, {"evens_genders": design.rules.evens_genders})
        return Cells(self.experiment, design, models)


@contextmanager
def opened(config: Config, with_curves: bool) -> Iterator[OpenStudy]:
    as_given = Experiment.of(config)
    settings = as_given.settings
    check_study(settings)
    _refuse_unused(config)
    distances = read_distances(settings.language_distances, settings.languages)
    first_studies.adopt(as_given.folder)
    with as_given.held(study_outputs(), describe_recipe(as_given.config.stages)):
        experiment = as_given.with_data()
        sound_folders(experiment.config.stages)
        clips, heard = lists.list_clips(experiment), lists.heard_at_the_start(settings)
        rules = DrawRules(
            StudyFolder(experiment.folder).evens_genders(),
            never_tested=frozenset(clips.filter(was_heard(clips, heard.hashes))["spk_id"]),
        )
        draft = Design.draw(clips, settings, with_curves, rules)
        yield OpenStudy(as_given, experiment, clips, heard, distances, draft)


def _refuse_unused(config: Config) -> None:
    """A file's keys may go unused where a flag picks other languages or another launcher."""
    settings = config.settings
    flags = {key for key, origin in config.origins.items() if origin == COMMAND_LINE}
    if "language_families" in flags or "languages" not in flags:
        place = config.place("language_families")
        check_families(settings.language_families, settings.languages, place)
    for key, launchers in {"workers": ("local", "slurm"), "slurm": ("slurm",)}.items():
        if key in flags and settings.launcher not in launchers:
            raise UserError(f"--{key} needs --launcher {' or '.join(launchers)}.")
