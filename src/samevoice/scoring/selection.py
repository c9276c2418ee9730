"""Choose a back end by cross-validation over groups of speakers, with some groups kept out."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np
import polars as pl

from samevoice.embeddings import numbered
from samevoice.scoring.bootstrap import Speakers
from samevoice.scoring.calibration import best_scales
from samevoice.scoring.candidates import COSINE, Candidate, Fitter
from samevoice.scoring.drawn_trials import draw_trials
from samevoice.scoring.evidence import SMALLEST_GAIN, mean_and_margin
from samevoice.scoring.metrics import trial_costs
from samevoice.scoring.scatter import Scatter
from samevoice.scoring.scorer import Scorer
from samevoice.trials import Labels, Rows, Scores, Trials
from samevoice.vectors import Vectors

FEWEST_JUDGES = 10
# A gain of this share of the cost need only clear half its 95% margin. The whole margin would
# leave some folds of a small corpus on cosine by chance, and so blur the pooled scores.
LARGE_GAIN = 0.15
# Beyond these, a seeded sample of each group judges. All of it still fits.
MOST_JUDGES, MOST_CLIPS_PER_VOICE, PAIRS_PER_SPEAKER = 100, 6, 30

Groups = frozenset[int]


def voices_of(clips: pl.DataFrame) -> pl.DataFrame:
    """Each clip's `row`, `ID`, `spk_id` and `language`. Unknown languages count as one."""
    language = pl.col("language") if "language" in clips.columns else pl.lit(None)
    voices = clips.select("ID", "spk_id", language=language.cast(pl.String).fill_null(""))
    return voices.with_row_index("row")


def sample_trials(voices: pl.DataFrame, most_speakers: int) -> Trials:
    """Trials within and across languages, over the `row`s of a bounded sample of `voices`."""
    rng = np.random.default_rng(0)
    voices = voices.sort("ID")[rng.permutation(len(voices))]
    voices = voices.filter(pl.int_range(pl.len()).over("spk_id", "language") < MOST_CLIPS_PER_VOICE)
    # Speakers of several languages come first, then those with a target trial to give.
    worth = voices.group_by("spk_id", maintain_order=True).agg(
        multilingual=pl.col("language").n_unique() > 1, repeated=pl.len() > 1
    )
    best = worth.sort("multilingual", "repeated", descending=True, maintain_order=True)
    voices = voices.filter(pl.col("spk_id").is_in(best["spk_id"].head(most_speakers).implode()))
    clips = voices.drop("row").with_columns(gender=pl.lit(None, pl.String))
    drawn = draw_trials(clips, 0, PAIRS_PER_SPEAKER)
    rows = voices["row"].to_numpy()
    return Trials(pl.Series("ID", [], pl.String), rows[drawn.enrol], rows[drawn.test], drawn.labels)


def scores_of(scorers: Sequence[Scorer], vectors: Vectors, enrol: Rows, test: Rows) -> Scores:
    """A row for each scorer. Only the rows of `vectors` that the trials use are mapped."""
    used, sides = np.unique(np.concatenate([enrol, test]), return_inverse=True)
    vectors, enrol, test = vectors[used], sides[: len(enrol)], sides[len(enrol) :]
    return np.array([scorer.scores(vectors, enrol, test) for scorer in scorers])


@dataclass(frozen=True)
class Choice:
    candidate: Candidate
    scorer: Scorer


@dataclass(frozen=True)
class _Evidence:
    """Each candidate's best scale on held-out trials, and a row of what each trial then costs."""

    slopes: Scores
    offsets: Scores
    costs: Scores
    is_target: Labels
    speakers: Speakers

    @property
    def cllrs(self) -> Scores:
        targets, others = self.costs[:, self.is_target], self.costs[:, ~self.is_target]
        return (targets.mean(axis=1) + others.mean(axis=1)) / 2

    @property
    def best(self) -> int:
        return int(np.argmin(self.cllrs))

    def beats(self, one: int, other: int) -> bool:
        gains = self.costs[other] - self.costs[one]
        gain, margin = mean_and_margin(gains, self.is_target, self.speakers)
        if gain > LARGE_GAIN * self.cllrs[other]:
            margin /= 2
        return gain > max(margin, SMALLEST_GAIN)


