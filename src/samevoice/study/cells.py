"""A study's cells: each an ordinary small training, of which only the embeddings are kept."""

import functools
import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from samevoice.config.settings import Settings
from samevoice.embeddings import holds_clips, read_embeddings, write_embeddings
from samevoice.errors import Damaged
from samevoice.experiment import augmentation_data
from samevoice.experiment.setup import Experiment
from samevoice.inference.model import Model
from samevoice.inference.torch_encoder import TorchEncoder
from samevoice.inference.trimming import FIRST_RULE, RULE
from samevoice.io.packing import content_fingerprint
from samevoice.io.stamps import is_fresh
from samevoice.io.storage import fingerprint, read_record, write_record
from samevoice.io.tables import read_parquet, write_parquet
from samevoice.runtime.hardware import choose_hardware
from samevoice.runtime.tasks import run_tasks
from samevoice.scoring import Roc
from samevoice.scoring.cosine import cosine_scores
from samevoice.scoring.drawn_trials import draw_trials
from samevoice.study import cell_recipe, first_studies
from samevoice.study.design import Cell, Design, EvalSet, Run
from samevoice.study.folder import CellFolder, StudyFolder
from samevoice.training.fit import fit
from samevoice.trials import Rows
from samevoice.vectors import Vectors

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class CellTask:
    """All that a worker needs. `train` and `tests` are rows of the table of clips in `inputs`."""

    cell: Cell
    folder: CellFolder
    stages: list[Settings]
    inputs: tuple[Path, Path]
    packed_folder: Path
    train: Rows
    tests: dict[str, Rows]
    trim_rule: str = RULE

    @property
    def name(self) -> str:
        sampling, seed, languages, size = self.cell
        return f"Sampling {sampling}, seed {seed}, {size} clips of {' and of '.join(languages)}"

    def is_done(self) -> bool:
        """Whether every file is there and whole."""
        ids = _read_inputs(self.inputs)[0]["ID"]
        inputs = self.cell._asdict() | {"languages": list(self.cell.languages)}
        return is_fresh(self.folder.stamp, inputs) and all(
            holds_clips(self.folder.embeddings(key), ids.gather(rows))
            for key, rows in self.tests.items()
        )

    def run(self) -> None:
        clips, sounds = _read_inputs(self.inputs)
        run = np.random.SeedSequence([self.stages[0].seed, self.cell.sampling, self.cell.seed])
        seed = int(run.generate_state(1)[0])
        stages = [stage.model_copy(update={"seed": seed}) for stage in self.stages]
        hardware = choose_hardware(stages[0].device, stages[0].precision)
        data = augmentation_data.training_data(clips[self.train], sounds, self.packed_folder)
        model = replace(fit(stages, data, hardware), trim_rule=self.trim_rule)
        # On a GPU a second training gives a slightly other model, whose vectors must not mix.
        for earlier in self.folder.all_embeddings():
            earlier.unlink()
        made = model.about | {"trim_rule": self.trim_rule}
        write_record(self.folder.stamp, self.cell._asdict() | made)
        for key, rows in self.tests.items():
            embeddings = TorchEncoder(model, hardware).embed_packed(clips[rows], self.packed_folder)
            write_embeddings(self.folder.embeddings(key), embeddings)


def _record_of(folder: CellFolder) -> dict[str, Any] | None:
    try:
        return read_record(folder.stamp)
    except (FileNotFoundError, Damaged):
        return None


@functools.lru_cache(maxsize=1)
def _read_inputs(tables: tuple[Path, Path]) -> list[pl.DataFrame]:
    return [read_parquet(path) for path in tables]


