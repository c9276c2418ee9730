"""Held-out speakers, on whom a model is validated and its threshold is set."""

from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from samevoice.inference.files import conditions_of
from samevoice.inference.model import Model
from samevoice.inference.torch_encoder import TorchEncoder
from samevoice.manifest import read_manifest
from samevoice.run.data import RunData
from samevoice.runtime.hardware import Hardware
from samevoice.scoring import Speakers, score_ladder
from samevoice.scoring.drawn_trials import draw_trials
from samevoice.training.choice import Validation
from samevoice.trials import Scores, Trials


@dataclass(frozen=True)
class HeldOut:
    """Without a `packed_folder`, the clips are read from their files."""

    clips: pl.DataFrame
    trials: Trials
    hardware: Hardware
    packed_folder: Path | None = None

    @classmethod
    def of_run(cls, data: RunData, packed_folder: Path, hardware: Hardware) -> "HeldOut | None":
        """The run's validation speakers, if it has any."""
        trials = data.validation_trials()
        return None if trials is None else cls(data.table("valid"), trials, hardware, packed_folder)

    @classmethod
    def of_manifest(cls, path: Path, hardware: Hardware) -> "HeldOut":
        clips = read_manifest(path)
        return cls(clips, draw_trials(clips, seed=0), hardware)

    @property
    def speakers(self) -> Speakers:
        return Speakers.among(self.trials, self.clips)

    def scores(self, model: Model) -> Scores:
        embedder = TorchEncoder(model, self.hardware)
        if self.packed_folder is None:
            embeddings = embedder.embed_files(self.clips)
        else:
            embeddings = embedder.embed_packed(self.clips, self.packed_folder)
        return score_ladder(self.trials, embeddings)["cosine"]

    def validate(self, model: Model) -> Validation:
        return Validation(self.scores(model), self.trials.is_target, self.speakers)

    def with_threshold(self, model: Model, validation: Validation) -> Model:
        about = {
            "threshold_source": f"equal error rates on {self.speakers.count} validation speakers",
            "threshold_conditions": conditions_of(self.clips, self.packed_folder),
            "valid_eer": validation.roc.eer,
        }
        return replace(model, threshold=validation.roc.eer_threshold, about=model.about | about)
