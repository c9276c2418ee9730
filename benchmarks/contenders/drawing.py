"""Draw trials from a table of clips, as a run does that has no trial list."""

import re
from pathlib import Path

import polars as pl

from benchmarks.measuring import as_contender, timed
from samevoice.scoring.drawn_trials import draw_trials


def main(clips: str) -> dict[str, float]:
    seconds = timed(draw_trials, pl.read_parquet(clips), seed=0)
    kilobytes = re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[0]
    return {"drawing": seconds, "peak_gb": int(kilobytes) / 1e6}


if __name__ == "__main__":
    as_contender(main)
