"""A study's four analyses, which share one set of cells."""

import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from samevoice.config.loading import COMMAND_LINE, Config
from samevoice.config.settings import StudySettings
from samevoice.corpora.heard import was_heard
from samevoice.crosslingual.cltm import Gains, side_by_side, transfer_matrix
from samevoice.crosslingual.distances import read_distances
from samevoice.crosslingual.families import check_families
from samevoice.crosslingual.learning_curve import choose_interval
from samevoice.embeddings import Vectors
from samevoice.errors import UserError
from samevoice.experiment.augmentation_data import sound_folders
from samevoice.experiment.setup import Experiment
from samevoice.io.outdated import set_aside_outdated
from samevoice.io.packing import content_fingerprint
from samevoice.io.storage import write_record
from samevoice.io.tables import write_table
from samevoice.study import ANALYSES, first_studies, plan
from samevoice.study import folder as study_folder
from samevoice.study.cell_recipe import describe_recipe
from samevoice.study.cells import Cells
from samevoice.study.design import Cell, Design, EvalSet, check_study
from samevoice.study.folder import STUDY_OUTPUTS
from samevoice.study.results import StudyResults, publish
from samevoice.study.sampling import DrawRules
from samevoice.study.standalone import Pair
from samevoice.training.assembly import check_recipe

logger = logging.getLogger(__name__)


def study(config: Config, analyses: tuple[str, ...] = ANALYSES, dry_run: bool = False) -> Path:
    """Train the cells that `analyses` lack, and report. Returns the output folder."""
    planned = Experiment.of(config)
    settings = planned.settings
    check_study(settings)
    _refuse_unused(config)
    distances = read_distances(settings.language_distances, settings.languages)
    first_studies.adopt(planned.folder)
    with planned.held(STUDY_OUTPUTS, describe_recipe(planned.config.stages)):
        experiment = planned.with_data()
        sound_folders(experiment.config.stages)
        clips, heard = plan.list_clips(experiment), plan.heard_at_the_start(settings)
        rules = DrawRules(
            study_folder.evens_genders(experiment.folder),
            never_tested=frozenset(clips.filter(was_heard(clips, heard.hashes))["spk_id"]),
        )
        design = Design.draw(clips, settings, "interval" in analyses, rules)
        if set(analyses) <= {"bilingual", "shift"}:
            design.population.bilinguals.require_any()
        if dry_run:
            print(plan.dry_run_summary(design, _cells_for(design, analyses)))
            return experiment.folder
        models = [check_recipe(stage) for stage in experiment.config.stages]
        design = plan.with_usable_clips(experiment, clips, design)
        write_record(
            experiment.folder / study_folder.RECORD, {"evens_genders": rules.evens_genders}
        )
        cells = Cells(experiment, design, models)
        del models
        set_aside_outdated(experiment.folder, STUDY_OUTPUTS, _basis(cells), distances)
        plan.save_lists(design, experiment.folder / "lists")
        cells.train(_cells_for(design, analyses))
        planned.save_config()

        results = StudyResults(
            config.name,
            design.pivot,
            experiment.is_synthetic,
            planned.config.flattened(),
            plan.data_rows(design),
            settings.n_clips,
            plan.data_notes(design, heard),
        )
        _analyse(cells, analyses, distances, results)
        publish(results, experiment.folder, "report" if analyses == ANALYSES else analyses[0])
    return experiment.folder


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


def _basis(cells: Cells) -> list[object]:
    """What the results of every analysis rest on, whichever of them is run."""
    design, settings = cells.design, cells.design.settings
    lists = (listed.head(2 * settings.n_clips) for listed in design.lists.values())
    return [
        cells.recipe,
        settings.section(StudySettings),
        [settings.split_seed, settings.p_target, cells.experiment.is_synthetic],
        [
            content_fingerprint(clips, "spk_id", "language", "gender")
            for clips in (*lists, *design.test_sets.values())
        ],
    ]


def _cells_for(design: Design, analyses: tuple[str, ...]) -> list[Cell]:
    pairs = [[design.pivot, language] for language in design.pairs]
    wanted = {
        "interval": design.curve_cells(),
        "cltm": design.matrix_cells(design.settings.languages),
        "bilingual": [cell for pair in pairs for cell in design.matrix_cells(pair)],
        "shift": design.pivot_cells() if pairs else [],
    }
    return sorted({cell for analysis in analyses for cell in wanted[analysis]})


def _analyse(
    cells: Cells, analyses: tuple[str, ...], distances: dict[str, float], results: StudyResults
) -> None:
    design, folder = cells.design, cells.experiment.folder
    settings, languages = design.settings, design.settings.languages
    if "interval" in analyses:
        aucs = [cells.roc(cell, EvalSet(cell.languages[0])).auc for cell in design.curve_cells()]
        grid = np.array(aucs).reshape(-1, len(languages), len(design.curve_sizes))
        results.interval = choose_interval(languages, design.curve_sizes, grid)
    if "cltm" in analyses:
        runs = cells.runs(languages)
        write_table(folder / "runs.csv", runs)
        results.cltm = transfer_matrix(Gains.of(runs), settings.language_families)
    if not {"bilingual", "shift"} & set(analyses):
        return
    results.left_out = design.population.bilinguals.left_out
    for language in design.pairs:
        _pair(cells, language, distances.get(language)).analyse(analyses, results, folder)
        if "bilingual" in analyses:
            both = [design.pivot, language]
            standard, same = (Gains.of(cells.runs(both, pair)) for pair in (None, language))
            matrices = side_by_side(standard, same, settings.language_families)
            results.bilingual[language]["cltm"] = matrices


def _pair(cells: Cells, language: str, distance: float | None) -> Pair:
    """The bilinguals of one language, as each model of the pivot alone hears them."""
    design = cells.design
    sides = [EvalSet(design.pivot, language), EvalSet(language, language)]
    clips, seed = pl.concat(design.test_sets[side] for side in sides), design.settings.split_seed

    def models() -> Iterator[Vectors]:
        for cell in design.pivot_cells():
            yield np.vstack([cells.vectors(cell, side) for side in sides])

    return Pair(
        language, clips, np.arange(len(clips)), models, distance, design.settings.p_target, seed
    )
