"""`samevoice embed`, and the model behind it and `samevoice verify`."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from samevoice.corpora.files import find_audio
from samevoice.embeddings import Embeddings, is_ours, write_embeddings
from samevoice.errors import UserError
from samevoice.inference.loading import load_encoder
from samevoice.inference.speaker_model import SpeakerModel
from samevoice.io.outputs import is_claimed, workspace_for
from samevoice.manifest import as_manifest, read_manifest, under

logger = logging.getLogger(__name__)


def load_speaker_model(
    model: str | Path, device: str = "auto", precision: str = "auto", batch_size: int | None = None
) -> SpeakerModel:
    """`model` is of any kind in `inference/kinds`, or a name on the hub."""
    return SpeakerModel(load_encoder(model, device, precision, batch_size))


def embed(
    model: str | Path, audio: Sequence[Path], out: Path, whole_clips: bool = False, **options: Any
) -> Embeddings:
    """Embed files, folders and manifests into one npz. `options` are `load_speaker_model`'s."""
    if out.suffix.lower() != ".npz" or out.is_dir():
        raise UserError(f"--out names the file to write, and must end in .npz, not {out}.")
    clips = list_clips(audio)
    with workspace_for(out):
        if out.exists() and (not is_ours(out) or is_claimed(out)):
            raise UserError(
                f"{out} is there already, and `samevoice embed` did not write it. "
                "Choose another --out, or move it away first."
            )
        embeddings = load_speaker_model(model, **options).embed_files(clips, whole_clips)
        write_embeddings(out, embeddings)
    logger.info("%s: %d embeddings of size %d.", out, *embeddings.vectors.shape)
    return embeddings


def list_clips(sources: Sequence[Path]) -> pl.DataFrame:
    """A file's id is its path as given. A lone folder's files go by their paths below it."""
    parts = []
    files: list[str] = []

    def add_files(ids: list[str], base: Path) -> None:
        if ids:
            listed = pl.DataFrame({"ID": ids}).with_columns(wav=under(base, pl.col("ID")))
            parts.append(as_manifest(listed.unique(maintain_order=True), base))

    for source in sources:
        if source.is_dir() and len(sources) == 1:
            add_files(find_audio(source), source)
        elif source.is_dir():
            files += ((source / name).as_posix() for name in find_audio(source))
        elif not source.exists():
            raise UserError(f"There is no file or folder {source}.")
        elif source.suffix.lower() in (".csv", ".tsv"):
            add_files(files, Path())
            files = []
            parts.append(read_manifest(source, required=("wav",)))
        else:
            files.append(source.as_posix())
    add_files(files, Path())
    return as_manifest(pl.concat(parts, how="diagonal"), sources[0])
