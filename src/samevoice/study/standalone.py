"""The analyses that need no training: on any model, any embeddings, or any table of runs."""

import hashlib
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from samevoice.config.settings import StudySettings
from samevoice.corpora.heard import was_heard
from samevoice.crosslingual.bilingual import evaluate_pair
from samevoice.crosslingual.cltm import Gains, read_runs, transfer_matrix
from samevoice.crosslingual.compensation import compensate_pair
from samevoice.crosslingual.distances import read_distances
from samevoice.crosslingual.families import check_families
from samevoice.crosslingual.same_speakers import Bilinguals, cross_language_trials
from samevoice.crosslingual.shift import measure_shift
from samevoice.embeddings import Embeddings, Vectors, read_embeddings
from samevoice.errors import UserError
from samevoice.io.outdated import set_aside_outdated
from samevoice.io.outputs import as_seen_from, claimed
from samevoice.io.storage import safe_name
from samevoice.manifest import read_manifest
from samevoice.runtime.draws import shuffled
from samevoice.scoring.projection import language_directions, write_directions
from samevoice.study.folder import ONE_MODEL_OUTPUTS, RUNS_OUTPUTS
from samevoice.study.results import StudyResults, publish
from samevoice.trials import Rows, find_rows, write_trials

MOST_CLIPS_IN_TRIALS = 20
MOST_CLIPS_TO_EMBED = 50

Embed = Callable[[pl.DataFrame], Embeddings]


def cltm_from_runs(runs: Path, out: Path, families: dict[str, str]) -> None:
    table = read_runs(runs)
    try:
        gains = Gains.of(table)
    except UserError as error:
        raise UserError(f"{runs}: {error}") from None
    check_families(families, gains.languages, "--families")
    with claimed(out, RUNS_OUTPUTS, {"runs": as_seen_from(out, runs)}):
        set_aside_outdated(out, RUNS_OUTPUTS, table.write_csv())
        publish(StudyResults(runs.stem, cltm=transfer_matrix(gains, families)), out, "cltm")


@dataclass(frozen=True)
class Pair:
    """The bilinguals of the pivot and `language`. Trials use the rows `balanced`, the shift all.

    `models` gives one model's vectors at a time, since all of a study's can fill gigabytes.
    """

    language: str
    clips: pl.DataFrame
    balanced: Rows
    models: Callable[[], Iterable[Vectors]]
    distance: float | None
    p_target: float
    seed: int = 0

    def analyse(self, analyses: tuple[str, ...], results: StudyResults, folder: Path) -> None:
        """Add this language to `results`."""
        tested = self.clips[self.balanced]
        verification = evaluate_pair(tested, self._tested_vectors(), self.seed, self.p_target)
        if "bilingual" in analyses:
            remedies = compensate_pair(tested, self._tested_vectors(), self.seed, self.p_target)
            results.bilingual[self.language] = verification | {"compensation": remedies}
            name = f"trials-{safe_name(results.pivot)}-{safe_name(self.language)}.txt"
            write_trials(folder / "lists" / name, cross_language_trials(tested, self.seed))
        if "shift" in analyses:
            degradation = verification["degradation"]
            beside = {key: degradation[key] for key in ("eer_change", "eer_change_interval")}
            shift = measure_shift(self.clips, results.pivot, self.models(), self.seed)
            results.shift[self.language] = shift | beside | {"distance": self.distance}

    def _tested_vectors(self) -> Iterable[Vectors]:
        return (vectors[self.balanced] for vectors in self.models())


@dataclass(frozen=True)
class SingleModelAnalysis:
    """`name` is `bilingual` or `shift`."""

    name: str
    manifest: Path
    settings: StudySettings
    out: Path
    p_target: float

    def of_model(self, embed: Embed, title: str, weights: str, heard: Collection[str]) -> None:
        """`weights` is the model's fingerprint, and `heard` its hashed training speakers."""
        clips = read_manifest(self.manifest, ("wav", "spk_id", "language"))
        turn = pl.int_range(pl.len()).over("spk_id", "language")
        some = shuffled(clips, "ID").filter(turn < MOST_CLIPS_TO_EMBED).sort("ID")
        self._run(clips, some, embed, title, weights, heard)

    def of_embeddings(self, path: Path) -> None:
        listed = read_manifest(self.manifest, ("spk_id", "language"))
        given = read_embeddings(path)

        def look_up(clips: pl.DataFrame) -> Embeddings:
            return replace(given.take(find_rows(clips["ID"], given.ids, str(path))), clips=clips)

        weights = given.model or hashlib.sha256(given.vectors.tobytes()).hexdigest()[:20]
        self._run(listed, listed, look_up, path.name, weights, heard=())

    def _run(
        self,
        listed: pl.DataFrame,
        clips: pl.DataFrame,
        embed: Embed,
        title: str,
        weights: str,
        heard: Collection[str],
    ) -> None:
        bilinguals = Bilinguals.find(clips, str(self.settings.pivot), self.settings)
        bilinguals.require_any()
        distances = read_distances(self.settings.language_distances, bilinguals.clips)
        theirs = pl.concat(bilinguals.clips.values()).unique("ID", maintain_order=True)
        results = StudyResults(title, bilinguals.pivot, left_out=bilinguals.left_out)
        if count := theirs.filter(was_heard(theirs, heard))["spk_id"].n_unique():
            results.data_notes.append(
                f"The model was trained on {count:,} of these speakers, going by their names, so "
                "the figures do not hold for new speakers."
            )
        with claimed(self.out, ONE_MODEL_OUTPUTS, {"model": weights}):
            embeddings = embed(theirs)
            labels = listed.select("ID", "spk_id", "language", "gender").write_csv()
            choices = self.settings.model_dump(exclude={"language_distances"})
            set_aside_outdated(self.out, ONE_MODEL_OUTPUTS, labels, choices)
            self._analyse(bilinguals, embeddings, distances, results)

    def _analyse(
        self,
        bilinguals: Bilinguals,
        embeddings: Embeddings,
        distances: dict[str, float],
        results: StudyResults,
    ) -> None:
        for language, theirs in bilinguals.clips.items():
            models = [embeddings.vectors[find_rows(theirs["ID"], embeddings.ids, results.title)]]
            tested = bilinguals.balanced(language, MOST_CLIPS_IN_TRIALS, seed=0)
            balanced = find_rows(tested["ID"], theirs["ID"], results.title)
            distance = distances.get(language)
            pair = Pair(language, theirs, balanced, models.copy, distance, self.p_target)
            pair.analyse((self.name,), results, self.out)
        if self.name == "bilingual":
            directions = language_directions(embeddings)
            write_directions(self.out / "projection.npz", directions, embeddings.model)
        publish(results, self.out, self.name)
