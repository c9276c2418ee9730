"""What adaptation does to simulated speakers, and how often its interval holds the truth.

Run as `python -m benchmarks.adaptation`. It prints the table of `docs/scoring.md`.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from samevoice.embeddings import Embeddings
from samevoice.report.text import markdown_table
from samevoice.scoring import Roc, Speakers
from samevoice.scoring.adaptation import cross_fit, with_luck_of_fitting
from samevoice.scoring.back_end import BackEnd
from samevoice.scoring.bootstrap import eer_replicates, interval
from samevoice.scoring.cosine import cosine_scores
from samevoice.trials import Trials
from samevoice.vectors import Vectors

SIZE, CLIPS, NEW_SPEAKERS = 32, 3, 20_000
# Speakers -> corpora drawn.
TRIES = {5: 50, 20: 50, 100: 25}


@dataclass(frozen=True)
class Population:
    """For each axis: the deviations of voices and of clips, the languages' gap, and the mean."""

    voices: Vectors
    clips: Vectors
    gap: Vectors
    mean: Vectors

    def draw(self, rng: np.random.Generator, speakers: int, clips: int) -> Vectors:
        """Of shape (speakers, 2 languages, clips, size). Some speakers vary more than others."""
        voices = self.voices * rng.normal(size=(speakers, 1, 1, SIZE))
        unsteadiness = rng.lognormal(0, 0.15, (speakers, 1, 1, 1))
        noise = unsteadiness * self.clips * rng.normal(size=(speakers, 2, clips, SIZE))
        languages = np.array([-0.5, 0.5])[:, None, None] * self.gap
        return (self.mean + voices + languages + noise).astype(np.float32)


def populations() -> dict[str, Population]:
    rng, even, none = np.random.default_rng(7), np.ones(SIZE), np.zeros(SIZE)
    falling = 1 / np.sqrt(np.arange(1, SIZE + 1))
    falling /= np.sqrt(np.mean(falling**2))
    gap, mean = rng.normal(size=(2, SIZE))
    return {
        "Isotropic, no gap": Population(even, 0.9 * even, none, none),
        "Isotropic, small gap": Population(even, 0.9 * even, 0.45 * gap, none),
        "Anisotropic, no gap": Population(falling, 0.7 * falling, none, none),
        "Anisotropic, large gap": Population(
            falling, 0.7 * rng.permutation(falling), 0.7 * gap, mean
        ),
    }


def one_try(vectors: Vectors, strangers: Vectors) -> dict[str, float]:
    """Over all pairs of clips in different languages."""
    speaker, language, _ = np.indices(vectors.shape[:3]).reshape(3, -1)
    clips = pl.DataFrame({"ID": range(len(speaker)), "spk_id": speaker, "language": language})
    embeddings = Embeddings(clips.cast(pl.String), vectors.reshape(-1, SIZE))
    enrol, test = np.nonzero(language[:, None] < language)
    trials = Trials(embeddings.ids, enrol, test, speaker[enrol] == speaker[test])
    speakers, fitted = Speakers.of(trials, clips["spk_id"]), cross_fit(embeddings)
    adapted, plain = fitted.scores(trials), cosine_scores(embeddings.vectors, trials)
    after, before = (eer_replicates(each, trials.is_target, speakers) for each in (adapted, plain))
    low, high = interval(with_luck_of_fitting(after))
    return {
        "cosine": Roc.of(plain, trials.is_target).eer,
        "adapted": Roc.of(adapted, trials.is_target).eer,
        "low": low,
        "high": high,
        "harms": interval(after - before)[0] > 0,
        "saved": eer_of_strangers(fitted.back_end(), strangers),
    }


def eer_of_strangers(back_end: BackEnd, strangers: Vectors) -> float:
    enrol, test = strangers[:, 0, 0], strangers[:, 1, 0]
    scores = [back_end.score(enrol, side) for side in (test, np.roll(test, 1, axis=0))]
    return Roc.of(np.concatenate(scores), np.repeat([True, False], len(strangers))).eer


def simulate(population: Population, speakers: int) -> pl.DataFrame:
    rng = np.random.default_rng([1, speakers])
    strangers = population.draw(rng, NEW_SPEAKERS, 1)
    corpora = (population.draw(rng, speakers, CLIPS) for _ in range(TRIES[speakers]))
    return pl.DataFrame([one_try(vectors, strangers) for vectors in corpora])


def figures(tries: pl.DataFrame) -> list[str]:
    eers = [f"{tries[name].mean():.2%}" for name in ("cosine", "adapted", "saved")]
    truths = pl.col("adapted").mean(), pl.col("saved")
    covered = [tries.select(truth.is_between("low", "high").mean()).item() for truth in truths]
    return [*eers, f"{tries['harms'].sum()} of {len(tries)}", *(f"{each:.0%}" for each in covered)]


if __name__ == "__main__":
    header = ["Embeddings", "Speakers", "Cosine", "Cross-fitted", "Saved", "Harms"]
    rows = [[*header, "Holds the mean", "Holds the saved"]]
    for name, population in populations().items():
        rows += [[name, str(count), *figures(simulate(population, count))] for count in TRIES]
    print(markdown_table(rows))
