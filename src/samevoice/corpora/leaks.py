"""Find audio that is listed more than once, whatever its path, its container or its speaker.

Tables are packed ones: manifests with each clip's `samples` and `checksum`.
"""

import hashlib
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl

from samevoice.io.channels import MIX
from samevoice.io.packing import PackedAudio, with_spans

SOUND = ["samples", "checksum"]
PROBE_BYTES = 4096


def shares_audio(clips: pl.DataFrame, held_out: pl.DataFrame) -> pl.Series:
    """For each clip, whether a held-out one has its samples or overlaps it in one recording.

    Two channels of a recording are different audio, and their mix is both.

    >>> talk = {"wav": "talk.wav", "start": [0, 50, 100], "stop": [100, 150, 200]}
    >>> clips = pl.DataFrame(talk | {"samples": 100, "checksum": [1, 2, 3]})
    >>> shares_audio(clips, clips[0]).to_list()
    [True, True, False]
    """
    columns = ["wav", "start", "stop", "channel", "vad", *SOUND]
    own, held = (with_spans(table).select(columns) for table in (clips, held_out))
    own, held = (table.with_row_index("row") for table in (own, held))
    own, held = (table.filter(pl.col("samples") > 0) for table in (own, held))
    is_shared = np.zeros(len(clips), bool)
    is_shared[own.join(held, SOUND, "semi")["row"].to_numpy()] = True
    is_shared[_overlapping(own, held).to_numpy()] = True
    return pl.Series("shares_audio", is_shared)


def people(clips: pl.DataFrame) -> pl.Series:
    """Each clip's speaker, under one name for all names that have a clip in common."""
    names = clips.filter(pl.col("samples") > 0).filter(pl.struct(SOUND).is_duplicated())
    links = names.select("spk_id", first=pl.col("spk_id").min().over(SOUND)).unique()
    parents: dict[str, str] = {}

    def root(name: str) -> str:
        while (parent := parents.get(name, name)) != name:
            parents[name] = parents.get(parent, parent)  # Halving the path keeps chains short.
            name = parents[name]
        return name

    for pair in links.iter_rows():
        first, second = sorted(map(root, pair))
        parents[second] = first
    return clips["spk_id"].replace({name: root(name) for name in parents}).alias("person")


def with_sure_checksums(clips: pl.DataFrame, folder: Path) -> pl.DataFrame:
    """Read again the clips whose checksums agree: among a million, 32 bits agree by chance."""
    places = clips.filter(pl.col("samples") > 0).select("shard", "offset", *SOUND).unique()
    alike = places.filter(pl.struct(SOUND).is_duplicated()).sort("shard", "offset")
    if alike.is_empty():
        return clips
    audio = PackedAudio(alike, folder)
    digests = (hashlib.sha256(audio[row].data).digest()[:7] for row in range(len(audio)))
    sure = alike.with_columns(sure=pl.Series([int.from_bytes(digest) for digest in digests]))
    clips = clips.join(sure, places.columns, "left", maintain_order="left")
    return clips.with_columns(checksum=pl.coalesce("sure", "checksum")).drop("sure")


def _overlapping(clips: pl.DataFrame, held_out: pl.DataFrame) -> pl.Series:
    """The `row` of each clip that overlaps a held-out one."""
    both = pl.concat([clips, held_out], how="vertical_relaxed")
    if both.select(pl.all_horizontal(pl.col("start", "stop", "channel").is_null().all())).item():
        return clips["row"].clear()
    start = pl.col("start").cast(pl.Int64).fill_null(0)
    stop = pl.when(pl.col("vad").is_null()).then(start + pl.col("samples")).otherwise("stop")
    recording = pl.col("wav").replace(_copies(both["wav"].unique().to_list()))
    channel = pl.col("channel").fill_null(MIX)
    spans = both.select("row", channel, wav=recording, start=start, last=stop - 1)
    own, held = spans[: len(clips)].sort("last"), spans[len(clips) :].sort("start")
    rows = [clips["row"].clear()]
    for (name,), part in own.partition_by("channel", as_dict=True).items():
        rows.append(
            _reached(part, held if name == MIX else held.filter(channel.is_in([name, MIX])))
        )
    return pl.concat(rows)


def _reached(own: pl.DataFrame, held: pl.DataFrame) -> pl.Series:
    # Of the held-out spans that begin before a clip ends, the one that reaches furthest decides.
    reach = held.select("wav", begins="start", reach=pl.col("last").cum_max().over("wav"))
    met = own.join_asof(reach, left_on="last", right_on="begins", by="wav", check_sortedness=False)
    return met.filter(pl.col("reach") >= pl.col("start"))["row"]


def _copies(wavs: list[str]) -> dict[str, str]:
    """One name for the paths that lead to the same bytes. Each test narrows down the next."""
    keys = {wav: (Path(wav).stat().st_size, b"") for wav in wavs if Path(wav).is_file()}
    for digest in (_probe, _digest):
        counts = Counter(keys.values())
        keys = {wav: (key[0], digest(wav)) for wav, key in keys.items() if counts[key] > 1}
    names = {key: wav for wav, key in keys.items()}
    return {wav: names[key] for wav, key in keys.items()}


def _probe(wav: str) -> bytes:
    with Path(wav).open("rb") as file:
        file.seek(Path(wav).stat().st_size // 2)
        return hashlib.sha256(file.read(PROBE_BYTES)).digest()


def _digest(wav: str) -> bytes:
    with Path(wav).open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
