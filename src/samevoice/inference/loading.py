"""Find out what kind of thing a MODEL argument names, and load it. Only a kind imports torch."""

import logging
import re
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from samevoice.errors import UserError
from samevoice.inference.encoder import Encoder, Located
from samevoice.inference.hub import locate
from samevoice.inference.kinds import KINDS
from samevoice.inference.speaker_model import SpeakerModel

if TYPE_CHECKING:
    from samevoice.inference.model import Model
    from samevoice.runtime.hardware import Hardware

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
        return replace(cls(name, locate(place), *hardware), options=options)

    def warn_of_unused_hardware(self, reason: str) -> None:
        """Not an error, since one audit gives the same flags to models of several kinds."""
        if self.device not in ("auto", "cpu") or self.precision not in ("auto", "fp32"):
            logger.warning("--device and --precision do not apply to %s: %s.", self.name, reason)

    def torch_encoder(self, model: "Model") -> Encoder:
        """The hardware is set up last: reading a model may import SpeechBrain, which alters it."""
        from samevoice.inference.torch_encoder import TorchEncoder
        from samevoice.runtime.hardware import choose_hardware

        return TorchEncoder(model, choose_hardware(self.device, self.precision), self.batch_size)

    def hardware_as_published(self) -> "Hardware":
        """For another library's forward pass, which is in fp32 unless the user chooses."""
        from samevoice.runtime.hardware import choose_hardware

        return choose_hardware(self.device, "fp32" if self.precision == "auto" else self.precision)


def load_speaker_model(
    model: str | Path, device: str = "auto", precision: str = "auto", batch_size: int | None = None
) -> SpeakerModel:
    return SpeakerModel(load_encoder(model, device, precision, batch_size))


def load_encoder(name: str | Path, device: str, precision: str, batch_size: int | None) -> Located:
    """A MODEL of any kind."""
    request = Request.of(name, device, precision, batch_size)
    # An exported graph shares the record and the back end of its folder.
    is_in_export = request.path.is_file() and (request.path.parent / RECORD).is_file()
    home = request.path.parent if is_in_export else request.path
    return Located(_kind_of(request).load(request), home)


def load_model(name: str | Path) -> "Model":
    """A MODEL as a torch network, to export or to train further."""
    request = Request.of(name)
    kind = _kind_of(request)
    if not hasattr(kind, "read_model"):
        raise UserError(
            f"{name} can be embedded with and audited, but only a samevoice or SpeechBrain folder "
            "can be exported or trained further. A transformers checkpoint, less any x-vector "
            "head, can start a HuBERT recipe as --pretrained_model."
        )
    return kind.read_model(request)


def _kind_of(request: Request) -> ModuleType:
    for description, module in KINDS.items():
        kind = import_module(module)
        if kind.recognises(request):
            _check_options(request, getattr(kind, "OPTIONS", ()), description)
            return kind
    cause = "" if request.path.exists() else ": there is no such file or folder"
    raise UserError(
        f"{request.name} is not a model{cause}. Give {', '.join(KINDS)}, or a hub name."
    )


def _check_options(request: Request, known: tuple[str, ...], description: str) -> None:
    for key in request.options:
        if key not in known:
            takes = " and ".join(known) or "none"
            raise UserError(
                f"{request.name}: '{key}' is no option of {description}, which has {takes}."
            )
