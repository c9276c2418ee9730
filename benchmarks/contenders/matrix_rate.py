"""The best rate of a large matrix product, by the fastest library on this machine."""

from collections.abc import Callable

import numpy as np
import onnxruntime
import torch
from onnx import helper, numpy_helper

from benchmarks.measuring import as_contender, timed
from samevoice.runtime.hardware import REDUCED_DTYPES, choose_hardware

SIZE, GPU_SIZE, TRIES = 2048, 8192, 15


def cpu_products(precision: str, threads: int) -> dict[str, Callable]:
    """One product of two squares of `SIZE`, by each library that has this precision."""
    one, other = torch.randn(2, SIZE, SIZE, dtype=REDUCED_DTYPES.get(precision))
    if precision == "bf16":
        return {"torch": lambda: one @ other}
    if precision == "int8":
        one, other = (20 * one).to(torch.int8), (20 * other).to(torch.int8)
        unsigned = one.numpy().view(np.uint8)
        by_graph = _graph_product("MatMulInteger", unsigned, other.numpy(), np.int32, threads)
        return {"torch": lambda: torch._int_mm(one, other), "ONNX Runtime": by_graph}
    return {
        "torch": lambda: one @ other,
        "oneDNN": _onednn_product(one, other),
        "numpy": lambda: one.numpy() @ other.numpy(),
        "ONNX Runtime": _graph_product("MatMul", one.numpy(), other.numpy(), np.float32, threads),
    }


def _onednn_product(one: torch.Tensor, other: torch.Tensor) -> Callable:
    """torch's plain fp32 product goes to MKL, which leaves much of an AMD processor unused."""
    if torch.backends.mkldnn.is_available():
        one, other = one.to_mkldnn(), other.to_mkldnn()
    return lambda: torch.nn.functional.linear(one, other)


def _graph_product(
    operator: str, given: np.ndarray, weight: np.ndarray, result: type, threads: int
) -> Callable:
    def port(name: str, dtype: type):
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        return helper.make_tensor_value_info(name, kind, given.shape)

    node = helper.make_node(operator, ["x", "w"], ["y"])
    ports = [port("x", given.dtype)], [port("y", result)]
    graph = helper.make_graph([node], "product", *ports, [numpy_helper.from_array(weight, "w")])
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 18)])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return lambda: session.run(None, {"x": given})


def best_rate(products: dict[str, Callable], size: int = SIZE) -> tuple[float, str]:
    """Operations a second, and the library that reaches them."""
    return max(
        (2 * size**3 / min(timed(product) for _ in range(TRIES)), library)
        for library, product in products.items()
    )


def main(device: str) -> dict:
    hardware, threads = choose_hardware(device), torch.get_num_threads()
    if hardware.is_gpu:
        dtype = REDUCED_DTYPES.get(hardware.precision)
        one, other = torch.randn(2, GPU_SIZE, GPU_SIZE, dtype=dtype, device=hardware.device)
        rate, library = best_rate({"torch": lambda: (one @ other)[0, 0].item()}, GPU_SIZE)
        name = torch.cuda.get_device_name()
    else:
        rate, library = best_rate(cpu_products(hardware.precision, threads))
        name = f"{torch.cpu.get_capabilities()['cpu_name']}, {threads} cores"
    return {
        "name": name,
        "precision": hardware.precision,
        "rate": rate,
        "library": library,
        "threads": threads,
        "torch": torch.__version__.split("+")[0],
    }


if __name__ == "__main__":
    as_contender(main)
