"""Stopwatches, the hardware's matrix rate, and the row that a benchmark reports."""

import functools
import json
import os
import re
import select
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

SAMEVOICE = (sys.executable, "-m", "samevoice")
ROOT = Path(__file__).parents[1]
LAUNCHED = "BENCHMARK_LAUNCHED"
ROUNDS = 5


@dataclass(frozen=True)
class Row:
    """Seconds for the same work. `floor` is its operations over the measured matrix rate."""

    work: str
    ours: float | None
    peer_name: str = ""
    peer: float | None = None
    floor: float | None = None
    target: str = ""
    note: str = ""
    profile: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Finished:
    seconds: float
    peak_gb: float
    output: str


def start(*command: object, **options: object) -> subprocess.Popen:
    stamped = os.environ | {LAUNCHED: str(time.time())}
    return subprocess.Popen([str(word) for word in command], cwd=ROOT, env=stamped, **options)


def seconds_since_launch() -> float:
    return time.time() - float(os.environ[LAUNCHED])


def wait_for_peak_gb(process: subprocess.Popen) -> float:
    """Watch it to its end. `ru_maxrss` would start from this process's own peak."""
    status, ended, kilobytes = Path(f"/proc/{process.pid}/status"), os.pidfd_open(process.pid), 0
    while not select.select([ended], [], [], 0.05)[0]:
        if peak := re.search(r"VmHWM:\s+(\d+)", status.read_text()):
            kilobytes = int(peak[1])
    os.close(ended)
    process.wait()
    return kilobytes / 1e6


def run(*command: object) -> Finished:
    """The wall time and peak memory of a whole process."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        began = time.perf_counter()
        process = start(*command, stdout=output, stderr=errors)
        peak_gb, seconds = wait_for_peak_gb(process), time.perf_counter() - began
        output.seek(0), errors.seek(0)
        if process.returncode:
            said = (output.read() + errors.read())[-6000:]
            raise RuntimeError(f"{' '.join(map(str, command[:8]))} failed:\n{said}")
        return Finished(seconds, peak_gb, output.read())


def contend(name: str, **arguments: object) -> dict[str, float]:
    """Run a contender's `main`, and return its figures with the process's own `seconds`."""
    module = f"benchmarks.contenders.{name}"
    finished = run(sys.executable, "-m", module, json.dumps(arguments, default=str))
    return {"seconds": finished.seconds} | json.loads(finished.output.splitlines()[-1])


def as_contender(main) -> None:
    print(json.dumps(main(**json.loads(sys.argv[1])) or {}))


def timed(work: Callable, *arguments: object, **options: object) -> float:
    began = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - began


def median_calls(**works: Callable) -> dict[str, float]:
    """The calls take turns after a round of warming up, so that a slow spell hits all alike."""
    rounds = [{name: timed(work) for name, work in works.items()} for _ in range(ROUNDS + 1)]
    return {name: statistics.median(each[name] for each in rounds[1:]) for name in works}


@functools.cache
def machine(device: str) -> dict:
    """Its `name`, its `precision` under `auto`, and its matrix `rate` in operations a second."""
    return contend("matrix_rate", device=device)
