"""Fetch a model from the Hugging Face hub: its settings first, then only the weights it needs."""

import re
from pathlib import Path

from samevoice.errors import UserError, some_of

HUB_NAME = re.compile(r"(?P<repository>\w[\w.-]*/\w[\w.-]*)(/(?P<graph>\w[\w./+-]*\.onnx))?")
SETTINGS = ["model.json", "hyperparams.yaml", "config.json", "*processor_config.json"]
# The file of settings, and what its weights may be called, the preferred form first.
WEIGHTS = (
    ("model.json", ["*.ckpt", "back_end.npz"]),
    ("hyperparams.yaml", ["*.ckpt"]),
    ("config.json", ["model*.safetensors", "model.safetensors.index.json"]),
    ("config.json", ["pytorch_model*.bin", "pytorch_model.bin.index.json"]),
)


def locate(name: str) -> Path:
    """The path itself, or that to which `owner/model` or `owner/model/file.onnx` is fetched."""
    path, parts = Path(name).expanduser(), HUB_NAME.fullmatch(name)
    if path.exists() or parts is None or parts["repository"].endswith((".onnx", ".py", ".npz")):
        return path
    # A mistyped path must not fetch a stranger's model, but a clone of SpeechBrain may lie here.
    owner = path.parts[0]
    if Path(owner).is_dir() and owner != "speechbrain":
        return path
    try:
        return _fetch(parts["repository"], parts["graph"])
    except (OSError, ValueError) as error:
        raise UserError(
            f"There is no folder {name}, and no such model could be fetched from huggingface.co "
            f"({str(error).splitlines()[0]})."
        ) from error


def _fetch(repository: str, graph: str | None) -> Path:
    from huggingface_hub import list_repo_files, snapshot_download

    folder = Path(snapshot_download(repository, allow_patterns=SETTINGS))
    if graph is None:
        for settings, weights in WEIGHTS:
            if (folder / settings).is_file():
                snapshot_download(repository, allow_patterns=weights)
                if any(folder.glob(weights[0])):
                    return folder
        graphs = [name for name in list_repo_files(repository) if name.endswith(".onnx")]
        if not graphs:
            return folder
        graph, *others = graphs
        if others:
            raise UserError(
                f"{repository} holds several graphs ({some_of(graphs)}). "
                f"Name one, as in {repository}/{graph}."
            )
    its_files = [f"{graph}*", f"{graph.removesuffix('.onnx')}.data", "back_end.npz"]
    snapshot_download(repository, allow_patterns=its_files)
    return folder / graph
