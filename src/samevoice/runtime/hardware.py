"""Choose the device and the precision."""

import ctypes
import functools
import os
import platform
from dataclasses import dataclass

import numpy as np
import torch

from samevoice.errors import UserError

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
    """`auto` takes a GPU where there is one, and bf16 where the processor has it natively."""
    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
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
    return any(features.get(name, False) for name in ("avx512_bf16", "amx_bf16", "bf16"))


@functools.cache
def _keep_freed_memory() -> None:
    """By default glibc returns each large tensor to the system, and every step faults it back."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        for option in (trim_threshold, mmap_threshold):
            ctypes.CDLL(None).mallopt(option, 2**31 - 1)
