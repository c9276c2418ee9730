"""A study's analyses, which share one set of cells."""

from collections.abc import Iterable
from pathlib import Path
from pkgutil import resolve_name

from samevoice.config.loading import COMMAND_LINE, Config
from samevoice.config.settings import StudySettings
from samevoice.corpora.heard import was_heard
from samevoice.crosslingual.distances import read_distances
from samevoice.crosslingual.families import check_families
from samevoice.errors import UserError
from samevoice.experiment.augmentation_data import sound_folders
from samevoice.experiment.setup import Experiment
from samevoice.io.outdated import set_aside_outdated
from samevoice.io.packing import content_fingerprint
from samevoice.io.storage import write_record
from samevoice.report.chapters import Report
from samevoice.study import first_studies, lists
from samevoice.study.analyses import ANALYSES
from samevoice.study.analysis import Analysis, TrainedStudy
from samevoice.study.cell_recipe import describe_recipe
from samevoice.study.cells import Cells
from samevoice.study.design import Cell, Design, check_study
from samevoice.study.folder import REPORT_PAGE, StudyFolder, study_outputs
from samevoice.study.sampling import DrawRules
from samevoice.training.assembly import check_recipe


def study(config: Config, only: str | None = None, dry_run: bool = False) -> Path:
    """Train the cells that every analysis, or `only` one, lacks, and report. Returns the folder."""
    names = [only] if only else list(ANALYSES)
    analyses = {name: resolve_name(ANALYSES[name].place)() for name in names}
    need_bilinguals = [analysis.needs_bilinguals for analysis in analyses.values()]
    with_curves = any(analysis.needs_curves for analysis in analyses.values())
    outputs = study_outputs()
    planned = Experiment.of(config)
    settings, at = planned.settings, StudyFolder(planned.folder)
    check_study(settings)
    _refuse_unused(config)
    distances = read_distances(settings.language_distances, settings.languages)
    first_studies.adopt(planned.folder)
    with planned.held(outputs, describe_recipe(planned.config.stages)):
        experiment = planned.with_data()
        sound_folders(experiment.config.stages)
        clips, heard = lists.list_clips(experiment), lists.heard_at_the_start(settings)
        rules = DrawRules(
            at.evens_genders(),
            never_tested=frozenset(clips.filter(was_heard(clips, heard.hashes))["spk_id"]),
        )
        design = Design.draw(clips, settings, with_curves, rules)
        if all(need_bilinguals):
            design.population.bilinguals.require_any()
        if dry_run:
            print(lists.dry_run_summary(design, _cells_for(design, analyses.values())))
            return experiment.folder
        models = [check_recipe(stage) for stage in experiment.config.stages]
        design = lists.with_usable_clips(experiment, clips, design)
        write_record(at.record, {"evens_genders": rules.evens_genders})
        cells = Cells(experiment, design, models)
        del models
        set_aside_outdated(experiment.folder, outputs, _basis(cells), distances)
        lists.save_lists(design, at)
        cells.train(_cells_for(design, analyses.values()))
        planned.save_config()

        trained = TrainedStudy(cells, distances)
        chapters = {
            name: analysis.chapter(trained)
            for name, analysis in analyses.items()
            if design.pairs or not analysis.needs_bilinguals
        }
        report = Report(
            config.name,
            chapters | {"data": lists.data_chapter(design)},
            design.population.bilinguals.left_out if any(need_bilinguals) else None,
            lists.data_notes(design, heard),
            experiment.is_synthetic,
            planned.config.flattened(),
        )
        report.publish(experiment.folder, only or REPORT_PAGE)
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
