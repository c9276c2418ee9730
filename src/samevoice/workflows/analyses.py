"""The analyses that need no training: on any model, any embeddings, or any table of runs."""

from collections.abc import Callable, Iterable
from pathlib import Path

import polars as pl

from samevoice.crosslingual.bilingual import evaluate_pair
from samevoice.crosslingual.cltm import Gains, read_runs, transfer_matrix
from samevoice.crosslingual.compensation import compensate_pair
from samevoice.crosslingual.distances import read_distances
from samevoice.crosslingual.same_speakers import Bilinguals, cross_language_trials
from samevoice.crosslingual.shift import measure_shift
from samevoice.embeddings import Embeddings, Vectors, read_embeddings
from samevoice.errors import UserError
from samevoice.manifest import read_manifest, shuffled
from samevoice.report.study import StudyResults, publish
from samevoice.scoring.projection import language_directions, write_directions
from samevoice.settings import StudySettings
from samevoice.storage import safe_name
from samevoice.trials import Rows, find_rows, write_trials

MOST_CLIPS_IN_TRIALS = 20
MOST_CLIPS_TO_EMBED = 50


def cltm_from_runs(runs: Path, out: Path, families: dict[str, str]) -> None:
    table = read_runs(runs)
    try:
        gains = Gains.of(table)
    except UserError as error:
        raise UserError(f"{runs}: {error}") from None
    publish(StudyResults(runs.stem, cltm=transfer_matrix(gains, families)), out, "cltm")


def analyse_model(
    analysis: str,
    manifest: Path,
    source: Path | Callable[[pl.DataFrame], Embeddings],
    pivot: str,
    out: Path,
    limits: StudySettings,
    title: str,
) -> None:
    """`bilingual` or `shift`, on a file of embeddings or on a function that embeds clips."""
    columns = ("spk_id", "language") if isinstance(source, Path) else ("wav", "spk_id", "language")
    distances = read_distances(limits.language_distances)
    clips = read_manifest(manifest, columns)
    if not isinstance(source, Path):
        turn = pl.int_range(pl.len()).over("spk_id", "language")
        clips = shuffled(clips, "ID").filter(turn < MOST_CLIPS_TO_EMBED).sort("wav", "ID")
    bilinguals = Bilinguals.find(
        clips, pivot, limits.min_bilingual_speakers, limits.min_bilingual_clips
    )
    bilinguals.require_any()
    used = pl.concat(bilinguals.clips.values()).unique("ID", maintain_order=True)
    if isinstance(source, Path):
        given = read_embeddings(source)
        embeddings = Embeddings(used, given.vectors[find_rows(used["ID"], given.ids, str(source))])
    else:
        embeddings = source(used)

    results = StudyResults(title, pivot, left_out=bilinguals.left_out)
    for pair, theirs in bilinguals.clips.items():
        vectors = embeddings.vectors[find_rows(theirs["ID"], embeddings.ids, title)]
        balanced = find_rows(
            bilinguals.balanced(pair, MOST_CLIPS_IN_TRIALS, 0)["ID"], theirs["ID"], title
        )
        analyse_pair(
            results, (analysis,), pair, theirs, balanced, [vectors].copy, distances, out, 0
        )
    if analysis == "bilingual":
        write_directions(out / "projection.npz", language_directions(embeddings))
    publish(results, out, analysis)


def analyse_pair(
    results: StudyResults,
    analyses: tuple[str, ...],
    pair: str,
    clips: pl.DataFrame,
    balanced: Rows,
    models: Callable[[], Iterable[Vectors]],
    distances: dict[str, float],
    folder: Path,
    seed: int,
) -> None:
    """Add one language to `results`. Trials use the rows `balanced`, and the shift uses all."""
    tested = clips[balanced]
    verification = evaluate_pair(tested, (vectors[balanced] for vectors in models()), seed)
    if "bilingual" in analyses:
        remedies = compensate_pair(tested, (vectors[balanced] for vectors in models()), seed)
        results.bilingual[pair] = verification | {"compensation": remedies}
        name = f"trials-{safe_name(results.pivot)}-{safe_name(pair)}.txt"
        write_trials(folder / "lists" / name, cross_language_trials(tested, seed))
    if "shift" in analyses:
        degradation = verification["degradation"]
        beside = {key: degradation[key] for key in ("eer_change", "eer_change_interval")}
        shift = measure_shift(clips, results.pivot, models(), seed)
        results.shift[pair] = shift | beside | {"distance": distances.get(pair)}
