"""MUSAN and RIRS_NOISES: the recordings that augmentation mixes in."""

from pathlib import Path

import polars as pl

from samevoice.corpora.files import audio_tree
from samevoice.errors import UserError
from samevoice.manifest import as_manifest

RESPONSES = "responses"
FOLDER_KEYS = {
    "noise": "musan_folder",
    "music": "musan_folder",
    "speech": "musan_folder",
    RESPONSES: "rir_folder",
}
DOWNLOADS = {
    "musan_folder": "MUSAN from https://www.openslr.org/17",
    "rir_folder": "RIRS_NOISES from https://www.openslr.org/28",
}


def sounds_folder(key: str, given: str | None) -> Path:
    if given is None or not Path(given).expanduser().is_dir():
        problem = f"{key} is not set" if given is None else f"{key}: there is no folder {given}"
        raise UserError(
            f"{problem}. Unpack {DOWNLOADS[key]} and give --{key} FOLDER. To train without it, "
            f"give --{key} none; to train without any waveform augmentation, --augment_prob 0."
        )
    return Path(given).expanduser()


def read_sounds(kind: str, folder: Path) -> pl.DataFrame:
    """MUSAN's `noise`, `music` or `speech`, or the room `responses`."""
    files = audio_tree(folder, 1, "").drop("parts")
    path = pl.col("ID").str.to_lowercase()
    if kind == RESPONSES:
        # RIRS_NOISES keeps noise recordings among its responses; their file names say so.
        chosen = files.filter(~path.str.contains(r"noise[^/]*$|(^|/)pointsource_noises/"))
    else:
        chosen = files.filter(path.str.contains(f"(^|/){kind}/"))
    if chosen.is_empty():
        key = FOLDER_KEYS[kind]
        raise UserError(f"{key}: {folder} holds no {kind}. It should be {DOWNLOADS[key]}.")
    return as_manifest(chosen, folder)
