"""Choose the device and the precision."""

import ctypes
import functools
import logging
import os
import platform
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from samevoice.errors import UserError

logger = logging.getLogger(__name__)

GPU_FILES = Path("/dev")
# Not plain `bf16`: Apple's M2 and later have that, and multiply far faster in fp32.
FAST_BF16_FEATURES = ("avx512_bf16", "amx_bf16", "sve_bf16")
REDUCED_DTYPES = {"bf16": torch.bfloat16, "fp16": torch.float16}


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    precision: str

    @property
    def is_gpu(self) -> bool:
        return self.device.type == "cuda"

    def autocast(self, cache_weights: bool) -> torch.autocast:
        dtype = REDUCED_DTYPES.get(self.precision)
        return torch.autocast(self.device.type, dtype, dtype is not None, cache_weights)

    def put(self, array: np.ndarray) -> torch.Tensor:
        """Send an array to the device without waiting for the work queued there."""
        tensor = torch.from_numpy(array)
        return tensor.pin_memory().to(self.device, non_blocking=True) if self.is_gpu else tensor

    def __str__(self) -> str:
        name = torch.cuda.get_device_name(self.device) if self.is_gpu else "CPU"
        return f"{name}, {self.precision}"


def choose_hardware(device: str = "auto", precision: str = "auto") -> Hardware:
    """`auto` takes a GPU where there is one, and bf16 where it is faster than fp32."""
    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if not gpus and device.startswith(("auto", "cuda")) and (problem := _gpu_problem()):
        if device != "auto":
            raise UserError(problem)
        _warn_once(f"{problem} Running on the CPU; `--device cpu` does so without this warning.")
    if device in ("auto", "cuda"):
        device = f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if gpus or device == "cuda" else "cpu"
    available = ["cpu", *(f"cuda:{index}" for index in range(gpus))]
    if device not in available:
        raise UserError(f"There is no device '{device}' here; choose from {', '.join(available)}.")
    chosen = torch.device(device)
    if precision not in ("auto", "fp32", *REDUCED_DTYPES):
        raise UserError(f"precision is auto, fp32, bf16 or fp16, not '{precision}'.")
    if precision == "auto":
        precision = "bf16" if has_native_bf16(chosen) else "fp32"
    if precision == "fp16" and chosen.type == "cpu":
        raise UserError("precision fp16 needs a GPU. On a CPU choose auto, fp32 or bf16.")
    if chosen.type == "cuda":
        torch.cuda.set_device(chosen)
        # Importing SpeechBrain turns TF32 on, which would make fp32 mean ten bits of mantissa.
        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    else:
        _keep_freed_memory()
    return Hardware(chosen, precision)


def has_native_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    features = torch.cpu.get_capabilities()
    # Only oneDNN has kernels for these instructions; torch's own bf16 product is a slow loop.
    return torch.backends.mkldnn.is_available() and any(map(features.get, FAST_BF16_FEATURES))


def _gpu_problem() -> str | None:
    """Where torch has no GPU to use: the reason, if the machine has one that is not hidden."""
    # torch counts through NVML, which works without CUDA, but a build for the CPU counts none.
    has_file = "CUDA_VISIBLE_DEVICES" not in os.environ and any(GPU_FILES.glob("nvidia[0-9]*"))
    if not (torch.cuda.device_count() or has_file):
        return None
    cause = "CUDA is not available"
    try:
        torch.cuda.init()
    except (RuntimeError, AssertionError) as error:
        cause = str(error).partition(". ")[0].strip()
    return (
        f"This machine has a GPU that torch {torch.__version__} cannot use: {cause}. Update the "
        "driver, or install torch for the CUDA version that `nvidia-smi` shows."
    )


@functools.cache
def _warn_once(message: str) -> None:
    logger.warning(message)


@functools.cache
def _keep_freed_memory() -> None:
    """By default glibc returns each large tensor to the system, and every step faults it back."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        for option in (trim_threshold, mmap_threshold):
            ctypes.CDLL(None).mallopt(option, 2**31 - 1)
