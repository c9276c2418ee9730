"""`samevoice embed`: files, folders and manifests to one npz."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from samevoice.corpora.files import find_audio
from samevoice.embeddings import Embeddings, is_ours, write_embeddings
from samevoice.errors import UserError
from samevoice.inference.files import (
    absent_files,
    embed_resuming,
    refuse_unusable,
)
from samevoice.inference.loading import load_speaker_model
from samevoice.inference.unusable import MOST_PROBLEMS_SHOWN
from samevoice.io.outputs import is_claimed, workspace_for
from samevoice.io.storage import fingerprint
from samevoice.io.tables import write_table
from samevoice.manifest import as_manifest, is_listing, read_manifest, under
from samevoice.runtime.parallel import rank_and_count
from samevoice.steps.prepare import REJECTED

logger = logging.getLogger(__name__)


def embed(
    model: str | Path, audio: Sequence[Path], out: Path, whole_clips: bool = False, **options: Any
) -> Embeddings:
    """Embed files, folders and manifests into one npz. `options` are `load_speaker_model`'s.

    Finished work outlasts a stop or an unusable clip, and the same call continues from it.
    """
    if out.suffix.lower() != ".npz" or out.is_dir():
        raise UserError(f"--out names the file to write, and must end in .npz, not {out}.")
    clips = list_clips(audio)

    def embed_into(workspace: Path) -> tuple[Embeddings, pl.DataFrame]:
        encoder = load_speaker_model(model, **options).encoder
        # An encoder's fingerprint is the same in every precision, and its vectors are not.
        rounds = workspace / fingerprint(options.get("precision", "auto"))
        return embed_resuming(encoder, clips, rounds, whole_clips)

    if rank_and_count()[0] > 0:
        # The first rank holds the lock on this folder, and writes the result.
        return embed_into(out.resolve().with_name(f".making-{out.resolve().name}"))[0]
    with workspace_for(out) as workspace:
        if out.exists() and (not is_ours(out) or is_claimed(out)):
            raise UserError(
                f"{out} is there already, and `samevoice embed` did not write it. "
                "Choose another --out, or move it away first."
            )
        _refuse(absent_files(clips), workspace, "Mend them, or leave them out.")
        embeddings, unusable = embed_into(workspace)
        cure = "Mend them or leave them out, and run this again: the other clips' work is kept."
        _refuse(unusable, workspace, cure)
        write_embeddings(out, embeddings)
    logger.info("%s: %d embeddings of size %d.", out, *embeddings.vectors.shape)
    return embeddings


def _refuse(unusable: pl.DataFrame, workspace: Path, cure: str) -> None:
    if len(unusable) > MOST_PROBLEMS_SHOWN:
        write_table(workspace / REJECTED, unusable.select("ID", "wav", "reason"))
        cure = f"All are listed in {workspace / REJECTED}. {cure}"
    refuse_unusable(unusable, cure)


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
        elif is_listing(source):
            add_files(files, Path())
            files = []
            parts.append(read_manifest(source, required=("wav",)))
        else:
            files.append(source.as_posix())
    add_files(files, Path())
    return as_manifest(pl.concat(parts, how="diagonal"), sources[0])
