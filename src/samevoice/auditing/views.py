"""`bilingual` and `shift` of one model, or of its embeddings."""

import hashlib
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from samevoice.config.settings import StudySettings
from samevoice.corpora.heard import was_heard
from samevoice.crosslingual.distances import read_distances
from samevoice.crosslingual.pair import Pair
from samevoice.crosslingual.same_speakers import Bilinguals
from samevoice.embeddings import Embeddings, read_embeddings
from samevoice.io.outdated import set_aside_outdated
from samevoice.io.outputs import Outputs, claimed
from samevoice.manifest import read_manifest
from samevoice.report import files_of
from samevoice.report.bilingual import bilingual_chapter
from samevoice.report.chapters import Chapter, Report
from samevoice.report.shift import shift_chapter
from samevoice.runtime.draws import shuffled
from samevoice.scoring.projection import language_directions, write_directions
from samevoice.trials import find_rows
from samevoice.vectors import Vectors

MOST_CLIPS_IN_TRIALS = 20
MOST_CLIPS_TO_EMBED = 50
Embed = Callable[[pl.DataFrame], Embeddings]

OUTPUTS = Outputs(
    "bilingual",
    (
        *files_of("bilingual", "shift"),
        "shift.tex",
        "left_out.json",
        "projection.npz",
        "lists/trials-*.txt",
    ),
)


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
        notes = []
        if count := theirs.filter(was_heard(theirs, heard))["spk_id"].n_unique():
            notes.append(
                f"The model was trained on {count:,} of these speakers, going by their names, so "
                "the figures do not hold for new speakers."
            )
        with claimed(self.out, OUTPUTS, {"model": weights}):
            embeddings = embed(theirs)
            labels = listed.select("ID", "spk_id", "language", "gender").write_csv()
            choices = self.settings.model_dump(exclude={"language_distances"})
            set_aside_outdated(self.out, OUTPUTS, labels, choices)
            pairs = [
                self._pair(bilinguals, language, embeddings, distances.get(language), title)
                for language in bilinguals.clips
            ]
            chapter = self._chapter(bilinguals.pivot, pairs, embeddings)
            Report(title, {self.name: chapter}, bilinguals.left_out, notes).publish(
                self.out, self.name
            )

    def _pair(
        self,
        bilinguals: Bilinguals,
        language: str,
        embeddings: Embeddings,
        distance: float | None,
        title: str,
    ) -> Pair:
        clips = bilinguals.clips[language]
        tested = bilinguals.balanced(language, MOST_CLIPS_IN_TRIALS, seed=0)
        balanced = find_rows(tested["ID"], clips["ID"], title)
        rows = find_rows(clips["ID"], embeddings.ids, title)

        def models() -> list[Vectors]:
            return [embeddings.vectors[rows]]

        return Pair(bilinguals.pivot, language, clips, balanced, models, distance, self.p_target)

    def _chapter(self, pivot: str, pairs: list[Pair], embeddings: Embeddings) -> Chapter:
        if self.name == "shift":
            return shift_chapter(pivot, {pair.language: pair.shift() for pair in pairs})
        result = {pair.language: pair.verification() for pair in pairs}
        for pair in pairs:
            pair.save_trials(self.out / "lists")
        directions = language_directions(embeddings)
        write_directions(self.out / "projection.npz", directions, embeddings.model)
        return bilingual_chapter(pivot, result)
