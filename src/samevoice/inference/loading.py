"""Find out what kind of thing a MODEL argument names, and load it. Only a kind imports torch."""

import logging
import re
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from samevoice.errors import UserError
from samevoice.inference.encoder import Encoder
from samevoice.inference.kinds import KINDS

if TYPE_CHECKING:
    from samevoice.inference.model import Model

logger = logging.getLogger(__name__)

RECORD = "model.json"
HYPERPARAMS = "hyperparams.yaml"
WITH_OPTIONS = re.compile(r"(.+?)((?:[:,]\w+=[^:,=]+)+)")


@dataclass(frozen=True)
class Request:
    """A MODEL's `name` as it was given, the `path` that this leads to, and how to run it.

    `options` are those that end the name, as in `NAME:layer=3`.
    """

    name: str
    path: Path
    device: str = "auto"
    precision: str = "auto"
    batch_size: int | None = None
    options: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, model: str | Path, *hardware: Any) -> "Request":
        name = place = str(model)
        options = {}
        if not Path(name).expanduser().exists() and (parts := WITH_OPTIONS.fullmatch(name)):
            place, options = parts[1], dict(re.findall(r"(\w+)=([^:,]+)", parts[2]))
        return replace(cls(name, _locate(place), *hardware), options=options)

    def warn_of_unused_hardware(self, reason: str) -> None:
        """Not an error, since one audit gives the same flags to models of several kinds."""
        if self.device not in ("auto", "cpu") or self.precision not in ("auto", "fp32"):
            logger.warning("--device and --precision do not apply to %s: %s.", self.name, reason)

    def torch_encoder(self, model: "Model") -> Encoder:
        """The hardware is set up last: reading a model may import SpeechBrain, which alters it."""
        from samevoice.inference.torch_encoder import TorchEncoder
        from samevoice.runtime.hardware import choose_hardware

        return TorchEncoder(model, choose_hardware(self.device, self.precision), self.batch_size)


def load_encoder(name: str | Path, device: str, precision: str, batch_size: int | None) -> Encoder:
    """A MODEL of any kind."""
    request = Request.of(name, device, precision, batch_size)
    return _kind_of(request, offering="load").load(request)


def load_model(name: str | Path) -> "Model":
    """A MODEL as a torch network, to export or to train further."""
    request = Request.of(name)
    return _kind_of(request, offering="read_model").read_model(request)


def _kind_of(request: Request, offering: str) -> ModuleType:
    asked = []
    for description, module in KINDS.items():
        kind = import_module(module)
        if hasattr(kind, offering):
            if kind.recognises(request):
                _check_options(request, getattr(kind, "OPTIONS", ()), description)
                return kind
            asked.append(description)
    raise UserError(f"{request.name} is not a model. Give {', '.join(asked)}, or a hub name.")


def _check_options(request: Request, known: tuple[str, ...], description: str) -> None:
    for key in request.options:
        if key not in known:
            takes = " and ".join(known) or "none"
            raise UserError(
                f"{request.name}: '{key}' is no option of {description}, which has {takes}."
            )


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
