"""`torch.compile`, which shows whether it works only at the first step."""

import logging
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from samevoice.errors import UserError
from samevoice.models.encoder import SpeakerEncoder

logger = logging.getLogger(__name__)


class Compilation:
    """`encoder` is the one to call. Unless it `is_demanded`, a failed compilation is let go."""

    def __init__(self, encoder: SpeakerEncoder, is_wanted: bool, is_demanded: bool) -> None:
        self.plain = self.encoder = encoder
        self.is_pending, self.is_demanded = is_wanted, is_demanded

    def run(self, backpropagate: Callable[[], Tensor], forget: Callable[[], None]) -> Tensor:
        """`forget` clears what a pass that failed halfway has left."""
        if not self.is_pending:
            return backpropagate()
        self.is_pending = False
        logger.info("Compiling the network, which takes a minute or two.")
        try:
            compiled: Any = torch.compile(self.plain.embedding_model, dynamic=False)
            self.encoder = SpeakerEncoder(self.plain.compute_features, compiled)
            return backpropagate()
        except torch.OutOfMemoryError:
            raise
        except Exception as error:  # Compilers, drivers and Triton each fail in their own way.
            cause = str(error).strip().partition("\n")[0] or type(error).__name__
            if self.is_demanded:
                raise UserError(f"Compiling failed: {cause}. Give --compile false.") from error
            logger.warning("Compiling failed, so training goes on without it: %s", cause)
        self.encoder = self.plain
        forget()
        return backpropagate()
