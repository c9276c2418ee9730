"""Find out what a MODEL argument names, and load it."""

import re
from pathlib import Path

from samevoice.errors import UserError
from samevoice.inference.embedder import Embedder
from samevoice.inference.model import RECORD, Model
from samevoice.inference.onnx import with_graph
from samevoice.inference.stock import HYPERPARAMS, read_stock_model
from samevoice.runtime.hardware import choose_hardware


def load_torch_encoder(
    name: str | Path, device: str, precision: str, batch_size: int | None
) -> Embedder:
    """What `load_model` takes, or an ONNX file in an exported folder."""
    path = Path(name).expanduser()
    is_graph = path.suffix == ".onnx" and path.is_file()
    model = with_graph(load_model(path.parent), path) if is_graph else load_model(name)
    # The hardware is set up last, since loading a model may import SpeechBrain, which alters it.
    return Embedder(model, choose_hardware(device, precision), batch_size)


def load_model(name: str | Path) -> Model:
    """A run's output folder, an exported folder, a SpeechBrain folder, or a name on the hub."""
    folder = Path(name).expanduser()
    # A mistyped path must not fetch a stranger's model, but a clone of SpeechBrain may lie here.
    may_be_typo = folder.parent.is_dir() and folder.parent.name != "speechbrain"
    if re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", str(name)) and not (folder.exists() or may_be_typo):
        folder = _download(str(name))
    for place in (folder, folder / "model"):
        if (place / RECORD).is_file():
            return Model.read(place)
    if (folder / HYPERPARAMS).is_file():
        if (folder / "log.txt").is_file() and not any(folder.glob("*.ckpt")):
            raise UserError(f"The run in {folder} has no model yet. Finish its train stage.")
        return read_stock_model(folder, str(name))
    raise UserError(
        f"{name} is not a model. Give a run's output folder, an exported folder, a SpeechBrain "
        f"folder with {HYPERPARAMS}, or a hub name."
    )


def _download(name: str) -> Path:
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(name, allow_patterns=["*.json", "*.yaml", "*.ckpt"]))
    except (OSError, ValueError) as error:
        raise UserError(
            f"There is no folder {name}, and no such model could be fetched from huggingface.co "
            f"({str(error).splitlines()[0]})."
        ) from error
