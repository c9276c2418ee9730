"""python -m benchmarks.emulated_bf16 COMMAND ...: samevoice, with quick bf16 on any CPU.

Without native bf16, torch's bf16 products are 7 to 100 times slower than its fp32 ones. This
computes them as the hardware does: bf16 inputs, sums in fp32, and one rounding at the end.
"""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from samevoice.cli import main

PRODUCTS = (torch.ops.aten.mm, torch.ops.aten.addmm, torch.ops.aten.bmm)


class EmulatedProducts(TorchDispatchMode):
    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        if operation.overloadpacket in PRODUCTS and args[-1].dtype == torch.bfloat16:
            widened = tree_map_only(torch.Tensor, torch.Tensor.float, args)
            return operation(*widened, **kwargs or {}).bfloat16()
        return operation(*args, **kwargs or {})


if __name__ == "__main__":
    with EmulatedProducts():
        main()
