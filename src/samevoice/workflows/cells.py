"""A study's cells: each an ordinary small training, of which only the embeddings are kept."""

import functools
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from samevoice.crosslingual.design import Cell, Design, EvalSet
from samevoice.draws import draw_trials
from samevoice.embeddings import Vectors, read_embeddings, write_embeddings
from samevoice.hardware import choose_hardware
from samevoice.inference.embedder import Embedder
from samevoice.packing import content_fingerprint
from samevoice.scoring import Roc
from samevoice.scoring.cosine import cosine_scores
from samevoice.settings import EmbeddingSettings, Settings, TrainingSettings
from samevoice.storage import fingerprint, write_record
from samevoice.tables import write_parquet
from samevoice.training.assembly import check_recipe
from samevoice.training.fit import fit
from samevoice.trials import Rows
from samevoice.weights import weights_fingerprint
from samevoice.workflows import augmentation_data
from samevoice.workflows.experiment import Experiment
from samevoice.workflows.jobs import run_tasks


@dataclass(frozen=True)
class CellTask:
    """All that a worker needs. `train` and `tests` are rows of the table of clips in `inputs`."""

    cell: Cell
    folder: Path
    stages: list[Settings]
    inputs: Path
    packed_folder: Path
    train: Rows
    tests: dict[str, Rows]

    @property
    def name(self) -> str:
        sampling, seed, languages, size = self.cell
        return f"Sampling {sampling}, seed {seed}, {size} clips of {' and of '.join(languages)}"

    def is_done(self) -> bool:
        return all((self.folder / name).exists() for name in self.tests)

    def run(self) -> None:
        clips, sounds = _read_inputs(self.inputs)
        run = np.random.SeedSequence([self.stages[0].seed, self.cell.sampling, self.cell.seed])
        seed = int(run.generate_state(1)[0])
        stages = [stage.model_copy(update={"seed": seed}) for stage in self.stages]
        hardware = choose_hardware(stages[0].device, stages[0].precision)
        data = augmentation_data.training_data(clips[self.train], sounds, self.packed_folder)
        model = fit(stages, data, hardware)
        # On a GPU a second training gives a slightly other model, whose vectors must not mix.
        for earlier in self.folder.glob("*.npz"):
            earlier.unlink()
        write_record(self.folder / "cell.json", self.cell._asdict() | model.about)
        for name, rows in self.tests.items():
            embeddings = Embedder(model, hardware).embed_packed(clips[rows], self.packed_folder)
            write_embeddings(self.folder / name, embeddings)


@functools.lru_cache(maxsize=1)
def _read_inputs(folder: Path) -> list[pl.DataFrame]:
    return [pl.read_parquet(folder / f"{name}.parquet", glob=False) for name in ("clips", "sounds")]


def recipe_fingerprint(experiment: Experiment) -> str:
    """All that shapes a cell except its clips and seed, including any pretrained weights."""
    parts = []
    for settings in experiment.config.stages:
        encoder = check_recipe(settings).encoder
        pretrained = encoder if settings.initial_model else encoder.compute_features
        keys = {*TrainingSettings.model_fields, *EmbeddingSettings.model_fields}
        # Keys at their defaults are left out, so that a release that adds one keeps old cells.
        shaping = settings.model_dump(include=keys, exclude_defaults=True)
        parts.append([shaping, weights_fingerprint(pretrained)])
    return fingerprint(parts)


class Cells:
    """The cells of one design. A cell's folder is named after everything that went into it."""

    def __init__(self, experiment: Experiment, design: Design, recipe: str) -> None:
        self.experiment, self.design = experiment, design
        stages, packed_folder = experiment.config.stages, experiment.packed_folder
        sounds = augmentation_data.pack_sounds(
            augmentation_data.list_sounds(stages),
            packed_folder,
            experiment.folder / "rejected.csv",
            design.settings.max_rejected_share,
        )
        self.clips = augmentation_data.with_coded_copies(
            design.clips(), augmentation_data.codec_share(stages), packed_folder
        )
        self.recipe = fingerprint(recipe, content_fingerprint(sounds, "kind"))
        self.files = {
            test: f"{content_fingerprint(clips)}.npz" for test, clips in design.test_sets.items()
        }
        self.trials = {
            test: draw_trials(clips, design.settings.split_seed)
            for test, clips in design.test_sets.items()
        }
        self.root = experiment.folder.resolve()
        self.inputs = self.root / "inputs" / fingerprint(self.clips.write_csv(), sounds.write_csv())
        for name, table in {"clips": self.clips, "sounds": sounds}.items():
            write_parquet(self.inputs / f"{name}.parquet", table)

    def folder(self, cell: Cell) -> Path:
        clips = content_fingerprint(self.design.training_clips(cell), "spk_id", "language")
        return self.root / "cells" / fingerprint(self.recipe, clips, cell.sampling, cell.seed)

    def train(self, cells: list[Cell]) -> None:
        """Train those that lack any of their embeddings."""
        tests = {test: self._rows(clips) for test, clips in self.design.test_sets.items()}
        stages = self.experiment.config.stages
        packed_folder = self.experiment.packed_folder.resolve()
        tasks = []
        for cell in cells:
            wanted = {self.files[test]: tests[test] for test in self.design.tests_of(cell)}
            rows = self._rows(self.design.training_clips(cell))
            folder = self.folder(cell)
            tasks.append(CellTask(cell, folder, stages, self.inputs, packed_folder, rows, wanted))
        run_tasks(tasks, self.design.settings, self.experiment.folder)

    def _rows(self, clips: pl.DataFrame) -> Rows:
        return self.clips["ID"].search_sorted(clips["ID"]).to_numpy()

    def vectors(self, cell: Cell, test: EvalSet) -> Vectors:
        return read_embeddings(self.folder(cell) / self.files[test]).vectors

    def roc(self, cell: Cell, test: EvalSet) -> Roc:
        trials = self.trials[test]
        return Roc.of(cosine_scores(self.vectors(cell, test), trials), trials.is_target)

    def runs(self, languages: list[str], pair: str | None = None) -> pl.DataFrame:
        """The table `runs.csv`, on the standard speakers or on the bilinguals of `pair`."""
        rows = []
        for run in self.design.runs:
            for target in languages:
                for donor in (None, *languages):
                    roc = self.roc(self.design.cell(run, target, donor), EvalSet(target, pair))
                    rows.append((*run, target, donor, roc.auc, roc.eer))
        columns = ["sampling", "seed", "target", "donor", "auc", "eer"]
        return pl.DataFrame(rows, columns, orient="row")
