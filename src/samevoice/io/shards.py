"""One shard of packed audio: `NAME.pcm`, raw samples, and `NAME.parquet`, its index.

`NAME.json` stamps the state in which the two were last found whole, so that they are read through
only after something has touched them.
"""

import contextlib
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from samevoice.errors import Damaged
from samevoice.io.audio import Samples
from samevoice.io.stamps import is_fresh
from samevoice.io.storage import atomic, write_record
from samevoice.io.tables import read_parquet, write_parquet

PLACE = {
    "shard": pl.String,
    "offset": pl.Int64,
    "samples": pl.Int64,
    "checksum": pl.Int64,
    "reason": pl.String,
}
INDEX_NAME = "[0-9a-f]" * 20 + ".parquet"


@dataclass(frozen=True)
class Shard:
    folder: Path
    name: str

    @classmethod
    def all_in(cls, folder: Path) -> list["Shard"]:
        return [cls(folder, path.stem) for path in sorted(folder.glob(INDEX_NAME))]

    @property
    def samples_path(self) -> Path:
        return self.folder / f"{self.name}.pcm"

    @property
    def index_path(self) -> Path:
        return self.folder / f"{self.name}.parquet"

    @property
    def _stamp(self) -> Path:
        return self.folder / f"{self.name}.json"

    def write(self, keys: pl.DataFrame, decoded: Iterable[Samples | str]) -> None:
        """Each row of `keys` has its samples, or the reason why it has none."""
        offset, places = 0, list[tuple[object, ...]]()
        with atomic(self.samples_path) as partial, partial.open("wb") as file:
            for clip in decoded:
                if isinstance(clip, str):
                    places.append((self.name, offset, 0, 0, clip))
                else:
                    file.write(clip.data)
                    places.append((self.name, offset, len(clip), zlib.crc32(clip.data), None))
                    offset += len(clip)
        # The index comes last, so a shard that has one is complete.
        write_parquet(self.index_path, keys.hstack(pl.DataFrame(places, PLACE, orient="row")))
        write_record(self._stamp, self._state())

    def is_whole(self) -> bool:
        if not (self.samples_path.exists() and self.index_path.exists()):
            return False
        state = self._state()
        if is_fresh(self._stamp, state):
            return True
        if not self._matches_checksums():
            return False
        with contextlib.suppress(OSError):  # Someone else's packed folder may be read-only.
            write_record(self._stamp, state)
        return True

    def remove(self) -> None:
        for path in (self.index_path, self.samples_path, self._stamp):
            path.unlink(missing_ok=True)

    def _state(self) -> dict[str, object]:
        # No copy or write can keep a file's ctime.
        files = (path.stat() for path in (self.samples_path, self.index_path))
        return {"files": [[file.st_size, file.st_mtime_ns, file.st_ctime_ns] for file in files]}

    def _matches_checksums(self) -> bool:
        try:
            places = read_parquet(self.index_path).select("offset", "samples", "checksum")
        except (Damaged, pl.exceptions.ColumnNotFoundError):
            return False
        with self.samples_path.open("rb") as file:
            return all(
                file.tell() == 2 * offset and zlib.crc32(file.read(2 * samples)) == checksum
                for offset, samples, checksum in places.iter_rows()
            )