class Selection:
    """Speakers dealt into `count` groups, each with its sums and its own trials."""

    def __init__(
        self, voices: pl.DataFrame, vectors: Vectors, candidates: Sequence[Candidate], count: int
    ) -> None:
        self.vectors, self.candidates = vectors, candidates
        self.speakers, languages = numbered(voices["spk_id"]), numbered(voices["language"])
        self.group_of_clip = _deal(voices, count)[self.speakers]
        self.scatters, self.trials = {}, {}
        for group in np.unique(self.group_of_clip).tolist():
            rows = np.flatnonzero(self.group_of_clip == group)
            self.scatters[group] = Scatter.of(
                vectors[rows], self.speakers[rows], languages[rows], languages.max() + 1
            )
            self.trials[group] = sample_trials(voices[rows], MOST_JUDGES)
        self._held_out: dict[Groups, dict[int, Scores]] = {}

    def best(self) -> Scorer:
        """The candidate that does best, or the first if nothing tells, fitted on everyone."""
        evidence = self._evidence(frozenset())
        return self._fitter(frozenset()).fit(self.candidates[evidence.best if evidence else 0])

    def choose(self, without: Groups) -> Choice:
        """The best candidate if it beats cosine, and on cosine's scale. Else cosine."""
        evidence, plain = self._evidence(without), self.candidates.index(COSINE)
        if evidence is not None:
            best, slopes, offsets = evidence.best, evidence.slopes, evidence.offsets
            if evidence.beats(best, plain) and min(slopes[best], slopes[plain]) > 0:
                scorer = self._fitter(without).fit(self.candidates[best])
                slope = float(slopes[best] / slopes[plain])
                shift = float((offsets[best] - offsets[plain]) / slopes[plain])
                return Choice(self.candidates[best], scorer.rescaled(slope, shift))
        return Choice(COSINE, Scorer.cosine(self.vectors.shape[1]))

    def _evidence(self, without: Groups) -> _Evidence | None:
        """None where too few of the other groups' speakers can judge."""
        judges = {group: each for group, each in self.trials.items() if group not in without}
        if len(judges) < 2:
            return None
        enrol = self.speakers[np.concatenate([each.enrol for each in judges.values()])]
        test = self.speakers[np.concatenate([each.test for each in judges.values()])]
        is_target = enrol == test
        if len(np.unique(enrol[is_target])) < FEWEST_JUDGES or is_target.all():
            return None
        scores = np.hstack([self._scores_without(without | {group})[group] for group in judges])
        slopes, offsets = best_scales(scores, is_target)
        costs = trial_costs(slopes[:, None] * scores + offsets[:, None], is_target)
        speakers = Speakers(enrol, test, self.speakers.max() + 1)
        return _Evidence(slopes, offsets, costs, is_target, speakers)

    def _scores_without(self, groups: Groups) -> dict[int, Scores]:
        """Each of the groups' own trials, by every candidate as fitted on the other groups."""
        if groups not in self._held_out:
            fitter = self._fitter(groups)
            scorers = [fitter.fit(candidate) for candidate in self.candidates]
            self._held_out[groups] = {group: self._score(group, scorers) for group in groups}
        return self._held_out[groups]

    def _score(self, group: int, scorers: Sequence[Scorer]) -> Scores:
        trials = self.trials[group]
        return scores_of(scorers, self.vectors, trials.enrol, trials.test)

    def _fitter(self, without: Groups) -> Fitter:
        kept = [scatter for group, scatter in self.scatters.items() if group not in without]
        return Fitter(reduce(add, kept))


def _deal(voices: pl.DataFrame, count: int) -> Rows:
    """Each speaker's group. Those with the same languages are spread evenly, at random."""
    spoken = voices.group_by("spk_id").agg(pl.col("language").unique().sort().str.join(" "))
    kinds = numbered(spoken.sort("spk_id")["language"])
    order = np.lexsort((np.random.default_rng(0).permutation(len(kinds)), kinds))
    return np.argsort(order) % count
