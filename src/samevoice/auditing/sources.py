"""Where an audit's vectors come from: a model that embeds the clips, or a file that holds them."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from samevoice.auditing.folder import as_file_name, embeddings_file, rounds_folder
from samevoice.auditing.options import Options
from samevoice.embeddings import KALDI, Embeddings, read_embeddings, write_embeddings
from samevoice.errors import UserError
from samevoice.inference.files import embed_resuming
from samevoice.inference.loading import load_speaker_model
from samevoice.inference.speaker_model import SpeakerModel
from samevoice.trials import match_ids

WHAT_TO_BRING = """\
An audit needs speech whose speakers are known. Bring a table with a row for each clip:

    wav,spk_id,language
    ana/001.wav,ana,es
    ana/002.wav,ana,ca

and give it as --data_folder TABLE.csv --out DIR. For a corpus as it unpacks, add --corpus \
commonvoice, tidyvoice, voxceleb, kaldi or folders.
What a change of language costs shows only in speakers who recorded in two languages: six at the \
least, and better thirty. A `text` or `session` column lets the report set the language against \
the words or the sitting."""


@dataclass(frozen=True)
class Stored:
    """An embeddings file. No audio is opened."""

    name: str
    embeddings: Embeddings
    heard: Collection[str] = ()

    def available(self, clips: pl.DataFrame) -> pl.Series:
        is_there = match_ids(clips["ID"], self.embeddings.ids).is_not_null()
        if not is_there.any():
            raise UserError(
                f"{self.name} holds none of the corpus's clips. Its ids look like "
                f"'{self.embeddings.ids[0]}', and the corpus's like '{clips['ID'][0]}'."
            )
        return is_there

    def embed(self, clips: pl.DataFrame, out: Path) -> tuple[Embeddings, pl.DataFrame]:
        given = self.embeddings.take(match_ids(clips["ID"], self.embeddings.ids).to_numpy())
        if (durations := given.column("duration")) is not None:
            clips = clips.with_columns(pl.col("duration").fill_null(durations))
        return replace(given, clips=clips), clips.clear().with_columns(reason=pl.lit(""))


@dataclass(frozen=True)
class Live:
    """A model of any kind. Its embeddings are kept, and a stopped job continues."""

    name: str
    model: SpeakerModel
    whole_clips: bool

    @property
    def heard(self) -> Collection[str]:
        return self.model.heard

    def available(self, clips: pl.DataFrame) -> pl.Series:
        return pl.repeat(True, len(clips), eager=True)

    def embed(self, clips: pl.DataFrame, out: Path) -> tuple[Embeddings, pl.DataFrame]:
        """The usable clips' embeddings, and the other clips with a `reason`."""
        rounds = out / rounds_folder()
        embeddings, unusable = embed_resuming(self.model.encoder, clips, rounds, self.whole_clips)
        if len(embeddings):
            write_embeddings(out / embeddings_file(self.name), embeddings)
        return embeddings, unusable


Source = Stored | Live


def open_sources(models: Sequence[str], options: Options, has_data: bool) -> list[Source]:
    if not has_data and not all(map(is_stored, models)):
        raise UserError(WHAT_TO_BRING)
    hardware = options.device, options.precision, options.batch_size
    if all(map(is_stored, models)) and (hardware != ("auto", "auto", None) or options.whole_clips):
        raise UserError(
            "With embeddings files alone no model is run, so leave out --device, --precision, "
            "--batch_size and --whole_clips."
        )
    return [
        Stored(name, read_embeddings(Path(model).expanduser()))
        if is_stored(model)
        else Live(name, load_speaker_model(model, *hardware), options.whole_clips)
        for name, model in zip(short_names(models), models, strict=True)
    ]


def is_stored(model: str) -> bool:
    return Path(model).suffix.lower() in (".npz", *KALDI)


def short_names(models: Sequence[str]) -> list[str]:
    """The ends of the models' names, as short as keeps them apart, also as file names.

    >>> short_names(["a/x.onnx", "runs/a/1986", "runs/b/1986"])
    ['x.onnx', 'a/1986', 'b/1986']
    """
    parts = [Path(model).parts or (model,) for model in models]
    names: list[str] = []
    for index, own in enumerate(parts):
        others = parts[:index] + parts[index + 1 :]
        depths = (n for n in range(1, len(own)) if all(own[-n:] != each[-n:] for each in others))
        name = str(Path(*own[-next(depths, len(own)) :]))
        is_taken = as_file_name(name).lower() in (as_file_name(each).lower() for each in names)
        names.append(f"{name} ({index + 1})" if is_taken else name)
    return names


def fingerprint_of(embeddings: Embeddings) -> str:
    """The model's, or failing that one of the vectors themselves."""
    if embeddings.model:
        return embeddings.model
    return hashlib.sha256(np.ascontiguousarray(embeddings.vectors).data).hexdigest()[:20]
