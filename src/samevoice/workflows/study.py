"""A study's four analyses, which share one set of cells."""

import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from samevoice.config import Config
from samevoice.crosslingual.cltm import Gains, side_by_side, transfer_matrix
from samevoice.crosslingual.design import Cell, Design, EvalSet, check_study
from samevoice.crosslingual.distances import read_distances
from samevoice.crosslingual.learning_curve import choose_interval
from samevoice.embeddings import Vectors
from samevoice.report.study import StudyResults, publish
from samevoice.tables import write_table
from samevoice.workflows import ANALYSES, study_plan
from samevoice.workflows.analyses import Pair
from samevoice.workflows.augmentation_data import sound_folders
from samevoice.workflows.cells import Cells, recipe_fingerprint
from samevoice.workflows.experiment import Experiment

logger = logging.getLogger(__name__)


def study(config: Config, analyses: tuple[str, ...] = ANALYSES, dry_run: bool = False) -> Path:
    """Train the cells that `analyses` lack, and report. Returns the output folder."""
    planned = Experiment.of(config)
    settings = planned.settings
    check_study(settings)
    distances = read_distances(settings.language_distances)
    with planned.held():
        experiment = planned.with_data()
        sound_folders(experiment.config.stages)
        clips = study_plan.list_clips(experiment)
        design = Design.draw(clips, settings, with_curves="interval" in analyses)
        if set(analyses) <= {"bilingual", "shift"}:
            design.population.bilinguals.require_any()
        if dry_run:
            print(study_plan.dry_run_summary(design, _cells_for(design, analyses)))
            return experiment.folder
        recipe = recipe_fingerprint(experiment)
        design = study_plan.with_usable_clips(experiment, clips, design)
        study_plan.save_lists(design, experiment.folder / "lists")
        cells = Cells(experiment, design, recipe)
        cells.train(_cells_for(design, analyses))
        planned.save_config()

        results = StudyResults(
            config.name,
            design.pivot,
            experiment.is_synthetic,
            planned.config.flattened(),
            study_plan.data_rows(design),
            settings.n_clips,
        )
        _analyse(cells, analyses, distances, results)
        publish(results, experiment.folder, "report" if analyses == ANALYSES else analyses[0])
    return experiment.folder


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
            results.bilingual[language]["cltm"] = side_by_side(standard, same)


def _pair(cells: Cells, language: str, distance: float | None) -> Pair:
    """The bilinguals of one language, as each model of the pivot alone hears them."""
    design = cells.design
    sides = [EvalSet(design.pivot, language), EvalSet(language, language)]
    clips, seed = pl.concat(design.test_sets[side] for side in sides), design.settings.split_seed

    def models() -> Iterator[Vectors]:
        for cell in design.pivot_cells():
            yield np.vstack([cells.vectors(cell, side) for side in sides])

    return Pair(language, clips, np.arange(len(clips)), models, distance, seed)
