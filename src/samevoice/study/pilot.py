"""Train a study's first runs, and plan from them how many it needs."""

from samevoice.config.loading import COMMAND_LINE, Config
from samevoice.crosslingual import run_plan
from samevoice.crosslingual.cltm import Gains
from samevoice.crosslingual.run_plan import RunPlan
from samevoice.errors import UserError
from samevoice.io.outdated import set_aside_outdated
from samevoice.io.outputs import claimed
from samevoice.io.tables import write_table
from samevoice.report.chapters import Report
from samevoice.study.folder import PLAN, PLAN_OUTPUTS, StudyFolder
from samevoice.study.lists import dry_run_summary
from samevoice.study.opening import opened
from samevoice.study.plan_chapter import plan_chapter, plan_entry

BY_THE_PLAN = "the plan"


def plan(config: Config, width: float | None = None, dry_run: bool = False) -> Config:
    """Report the fewest runs for intervals of `width`, by default those of the published design.

    Returns `config` with the planned samplings and seeds. A dry run only counts the pilot.
    """
    for key in ("samplings", "seeds"):
        if config.origins.get(key) == COMMAND_LINE:
            raise UserError(f"--{key} has no effect here, since the plan chooses it. Leave it out.")
    runs = run_plan.pilot_runs(width)
    # With the curves, as `study` draws, since they can bear on who is left to be tested.
    with opened(_with_samplings(config, run_plan.PILOT_SAMPLINGS), with_curves=True) as job:
        languages = job.draft.settings.languages
        wanted = job.draft.matrix_cells(languages, runs)
        if dry_run:
            print(f"The pilot has {dry_run_summary(job.draft, wanted)}")
            return config
        cells = job.prepare_cells()
        cells.train(wanted)
        table = cells.runs(languages, runs=runs)
        gains = Gains.of(table)
        planned = RunPlan.of(gains.variance, width)
        chapter = plan_chapter(plan_entry(planned, gains, cells.design))

        # A folder of its own leaves the results of a finished study in place, and outlasts them.
        out = StudyFolder(job.experiment.folder).plan
        with claimed(out, PLAN_OUTPUTS):
            set_aside_outdated(out, PLAN_OUTPUTS, table.write_csv(), width)
            write_table(StudyFolder(out).runs, table)
            is_synthetic = job.experiment.is_synthetic
            Report(config.name, {PLAN: chapter}, is_synthetic=is_synthetic).publish(out, PLAN)
    return _with_samplings(config, planned.samplings)


def notes(config: Config) -> list[str]:
    """What a study's report says of how its size was chosen."""
    if config.origins.get("samplings") != BY_THE_PLAN:
        return []
    return [
        f"The number of samplings was planned from the spread of the first "
        f"{run_plan.PILOT_SAMPLINGS}, which count among the results. The folder `{PLAN}` says how."
    ]


def _with_samplings(config: Config, samplings: int) -> Config:
    return config.override({"samplings": samplings, "seeds": 1}, BY_THE_PLAN)
