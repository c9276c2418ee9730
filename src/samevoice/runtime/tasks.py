"""Run many small tasks: in this process, on local GPUs, or as a Slurm job array."""

import gc
import logging
import subprocess
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

import submitit
from tqdm import tqdm

from samevoice.config.settings import RunSettings
from samevoice.errors import UserError
from samevoice.io.storage import fingerprint, write_text
from samevoice.runtime.launchers import LocalLauncher, SlurmLauncher

logger = logging.getLogger(__name__)

# After this many failures in a row, the cause is not in the tasks.
MOST_FAILURES_IN_A_ROW = 5
SECONDS_BETWEEN_LINES = 60


class Task(Protocol):
    """A task leaves its result in files, so whoever looks can tell that it is done."""

    @property
    def name(self) -> str: ...
    def is_done(self) -> bool: ...
    def run(self) -> None: ...


def run_tasks(tasks: Sequence[Task], settings: RunSettings, folder: Path) -> None:
    """Run those that are not done. If any fails, the others still run, and then it is an error."""
    waiting = [task for task in tasks if not task.is_done()]
    done = len(tasks) - len(waiting)
    logger.info("%d of %d models are done; %d to train.", done, len(tasks), len(waiting))
    if not waiting:
        return
    worker = Worker(folder.resolve() / "failed")
    for task in waiting:
        worker.failure_path(task).unlink(missing_ok=True)
    has_bar = sys.stderr.isatty() and not settings.noprogressbar
    with tqdm(
        desc="Models", total=len(tasks), initial=done, smoothing=0, disable=not has_bar
    ) as bar:
        advance = bar.update if has_bar else _ProgressLines(done, len(tasks)).update
        if settings.launcher == "in_place":
            worker(waiting, advance)
        else:
            _launch(worker, waiting, settings, folder.resolve() / "jobs", advance)
    if unfinished := [task for task in waiting if not task.is_done()]:
        reports = [path for path in map(worker.failure_path, unfinished) if path.exists()]
        cause = f"Their jobs ended early; see the logs in {folder / 'jobs'}."
        if reports:
            first = reports[0].read_text(encoding="utf-8").split("\n\n")[0]
            cause = f"{first}\nAll {len(reports)} failures are described in {worker.failed_folder}."
        raise UserError(
            f"{len(unfinished):,} of {len(tasks):,} models are unfinished, so no result is given. "
            f"{cause}\nThe same command tries them again."
        )


class _ProgressLines:
    """In place of a bar: a line after the first task and the last, and at most one a minute."""

    def __init__(self, done: int, total: int) -> None:
        self.done_before, self.done, self.total = done, done, total
        self.began = self.due_at = time.monotonic()

    def update(self, count: int = 1) -> None:
        self.done, now = self.done + count, time.monotonic()
        if count and (now >= self.due_at or self.done == self.total):
            self.due_at = now + SECONDS_BETWEEN_LINES
            seconds_each = (now - self.began) / (self.done - self.done_before)
            left = tqdm.format_interval(seconds_each * (self.total - self.done))
            logger.info("Models: %d of %d, %s left.", self.done, self.total, left)


@contextmanager
def _cheap_collections() -> Iterator[None]:
    """Keep what exists already, above all torch's own objects, out of garbage collections."""
    gc.collect()
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()


class Worker(submitit.helpers.Checkpointable):
    """Stays warm over its share of the tasks. At Slurm's time limit it is queued again."""

    def __init__(self, failed_folder: Path) -> None:
        self.failed_folder = failed_folder

    def failure_path(self, task: Task) -> Path:
        return self.failed_folder / f"{fingerprint(task.name)}.txt"

    @_cheap_collections()
    def __call__(self, tasks: Sequence[Task], on_each: Callable[[], object] | None = None) -> None:
        failures_in_a_row = 0
        for task in tasks:
            try:
                if not task.is_done():
                    task.run()
                failures_in_a_row = 0
            except (submitit.core.utils.UncompletedJobError, subprocess.CalledProcessError):
                raise  # From submitit's signal handler, when the job cannot be queued again.
            except Exception as error:
                logger.warning("%s failed: %s", task.name, error)
                report = f"{task.name}: {error}\n\n{traceback.format_exc()}"
                write_text(self.failure_path(task), report)
                if (failures_in_a_row := failures_in_a_row + 1) == MOST_FAILURES_IN_A_ROW:
                    return
            # A finished model lies in reference cycles, and Python would let dozens pile up.
            gc.collect()
            if on_each is not None:
                on_each()


def _launch(
    worker: Worker,
    tasks: list[Task],
    settings: RunSettings,
    folder: Path,
    advance: Callable[[int], object],
) -> None:
    is_slurm = settings.launcher == "slurm"
    launcher = SlurmLauncher(folder, settings.slurm) if is_slurm else LocalLauncher(folder)
    count = min(len(tasks), settings.workers or launcher.default_workers)
    try:
        launcher.submit(worker, [tasks[start::count] for start in range(count)])
        while launcher.is_running():
            time.sleep(launcher.seconds_between_polls)
            before, tasks = len(tasks), [task for task in tasks if not task.is_done()]
            advance(before - len(tasks))
    finally:
        launcher.cancel()
