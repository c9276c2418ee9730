"""Where the time goes: the share of matrix products, and of the three next largest operations."""

import json
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

PRODUCTS = ("mm", "matmul", "convolution", "scaled_dot_product")


@contextmanager
def torch_profile() -> Iterator[dict[str, float]]:
    """Yields a mapping, which holds shares of the block's wall time once it has ended."""
    shares: dict[str, float] = {}
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        began = time.perf_counter()
        yield shares
        microseconds = 1e6 * (time.perf_counter() - began)
    times = {event.key: event.self_cpu_time_total for event in profile.key_averages()}
    shares |= _summary(times, microseconds)


def onnx_profile(graph: Path, call: Callable) -> dict[str, float]:
    """`call` runs the session that it is given."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.enable_profiling = 1, True
    with tempfile.TemporaryDirectory() as scratch:
        options.profile_file_prefix = f"{scratch}/profile"
        session = onnxruntime.InferenceSession(graph, options)
        for _ in range(10):
            call(session)
        events = json.loads(Path(session.end_profiling()).read_text())
    times = Counter()
    for event in (event for event in events if event["cat"] == "Node"):
        times[event["args"]["op_name"]] += event["dur"]
    return _summary(times, times.total())


def _summary(times: dict[str, float], total: float) -> dict[str, float]:
    shares = Counter({name.removeprefix("aten::"): value / total for name, value in times.items()})
    products = [name for name in shares if any(kind in name.lower() for kind in PRODUCTS)]
    return {"products": sum(map(shares.pop, products)), **dict(shares.most_common(3))}
