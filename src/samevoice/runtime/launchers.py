"""Start some jobs in processes of their own: on local GPUs, or as a Slurm job array."""

import logging
import os
import shlex
import shutil
import subprocess
import time
from collections.abc import Callable, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

import submitit
import torch

from samevoice.errors import UserError
from samevoice.io.storage import fingerprint
from samevoice.runtime.parallel import exit_with

logger = logging.getLogger(__name__)

SLURM_DEFAULTS = {"time": 240, "cpus_per_task": 4}
# A busy or restarting controller answers again within these, and its jobs run on meanwhile.
MOST_FAILED_POLLS = 120

Work = Callable[[Any], None]


class LocalLauncher:
    """Workers take the GPUs in turn, so more workers than GPUs share them."""

    seconds_between_polls = 1

    def __init__(self, folder: Path) -> None:
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        numbers = visible.split(",") if visible else range(torch.cuda.device_count())
        self.gpus = list(numbers)[: torch.cuda.device_count()]
        self.folder, self.jobs, self.default_workers = folder, list[Any](), len(self.gpus) or 1

    def submit(self, work: Work, shares: Sequence[object]) -> None:
        threads = max(1, torch.get_num_threads() // len(shares))
        for share, gpu in zip(shares, cycle(self.gpus or [""])):
            executor = submitit.LocalExecutor(self.folder)
            # submitit takes the shell for the job's parent. With a trap set, bash too stays that.
            setup = ["trap : EXIT", f"export CUDA_VISIBLE_DEVICES={shlex.quote(str(gpu))}"]
            executor.update_parameters(timeout_min=10**6, setup=setup)
            self.jobs.append(executor.submit(_work_locally, work, share, threads, os.getpid()))

    def is_running(self) -> bool:
        return not all(job.done() for job in self.jobs)

    def cancel(self) -> None:
        for job in self.jobs:
            if not job.done():
                job.cancel(check=False)


def _work_locally(work: Work, share: object, threads: int, parent: int) -> None:
    exit_with(parent)
    torch.set_num_threads(threads)
    work(share)


class SlurmLauncher:
    """Jobs are named after the folder, so those left by a killed launch can be found."""

    default_workers, seconds_between_polls = 20, 10

    def __init__(self, folder: Path, parameters: dict[str, Any]) -> None:
        if not shutil.which("sbatch"):
            raise UserError("launcher is slurm, but sbatch is not here. Use in_place or local.")
        if type(parameters.get("time", 1)) is not int:
            raise UserError("`time` under `slurm` is a whole number of minutes, such as 240.")
        self.folder, self.name = folder, f"samevoice-{fingerprint(str(folder))[:10]}"
        self.parameters = SLURM_DEFAULTS | parameters | {"job_name": self.name}
        self.failed_polls = 0

    def submit(self, work: Work, shares: Sequence[object]) -> None:
        self.cancel()
        while self.is_running():
            time.sleep(1)
        executor = submitit.SlurmExecutor(self.folder, max_num_timeout=100)
        try:
            executor.update_parameters(**self.parameters)
            jobs = executor.map_array(work, shares)
        except (ValueError, submitit.core.utils.FailedJobError) as error:
            raise UserError(f"Slurm refused the jobs; check the key `slurm`. {error}") from error
        logger.info("Submitted %d Slurm jobs, from %s on.", len(jobs), jobs[0].job_id)

    def is_running(self) -> bool:
        # submitit asks sacct, which many small clusters lack.
        command = ["squeue", "--me", "--noheader", "--name", self.name]
        queue = subprocess.run(command, capture_output=True, text=True)
        self.failed_polls = self.failed_polls + 1 if queue.returncode else 0
        if self.failed_polls == MOST_FAILED_POLLS:
            raise UserError(f"squeue keeps failing: {queue.stderr.strip()}")
        return queue.returncode != 0 or bool(queue.stdout.strip())

    def cancel(self) -> None:
        subprocess.run(["scancel", "--me", "--name", self.name])
