"""The clips and the trials of an audit, which are the same for all its models."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from samevoice.auditing.options import Options
from samevoice.auditing.sources import WHAT_TO_BRING, Live, Source, Stored
from samevoice.corpora import in_languages, read_corpus
from samevoice.corpora.corpus import Corpus
from samevoice.corpora.files import trial_lists_in
from samevoice.corpora.heard import was_heard
from samevoice.embeddings import Embeddings
from samevoice.errors import UserError, some_of
from samevoice.manifest import as_manifest, read_manifest
from samevoice.runtime.draws import shuffled
from samevoice.scoring.drawn_trials import draw_trials
from samevoice.steps.prepare import REJECTED, without_rejected
from samevoice.trials import Trials, find_rows, read_trials
from samevoice.trials.usable import keep_usable

# Without a limit, a few prolific speakers would give nearly all pairs.
MOST_CLIPS_OF_A_VOICE = 50
MOST_DRAWN_TRIALS = 2_000_000


@dataclass(frozen=True)
class Chosen:
    """`listed` is the user's or the corpus's trial list, with the ids of `clips`."""

    clips: pl.DataFrame
    listed: Trials | None
    list_name: str
    notes: list[str] = field(default_factory=list)


def choose_clips(data: Path | None, sources: Sequence[Source], options: Options) -> Chosen:
    corpus = _read(data, sources, options)
    clips, notes = corpus.clips, list[str]()
    name, listed = _trial_list(corpus, options)
    in_list = pl.lit(False) if listed is None else pl.col("ID").is_in(listed.ids.implode())
    for source in sources:
        if missing := len(clips) - (is_there := source.available(clips)).sum():
            notes.append(f"{missing:,} clips are left out, because {source.name} lacks them.")
            clips = clips.filter(is_there)
    for source in () if options.speakers_are_new else sources:
        heard = clips.filter(was_heard(clips, source.heard))
        if len(heard) == len(clips) or not heard.filter(in_list).is_empty():
            raise UserError(
                f"{source.name} was trained on {some_of(heard['spk_id'].unique().sort())}, so its "
                "error rates would flatter. Audit it on other speakers, or if these are other "
                "people under the same names, give --speakers_are_new."
            )
        if count := heard["spk_id"].n_unique():
            notes.append(f"{count:,} speakers are left out: {source.name} was trained on them.")
            clips = clips.join(heard, "spk_id", "anti", maintain_order="left")

    is_wanted = pl.int_range(pl.len()).over("spk_id", "language") < MOST_CLIPS_OF_A_VOICE
    if listed is not None:
        is_wanted &= pl.col("language").drop_nulls().n_unique().over("spk_id") > 1
    if any(isinstance(source, Live) for source in sources):
        # A recording that is listed twice would be tried against itself.
        place = [
            name for name in ("wav", "channel", "start", "stop", "vad") if name in clips.columns
        ]
        is_wanted &= pl.struct(place).is_first_distinct()
    return Chosen(shuffled(clips, "ID").filter(is_wanted | in_list).sort("ID"), listed, name, notes)


def _read(data: Path | None, sources: Sequence[Source], options: Options) -> Corpus:
    stored = [source for source in sources if isinstance(source, Stored)]
    needs_audio = len(stored) < len(sources)
    if data is not None and (needs_audio or options.corpus != "csv" or data.is_dir()):
        return read_corpus(options.corpus, data, options.languages)
    if data is not None:
        corpus = Corpus(read_manifest(data, required=("spk_id",)), trial_lists_in(data.parent))
    elif stored[0].embeddings.column("spk_id") is not None:
        corpus = Corpus(as_manifest(stored[0].embeddings.clips, Path(stored[0].name)))
    else:
        raise UserError(WHAT_TO_BRING)
    return in_languages(corpus, options.languages, data or Path(stored[0].name))


def _trial_list(corpus: Corpus, options: Options) -> tuple[str, Trials | None]:
    """The user's list, or else the corpus's first with labels if all languages are in use."""
    given = options.verification_file
    own = [] if options.languages else list(corpus.trial_lists.values())
    for path in [Path(given).expanduser()] if given else own:
        trials = read_trials(path).with_both_classes(path)
        if trials.labels is not None:
            rows = find_rows(
                trials.ids, corpus.clips["ID"], f"the corpus, though {path} lists them"
            )
            return path.name, replace(trials, ids=corpus.clips["ID"].gather(rows))
        if given:
            raise UserError(f"{path} has no labels, so it gives no error rates.")
    return "drawn", None


def embed_chosen(
    chosen: Chosen, sources: Sequence[Source], out: Path, limit: float
) -> list[Embeddings]:
    """Each model's embeddings of the clips that all of them could embed."""
    clips, made, rejected = chosen.clips, [], []
    for source in sources:
        embeddings, unusable = source.embed(clips, out)
        made.append(embeddings)
        rejected.append(unusable.select("ID", "reason"))
        reasons = pl.concat(rejected).unique("ID", keep="first")
        if len(reasons) > limit * len(clips):
            break
    listing = clips.drop("reason", strict=False).join(reasons, "ID", "left", maintain_order="left")
    usable = without_rejected(listing, out / REJECTED, limit)["ID"]
    if len(reasons):
        chosen.notes.append(f"{len(reasons):,} clips could not be used; see {REJECTED}.")
    each = [embeddings.take(find_rows(usable, embeddings.ids, "them")) for embeddings in made]
    return [replace(embeddings, clips=each[0].clips) for embeddings in each]


def overall_trials(chosen: Chosen, clips: pl.DataFrame, limit: float) -> Trials:
    """The trials behind the overall figures, as rows of `clips`."""
    if chosen.listed is None:
        voices = clips.n_unique(["spk_id", "language"])
        trials = draw_trials(
            clips, seed=0, per_speaker=min(200, MOST_DRAWN_TRIALS // voices // 3 + 1)
        )
        return trials.with_both_classes("With so few speakers or clips, the drawn list")
    listed = chosen.listed
    is_there = listed.ids.is_in(clips["ID"].implode()).to_numpy()
    kept, summary = keep_usable(listed, is_there, limit, chosen.list_name, "lack a usable clip")
    if summary:
        chosen.notes.append(f"{summary}, and are left out.")
    rows = find_rows(kept.ids, clips["ID"], "the usable clips")
    return Trials(clips["ID"], rows[kept.enrol], rows[kept.test], kept.labels)
