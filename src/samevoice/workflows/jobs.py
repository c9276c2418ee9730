"""Run many small tasks: in this process, on local GPUs, or as a Slurm job array."""

import logging
import os
import shlex
import shutil
import subprocess
import sys
import time
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Protocol

import submitit
import torch
from tqdm import tqdm

from samevoice.errors import UserError
from samevoice.parallel import exit_with
from samevoice.settings import RunSettings
from samevoice.storage import fingerprint, write_text

logger = logging.getLogger(__name__)

# After this many failures in a row, the cause is not in the tasks.
MOST_FAILURES_IN_A_ROW = 5
SLURM_DEFAULTS = {"time": 240, "cpus_per_task": 4}
SLURM_WORKERS = 20
SECONDS_BETWEEN_POLLS = {"local": 1, "slurm": 10}


class Task(Protocol):
    """A task leaves its result in files, so whoever looks can tell that it is done."""

    @property
    def name(self) -> str: ...
    def is_done(self) -> bool: ...
    def run(self) -> None: ...


def run_tasks(tasks: Sequence[Task], settings: RunSettings, folder: Path) -> None:
    """Run those that are not done. If any fails, the others still run, and then it is an error."""
    waiting = [task for task in tasks if not task.is_done()]
    logger.info(
        "%s of %s models are done; %s to train.",
        *(f"{n:,}" for n in (len(tasks) - len(waiting), len(tasks), len(waiting))),
    )
    if not waiting:
        return
    worker = Worker(folder.resolve() / "failed")
    for task in waiting:
        worker.failure_path(task).unlink(missing_ok=True)
    # A study can take days, so a log file gets a line now and then too.
    pause = 0.1 if sys.stderr.isatty() else 60
    with tqdm(
        total=len(waiting), desc="Models", unit="model", mininterval=pause, maxinterval=pause
    ) as bar:
        if settings.launcher == "in_place":
            worker(waiting, bar.update)
        else:
            _launch(worker, waiting, settings, folder.resolve() / "jobs", bar)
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


class Worker(submitit.helpers.Checkpointable):
    """Stays warm over its share of the tasks. At Slurm's time limit it is queued again."""

    def __init__(self, failed_folder: Path) -> None:
        self.failed_folder = failed_folder

    def failure_path(self, task: Task) -> Path:
        return self.failed_folder / f"{fingerprint(task.name)}.txt"

    def __call__(self, tasks: Sequence[Task], on_each: Callable[[], object] = bool) -> None:
        failures_in_a_row = 0
        for task in tasks:
            try:
                if not task.is_done():
                    task.run()
                failures_in_a_row = 0
            except Exception as error:
                logger.warning("%s failed: %s", task.name, error)
                write_text(
                    self.failure_path(task), f"{task.name}: {error}\n\n{traceback.format_exc()}"
                )
                if (failures_in_a_row := failures_in_a_row + 1) == MOST_FAILURES_IN_A_ROW:
                    return
            on_each()


def _launch(
    worker: Worker, tasks: list[Task], settings: RunSettings, folder: Path, bar: tqdm
) -> None:
    launcher = _Slurm(folder) if settings.launcher == "slurm" else _Local(folder)
    count = min(len(tasks), settings.workers or launcher.default_workers)
    try:
        launcher.submit(worker, [tasks[start::count] for start in range(count)], settings)
        while launcher.is_running():
            time.sleep(SECONDS_BETWEEN_POLLS[settings.launcher])
            before, tasks = len(tasks), [task for task in tasks if not task.is_done()]
            bar.update(before - len(tasks))
    finally:
        launcher.cancel()


class _Local:
    """Workers take the GPUs in turn, so more workers than GPUs share them."""

    def __init__(self, folder: Path) -> None:
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        numbers = visible.split(",") if visible else range(torch.cuda.device_count())
        self.gpus = list(numbers)[: torch.cuda.device_count()]
        self.folder, self.jobs, self.default_workers = folder, list[Any](), len(self.gpus) or 1

    def submit(self, worker: Worker, shares: list[list[Task]], settings: RunSettings) -> None:
        threads = max(1, torch.get_num_threads() // len(shares))
        for index, share in enumerate(shares):
            executor = submitit.LocalExecutor(self.folder)
            gpu = str(self.gpus[index % len(self.gpus)]) if self.gpus else ""
            setup = [f"export CUDA_VISIBLE_DEVICES={shlex.quote(gpu)}"]
            executor.update_parameters(timeout_min=10**6, setup=setup)
            self.jobs.append(executor.submit(_work_locally, worker, share, threads, os.getpid()))

    def is_running(self) -> bool:
        return not all(job.done() for job in self.jobs)

    def cancel(self) -> None:
        for job in self.jobs:
            if not job.done():
                job.cancel(check=False)


def _work_locally(worker: Worker, tasks: list[Task], threads: int, parent: int) -> None:
    exit_with(parent)
    torch.set_num_threads(threads)
    worker(tasks)


class _Slurm:
    """Jobs are named after the folder, so those left by a killed launch can be found."""

    default_workers = SLURM_WORKERS

    def __init__(self, folder: Path) -> None:
        if not shutil.which("sbatch"):
            raise UserError(
                "launcher is slurm, but there is no sbatch here. Use in_place or local."
            )
        self.folder, self.name = folder, f"samevoice-{fingerprint(str(folder))[:10]}"

    def submit(self, worker: Worker, shares: list[list[Task]], settings: RunSettings) -> None:
        self.cancel()
        while self.is_running():
            time.sleep(1)
        executor = submitit.SlurmExecutor(self.folder, max_num_timeout=100)
        try:
            executor.update_parameters(**SLURM_DEFAULTS | settings.slurm | {"job_name": self.name})
            jobs = executor.map_array(worker, shares)
        except (ValueError, submitit.core.utils.FailedJobError) as error:
            raise UserError(
                f"Slurm did not take the jobs; check the key `slurm`. {error}"
            ) from error
        logger.info("Submitted %d Slurm jobs, from %s on.", len(jobs), jobs[0].job_id)

    def is_running(self) -> bool:
        # submitit asks sacct, which many small clusters lack. A busy controller counts as running.
        queue = subprocess.run(
            ["squeue", "--me", "--noheader", "--name", self.name], capture_output=True
        )
        return queue.returncode != 0 or bool(queue.stdout.strip())

    def cancel(self) -> None:
        subprocess.run(["scancel", "--me", "--name", self.name])
