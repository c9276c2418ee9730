"""`samevoice compare`: several recipes over several seeds, in one table."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from samevoice.config.loading import Config
from samevoice.embeddings import read_embeddings
from samevoice.errors import UserError
from samevoice.experiment.setup import PACKED, Experiment
from samevoice.io.outputs import Outputs, claimed
from samevoice.io.storage import write_text
from samevoice.io.tables import write_table
from samevoice.report.text import TOO_FEW, between, in_points, markdown_table
from samevoice.run.data import RunData
from samevoice.run.folder import RunFolder
from samevoice.run.pipeline import train
from samevoice.runtime.tasks import run_tasks
from samevoice.scoring import Speakers, score_ladder
from samevoice.scoring.bootstrap import excludes_zero
from samevoice.scoring.seeds import SeededSystem
from samevoice.training.assembly import check_recipe
from samevoice.trials import Trials, read_trials

logger = logging.getLogger(__name__)

TABLE, PAGE = "comparison.csv", "comparison.md"
OUTPUTS = Outputs(
    "compare", (TABLE, PAGE), ("jobs", "failed"), witness=str(RunFolder(Path("*/*")).data_stamp)
)


@dataclass(frozen=True)
class RunTask:
    config: Config
    folder: RunFolder

    @property
    def name(self) -> str:
        return f"{self.config.name}, seed {self.config.settings.seed}"

    def is_done(self) -> bool:
        try:
            read_embeddings(self.folder.embeddings("test"))
        except UserError:
            return False
        return self.folder.metrics.exists() and self.folder.report.exists()

    def run(self) -> None:
        train(self.config, stage="train")


def compare(configs: Sequence[Config], seeds: int, out: Path) -> None:
    """Write `comparison.md` and `comparison.csv`, by cosine EER on the first trial list."""
    if len({config.name for config in configs}) < len(configs):
        raise UserError("Runs are named after their YAML files, so give the files unlike names.")
    systems = {
        config.name: [_task(config, offset, out.resolve()) for offset in range(seeds)]
        for config in configs
    }
    tasks = [task for runs in systems.values() for task in runs]
    with claimed(out, OUTPUTS):
        parameters = {
            config.name: check_recipe(config.settings).parameter_count for config in configs
        }
        # Done here, preparing shares the packed audio and refuses runs whose settings have changed.
        for task in tasks:
            train(task.config, stop_stage="prepare")
        prepared = [RunData.read(task.folder.root) for task in tasks]
        lists = [data.folder.trials(data.list_names[0]) for data in prepared]
        if len({path.read_bytes() for path in lists}) > 1:
            raise UserError("The recipes are tested on different trials, and cannot be compared.")
        run_tasks(tasks, configs[0].settings, out)
        trials = read_trials(lists[0])
        table = _table({name: _system(runs, trials) for name, runs in systems.items()}, parameters)
        write_table(out / TABLE, table)
        text = _as_text(table, seeds, Experiment.of(configs[0]).is_synthetic)
        write_text(out / PAGE, text)
    logger.info("%s", text)


def _task(config: Config, offset: int, out: Path) -> RunTask:
    seed = config.settings.seed + offset
    folder = out / config.name / str(seed)
    packed = config.settings.packed_folder or str(out / PACKED)
    changes = {"seed": seed, "output_folder": str(folder), "packed_folder": packed}
    run = config.override(changes, "compare")
    # Going through `Experiment` refuses a folder inside a corpus before anything is written.
    return RunTask(run, RunFolder(Experiment.of(run).folder))


def _system(runs: list[RunTask], trials: Trials) -> SeededSystem:
    each = [read_embeddings(run.folder.embeddings("test")) for run in runs]
    scores = [score_ladder(trials, embeddings)["cosine"] for embeddings in each]
    return SeededSystem.of(scores, trials.is_target, Speakers.among(trials, each[0].clips))


def _table(systems: dict[str, SeededSystem], parameters: dict[str, int]) -> pl.DataFrame:
    reference, rows = next(iter(systems.values())), []
    for name, system in systems.items():
        row = {"system": name, "parameters": parameters[name], "eer": system.eers.mean()}
        row["lower"], row["upper"] = system.interval() or (None, None)
        if system is not reference:
            bounds = system.interval(reference)
            row["difference"] = system.eers.mean() - reference.eers.mean()
            # Two seeds of one recipe can differ clearly too, so one seed resolves nothing.
            row["differs"] = len(system.eers) > 1 and excludes_zero(bounds)
            row["difference_lower"], row["difference_upper"] = bounds or (None, None)
        rows.append(row)
    return pl.DataFrame(rows, infer_schema_length=None)


def _as_text(table: pl.DataFrame, seeds: int, is_synthetic: bool) -> str:
    rows = [["System", "Parameters", "Cosine EER", "Difference from the first", "Resolved"]]
    for index, row in enumerate(table.iter_rows(named=True)):
        spread = TOO_FEW if row["lower"] is None else between((row["lower"], row["upper"]), ".2%")
        eer = f"{row['eer']:.2%} ({spread})"
        versus = ["", ""]
        if index:
            bounds = row["difference_lower"], row["difference_upper"]
            resolved = "yes" if row["differs"] else "no"
            if seeds < 2 or None in bounds:
                resolved = TOO_FEW
            versus = [in_points(row["difference"], bounds, decimals=2), resolved]
        rows.append([row["system"], f"{row['parameters'] / 1e6:.2f}M", eer, *versus])
    seeding = f" and the spread over {seeds} seeds" if seeds > 1 else ", for one seed"
    data = " The data is synthetic." * is_synthetic
    note = f"The 95% intervals cover test speakers{seeding}; differences are paired.{data}"
    return f"{markdown_table(rows)}\n\n{note}\n"
