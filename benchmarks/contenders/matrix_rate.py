"""The best rate of a large matrix product, at the precision that `auto` picks."""

import torch

from benchmarks.measuring import as_contender, timed
from samevoice.runtime.hardware import REDUCED_DTYPES, choose_hardware


def main(device: str) -> dict:
    hardware = choose_hardware(device)
    size, dtype = 8192 if hardware.is_gpu else 2048, REDUCED_DTYPES.get(hardware.precision)
    one, other = torch.randn(2, size, size, dtype=dtype, device=hardware.device)
    seconds = min(timed(lambda: (one @ other)[0, 0].item()) for _ in range(30))
    cpu = f"{torch.cpu.get_capabilities()['cpu_name']}, {torch.get_num_threads()} cores"
    return {
        "name": torch.cuda.get_device_name() if hardware.is_gpu else cpu,
        "precision": hardware.precision,
        "rate": 2 * size**3 / seconds,
        "threads": torch.get_num_threads(),
        "torch": torch.__version__.split("+")[0],
    }


if __name__ == "__main__":
    as_contender(main)
