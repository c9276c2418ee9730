"""Kaldi data folders: one with a `wav.scp`, or several side by side such as `train` and `test`."""

import re
from collections.abc import Iterable
from pathlib import Path

import polars as pl

from samevoice.corpora.corpus import Corpus
from samevoice.corpora.files import trial_lists_in
from samevoice.errors import UserError
from samevoice.manifest import as_manifest, read_manifest


def read(folder: Path, _languages: object) -> Corpus:
    parts = [folder]
    if not (folder / "wav.scp").exists():
        # WeSpeaker keeps noises and room responses beside the speech, with no speakers.
        listings = sorted(folder.glob("[!.]*/wav.scp"))
        parts = [path.parent for path in listings if path.parent.name not in ("musan", "rirs")]
    if not parts:
        raise UserError(f"There is no wav.scp in {folder} or in the folders directly below it.")
    found = {part: lists for part in (folder, *parts) if (lists := trial_lists_in(part))}
    lists = {
        name if len(found) == 1 else f"{part.name}-{name}": path
        for part, own in found.items()
        for name, path in own.items()
    }
    splits = _splits(parts, found)
    tables = (
        read_manifest(part / "wav.scp").with_columns(split=pl.lit(splits[part], pl.String))
        for part in parts
    )
    clips = pl.concat(tables, how="diagonal")
    # Kaldi recipes keep subsets of a folder beside it. A clip that is also tested on stays a test.
    clips = clips.sort(pl.col("split") == "train", maintain_order=True)
    clips = clips.unique(["ID", "wav", "spk_id"], keep="first", maintain_order=True)
    return Corpus(as_manifest(clips, folder), lists)


def _splits(parts: list[Path], with_trials: Iterable[Path]) -> dict[Path, str | None]:
    if len(parts) == 1:
        return {parts[0]: None}
    has_train = any("train" in part.name.lower() for part in parts)
    splits: dict[Path, str | None] = {}
    for part in parts:
        if "train" in part.name.lower():
            splits[part] = "train"
        elif part in with_trials or re.search("test|eval|enrol", part.name.lower()):
            splits[part] = "test"
        else:
            splits[part] = "unused" if has_train else "train"
    return splits
