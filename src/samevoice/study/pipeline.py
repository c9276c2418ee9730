"""A study's analyses, which share one set of cells."""

from collections.abc import Iterable
from pathlib import Path
from pkgutil import resolve_name

from samevoice.config.loading import Config
from samevoice.config.settings import StudySettings
from samevoice.io.outdated import set_aside_outdated
from samevoice.io.packing import content_fingerprint
from samevoice.report.chapters import Report
from samevoice.study import lists, pilot
from samevoice.study.analyses import ANALYSES
from samevoice.study.analysis import Analysis, TrainedStudy
from samevoice.study.cells import Cells
from samevoice.study.design import Cell, Design
from samevoice.study.folder import REPORT_PAGE, study_outputs
from samevoice.study.opening import opened


def study(config: Config, only: str | None = None, dry_run: bool = False) -> Path:
    """Train the cells that every analysis, or `only` one, lacks, and report. Returns the folder."""
    names = [only] if only else list(ANALYSES)
    analyses = {name: resolve_name(ANALYSES[name].place)() for name in names}
    need_bilinguals = [analysis.needs_bilinguals for analysis in analyses.values()]
    with_curves = any(analysis.needs_curves for analysis in analyses.values())
    with opened(config, with_curves) as job:
        folder = job.experiment.folder
        if all(need_bilinguals):
            job.draft.population.bilinguals.require_any()
        if dry_run:
            print(lists.dry_run_summary(job.draft, _cells_for(job.draft, analyses.values())))
            return folder
        cells = job.prepare_cells()
        design = cells.design
        set_aside_outdated(folder, study_outputs(), _basis(cells), job.distances)
        lists.save_lists(design, cells.at)
        cells.train(_cells_for(design, analyses.values()))
        job.as_given.save_config()

        trained = TrainedStudy(cells, job.distances)
        chapters = {
            name: analysis.chapter(trained)
            for name, analysis in analyses.items()
            if design.pairs or not analysis.needs_bilinguals
        }
        report = Report(
            config.name,
            chapters | {"data": lists.data_chapter(design)},
            design.population.bilinguals.left_out if any(need_bilinguals) else None,
            [*lists.data_notes(design, job.heard), *pilot.notes(config)],
            job.experiment.is_synthetic,
            job.as_given.config.flattened(),
        )
        report.publish(folder, only or REPORT_PAGE)
    return folder


def _basis(cells: Cells) -> list[object]:
    """What the results of every analysis rest on, whichever of them is run."""
    design, settings = cells.design, cells.design.settings
    halves = (listed.head(2 * settings.n_clips) for listed in design.lists.values())
    return [
        cells.recipe,
        settings.section(StudySettings),
        [settings.split_seed, settings.p_target, cells.experiment.is_synthetic],
        [
            content_fingerprint(clips, "spk_id", "language", "gender")
            for clips in (*halves, *design.test_sets.values())
        ],
    ]


def _cells_for(design: Design, analyses: Iterable[Analysis]) -> list[Cell]:
    return sorted({cell for analysis in analyses for cell in analysis.cells(design)})
