"""The name of every file in a run's folder."""

from pathlib import Path

from samevoice.experiment.setup import LOG, SAVED_CONFIG
from samevoice.inference.model import RECORD
from samevoice.io.outputs import Outputs
from samevoice.steps.prepare import REJECTED
from samevoice.steps.score import METRICS, SCORES

SPLITS = {"train": "Training", "valid": "Validation", "test": "Test"}


class RunFolder:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.report = root / "report.html"
        self.metrics = root / METRICS
        self.model = root / "model"
        self.model_record = self.model / RECORD
        self.checkpoints = root / "save"
        self.training_stamp = root / "training.json"
        self.train_log = root / "train_log.txt"
        self.data = root / "data"
        self.data_stamp = self.data / "prepared.json"
        self.rejected = self.data / REJECTED
        self.left_out = self.data / "left_out.csv"
        self.valid_trials = self.data / "valid_trials.txt"

    def earlier(self, epochs: int) -> "RunFolder":
        """The model and results as they were before more epochs were added."""
        return RunFolder(self.root / "earlier" / f"{epochs}-epochs")

    def manifest(self, split: str) -> Path:
        return self.data / f"{split}.csv"

    def table(self, name: str) -> Path:
        return self.data / f"{name}.parquet"

    def trials(self, name: str) -> Path:
        return self.data / "trials" / f"{name}.txt"

    def embeddings(self, name: str) -> Path:
        return self.root / "embeddings" / f"{name}.npz"

    def scores(self, name: str, is_first_list: bool) -> Path:
        return self.root / (SCORES if is_first_list else f"scores-{name}.txt")


def _outputs(at: RunFolder) -> Outputs:
    results = [at.report, at.metrics, at.scores("*", True), at.scores("*", False), SAVED_CONFIG]
    results += [*map(at.manifest, SPLITS), at.valid_trials, at.trials("*")]
    work = [at.data, at.model, at.embeddings("*").parent, at.checkpoints, at.training_stamp, LOG]
    work += [at.train_log, at.earlier(0).root.parent]
    return Outputs("train", tuple(map(str, results)), tuple(map(str, work)), str(at.data_stamp))


OUTPUTS = _outputs(RunFolder(Path()))
