"""python -m benchmarks [--gpu] [NAME ...]: measure, and rewrite the tables in docs/speed.md."""

import argparse
import importlib
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks import inputs, training
from benchmarks.measuring import run
from benchmarks.page import NAMES, record


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(NAMES['cpu'])}; by default all")
    parser.add_argument("--gpu", action="store_true", help="the CUDA tests and the GPU rows")
    args = parser.parse_args()
    device = "cuda" if args.gpu else "cpu"
    if unknown := set(args.names) - set(NAMES[device]):
        parser.error(f"choose from {', '.join(NAMES[device])}, not {', '.join(unknown)}")
    with tempfile.TemporaryDirectory() as scratch:
        if args.gpu:
            _test_and_warm_up(Path(scratch))
        for name in args.names or NAMES[device]:
            module = importlib.import_module(f"benchmarks.{name}")
            rows = (module.on_gpu if args.gpu else module.on_cpu)(Path(scratch))
            if rows := list(rows):
                print(record(device, name, rows), flush=True)


def _test_and_warm_up(scratch: Path) -> None:
    """Do all that is not timed at once. Compiling alone would take half of the ten minutes."""
    if run(sys.executable, "-c", "import torch; print(torch.cuda.device_count())").output == "0\n":
        sys.exit("There is no GPU here, so nothing is tested or measured.")
    with ThreadPoolExecutor() as pool:
        tests = pool.submit(run, sys.executable, "-m", "pytest", "-n", 4, "tests/test_cuda.py")
        checkpoint = pool.submit(inputs.hubert_base, scratch)
        training.fill_compiler_cache(scratch)
        checkpoint.result()
        print(tests.result().output, flush=True)


if __name__ == "__main__":
    main()
