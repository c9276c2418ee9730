"""The finished rounds of an embedding job, which outlast it and which its ranks share."""

import logging
import time
from contextlib import suppress
from pathlib import Path

import polars as pl

from samevoice.errors import Damaged
from samevoice.io.storage import fingerprint
from samevoice.io.tables import read_parquet, write_parquet
from samevoice.runtime.parallel import rank_and_count

logger = logging.getLogger(__name__)

SECONDS_BETWEEN_LOOKS = 0.2


class KeptRounds:
    """One encoder's vectors. `keys` has a row for each clip of the job, with what names its sound.

    Clips are looked up by those columns alone, so a list may be edited between two attempts.
    """

    def __init__(self, folder: Path, keys: pl.DataFrame) -> None:
        self.folder = folder / fingerprint(str(keys.schema))
        self.keys, self.key = keys, keys.columns

    def add(self, embedded: pl.DataFrame) -> None:
        """Keep clips that have their `duration` and `vector`."""
        if not embedded.is_empty():
            name = f"round-{fingerprint(embedded.select(self.key).rows())}.parquet"
            write_parquet(self.folder / name, embedded.select(*self.key, "duration", "vector"))

    def missing_from(self, rounds: list[pl.DataFrame]) -> list[pl.DataFrame]:
        """The rounds without the clips that are kept already."""
        if not rounds:
            return []
        clips = pl.concat(part.with_columns(_round=number) for number, part in enumerate(rounds))
        clips = clips.join(self._read(), self.key, "anti", nulls_equal=True, maintain_order="left")
        return clips.partition_by("_round", include_key=False)

    def joined_to(self, clips: pl.DataFrame) -> pl.DataFrame:
        """Those of the clips that are kept, with their `duration` and `vector`."""
        kept = self._read().filter(pl.struct(self.key).is_first_distinct())
        return clips.drop("duration").join(kept, self.key, nulls_equal=True, maintain_order="left")

    def reasons_of_all_ranks(self, failures: list[pl.DataFrame]) -> pl.DataFrame:
        """End this rank's share with its unusable clips. The first waits for all the others'."""
        none = self.keys.clear().with_columns(reason=pl.lit(None, pl.String))
        reasons = [pl.concat([none, *(part.select(none.columns) for part in failures)])]
        rank, ranks = rank_and_count()
        if ranks == 1:
            return reasons[0]
        job = fingerprint(self.keys.write_csv(), ranks)
        reports = [self.folder / f"rank-{number}-{job}.parquet" for number in range(ranks)]
        if rank > 0:
            write_parquet(reports[rank], reasons[0])
            return reasons[0]
        logger.info("Waiting for the other ranks, since WORLD_SIZE is %d.", ranks)
        for report in reports[1:]:
            while not report.exists():
                time.sleep(SECONDS_BETWEEN_LOOKS)
            reasons.append(read_parquet(report))
            report.unlink()
        return pl.concat(reasons)

    def _read(self) -> pl.DataFrame:
        rounds = []
        for path in sorted(self.folder.glob("round-*.parquet")):
            # A damaged round is embedded again, and the first rank clears up when it is done.
            with suppress(Damaged, FileNotFoundError):
                rounds.append(read_parquet(path))
        results = {"duration": pl.Float64(), "vector": pl.Array(pl.Float32, 1)}
        return pl.concat(rounds) if rounds else pl.DataFrame(schema={**self.keys.schema, **results})
