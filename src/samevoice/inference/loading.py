"""Find out what kind of thing a MODEL argument names, and load it. Only a kind imports torch."""

import re
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from samevoice.errors import UserError
from samevoice.inference.encoder import Encoder
from samevoice.inference.kinds import KINDS

if TYPE_CHECKING:
    from samevoice.inference.model import Model

RECORD = "model.json"
HYPERPARAMS = "hyperparams.yaml"


@dataclass(frozen=True)
class Request:
    """A MODEL's `name` as it was given, the `path` that this leads to, and how to run it."""

    name: str
    path: Path
    device: str = "auto"
    precision: str = "auto"
    batch_size: int | None = None

    def torch_encoder(self, model: "Model") -> Encoder:
        """The hardware is set up last: reading a model may import SpeechBrain, which alters it."""
        from samevoice.inference.torch_encoder import TorchEncoder
        from samevoice.runtime.hardware import choose_hardware

        return TorchEncoder(model, choose_hardware(self.device, self.precision), self.batch_size)


def load_encoder(name: str | Path, device: str, precision: str, batch_size: int | None) -> Encoder:
    """A MODEL of any kind."""
    request = Request(str(name), _locate(str(name)), device, precision, batch_size)
    return _kind_of(request, offering="load").load(request)


def load_model(name: str | Path) -> "Model":
    """A MODEL as a torch network, to export or to train further."""
    request = Request(str(name), _locate(str(name)))
    return _kind_of(request, offering="read_model").read_model(request)


def _kind_of(request: Request, offering: str) -> ModuleType:
    asked = []
    for description, module in KINDS.items():
        kind = import_module(module)
        if hasattr(kind, offering):
            if kind.recognises(request):
                return kind
            asked.append(description)
    raise UserError(f"{request.name} is not a model. Give {', '.join(asked)}, or a hub name.")


def _locate(name: str) -> Path:
    """The path itself, or the folder into which a name on the hub is fetched."""
    path = Path(name).expanduser()
    # A mistyped path must not fetch a stranger's model, but a clone of SpeechBrain may lie here.
    may_be_typo = path.parent.is_dir() and path.parent.name != "speechbrain"
    if path.exists() or may_be_typo or not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name):
        return path
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(name, allow_patterns=["*.json", "*.yaml", "*.ckpt"]))
    except (OSError, ValueError) as error:
        raise UserError(
            f"There is no folder {name}, and no such model could be fetched from huggingface.co "
            f"({str(error).splitlines()[0]})."
        ) from error