class Cells:
    """The cells of one design. A cell's folder is named after everything that went into it."""

    def __init__(self, experiment: Experiment, design: Design, models: Sequence[Model]) -> None:
        """`models` are the untrained ones of each stage."""
        self.experiment, self.design = experiment, design
        stages, packed_folder = experiment.config.stages, experiment.packed_folder
        sounds = augmentation_data.pack_sounds(
            augmentation_data.list_sounds(stages),
            packed_folder,
            StudyFolder(experiment.folder).rejected,
            design.settings.max_rejected_share,
        )
        self.clips = augmentation_data.with_coded_copies(
            design.clips(), augmentation_data.codec_share(stages), packed_folder
        )
        mixed_in = content_fingerprint(sounds, "kind")
        self.recipe = fingerprint(cell_recipe.recipe_fingerprint(stages, models), mixed_in)
        self._first_recipe = fingerprint(first_studies.recipe_fingerprint(stages, models), mixed_in)
        self._folders: dict[Cell, CellFolder] = {}
        self.test_keys = {
            test: content_fingerprint(clips) for test, clips in design.test_sets.items()
        }
        self.trials = {
            test: draw_trials(clips, design.settings.split_seed)
            for test, clips in design.test_sets.items()
        }
        self.at = StudyFolder(experiment.folder.resolve())
        self.inputs = self.at.input_tables(fingerprint(self.clips.write_csv(), sounds.write_csv()))
        # Written at every start, which also mends them.
        for path, table in zip(self.inputs, (self.clips, sounds), strict=True):
            write_parquet(path, table)

    def folder(self, cell: Cell) -> CellFolder:
        if cell not in self._folders:
            clips = content_fingerprint(self.design.training_clips(cell), "spk_id", "language")
            own, first = (
                self.at.cell(fingerprint(recipe, clips, cell.sampling, cell.seed))
                for recipe in (self.recipe, self._first_recipe)
            )
            self._folders[cell] = first if first.root.is_dir() else own
        return self._folders[cell]

    def train(self, cells: list[Cell]) -> None:
        """Train those that lack any of their files, or have a damaged one."""
        settings = self.design.settings
        if settings.launcher == "slurm" and self._precision(cells) == "auto":
            logger.info("The first model settles the precision, since the nodes may differ.")
            run_tasks(self._tasks(cells[:1], "auto"), settings, self.experiment.folder)
        run_tasks(self._tasks(cells, self._precision(cells)), settings, self.experiment.folder)

    def _precision(self, cells: list[Cell]) -> str:
        """`auto` is settled once, so that cells from several machines are of one kind."""
        settings = self.design.settings
        if settings.precision != "auto":
            return settings.precision
        for cell in (*cells, *self.design.matrix_cells(settings.languages)):
            record = _record_of(self.folder(cell)) or {}
            if used := re.search(r"\b(bf16|fp32)\b", record.get("hardware", "")):
                return used[0]
        return "auto"

    def _trim_rule(self) -> str:
        """A study keeps the rule of its stored cells, so that all are embedded alike."""
        records = (_record_of(CellFolder(path)) for path in self.at.cells.glob("*"))
        stored = next(filter(None, records), None)
        return RULE if stored is None else stored.get("trim_rule", FIRST_RULE)

    def _tasks(self, cells: list[Cell], precision: str) -> list[CellTask]:
        tests = {test: self._rows(clips) for test, clips in self.design.test_sets.items()}
        stages = [
            stage.model_copy(update={"precision": precision})
            if stage.precision == self.design.settings.precision
            else stage
            for stage in self.experiment.config.stages
        ]
        packed_folder = self.experiment.packed_folder.resolve()
        tasks, trim_rule = [], self._trim_rule()
        for cell in cells:
            wanted = {self.test_keys[test]: tests[test] for test in self.design.tests_of(cell)}
            rows = self._rows(self.design.training_clips(cell))
            places = self.folder(cell), stages, self.inputs, packed_folder
            tasks.append(CellTask(cell, *places, rows, wanted, trim_rule))
        return tasks

    def _rows(self, clips: pl.DataFrame) -> Rows:
        return self.clips["ID"].search_sorted(clips["ID"]).to_numpy()

    def vectors(self, cell: Cell, test: EvalSet) -> Vectors:
        return read_embeddings(self.folder(cell).embeddings(self.test_keys[test])).vectors

    def roc(self, cell: Cell, test: EvalSet) -> Roc:
        trials = self.trials[test]
        return Roc.of(cosine_scores(self.vectors(cell, test), trials), trials.is_target)

    def runs(
        self, languages: list[str], pair: str | None = None, runs: list[Run] | None = None
    ) -> pl.DataFrame:
        """The table `runs.csv`, on the standard speakers or on the bilinguals of `pair`."""
        rows = []
        for run in runs or self.design.runs:
            for target in languages:
                for donor in (None, *languages):
                    roc = self.roc(self.design.cell(run, target, donor), EvalSet(target, pair))
                    rows.append((*run, target, donor, roc.auc, roc.eer))
        columns = ["sampling", "seed", "target", "donor", "auc", "eer"]
        return pl.DataFrame(rows, columns, orient="row")
