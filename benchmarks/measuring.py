"""Stopwatches, the hardware's matrix rate, and the row that a benchmark reports."""

import functools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

SAMEVOICE = (sys.executable, "-m", "samevoice")
ROOT = Path(__file__).parents[1]


@dataclass(frozen=True)
class Row:
    """Seconds for the same work. `floor` is its operations over the measured matrix rate."""

    work: str
    ours: float
    peer_name: str = ""
    peer: float | None = None
    floor: float | None = None
    target: str = ""
    note: str = ""


@dataclass(frozen=True)
class Finished:
    seconds: float
    peak_gb: float
    output: str


def start(*command: object, **options: object) -> subprocess.Popen:
    return subprocess.Popen([str(word) for word in command], cwd=ROOT, **options)


def run(*command: object) -> Finished:
    """The wall time and peak memory of a whole process."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        began = time.perf_counter()
        process = start(*command, stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - began, status
        output.seek(0), errors.seek(0)
        if status:
            raise RuntimeError(
                f"{' '.join(map(str, command[:8]))} failed:\n{errors.read()[-3000:]}"
            )
        return Finished(seconds, usage.ru_maxrss / 1e6, output.read())


def median_run(*command: object, repeats: int = 3) -> float:
    return statistics.median(run(*command).seconds for _ in range(repeats))


def contend(name: str, **arguments: object) -> dict[str, float]:
    """Run a contender's `main`, and return its figures with the process's own `seconds`."""
    module = f"benchmarks.contenders.{name}"
    finished = run(sys.executable, "-m", module, json.dumps(arguments, default=str))
    return {"seconds": finished.seconds} | json.loads(finished.output.splitlines()[-1])


def as_contender(main) -> None:
    print(json.dumps(main(**json.loads(sys.argv[1])) or {}))


def median_call(work, repeats: int = 7) -> float:
    times = []
    for _ in range(repeats + 1):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return statistics.median(times[1:])


@functools.cache
def machine(device: str) -> dict:
    """Its `name`, its `precision` under `auto`, and its matrix `rate` in operations a second."""
    return contend("matrix_rate", device=device)
