"""A SpeechBrain folder with features of any kind, run as `EncoderClassifier.encode_batch` does."""

from pathlib import Path
from typing import Any

import torch
from hyperpyyaml import load_hyperpyyaml
from torch import nn

from samevoice.config.descriptions import Description, arguments_of
from samevoice.errors import UserError
from samevoice.inference.loading import HYPERPARAMS
from samevoice.io.audio import SAMPLE_RATE
from samevoice.io.tables import read_text
from samevoice.io.weights import load_into, load_tensors
from samevoice.models.encoder import SpeakerEncoder
from samevoice.models.stock import STATISTICS

PARTS = ("compute_features", "mean_var_norm", "embedding_model")


def described_features(modules: dict[str, Description]) -> Description:
    features = modules["compute_features"]
    rate = arguments_of(features).get("sample_rate", modules.get("sample_rate", SAMPLE_RATE))
    if rate != SAMPLE_RATE:
        resample = {"!new:torchaudio.transforms.Resample": [SAMPLE_RATE, rate]}
        features = {"!new:torch.nn.Sequential": [resample, features]}
    arguments = {"features": features, "mean_var_norm": modules.get("mean_var_norm")}
    return {"!new:samevoice.models.stock.StockFeatures": arguments}


def load_parts(encoder: SpeakerEncoder, folder: Path) -> None:
    """Give the encoder whatever the folder's pretrainer would load, however it groups the parts."""
    stock = _pretrained_parts(folder)
    front_end: Any = encoder.compute_features
    load_into(encoder.embedding_model, stock["embedding_model"].state_dict(), folder)
    features = front_end.features
    if isinstance(features, nn.Module):
        is_resampled = type(features) is not type(stock["compute_features"])
        own: Any = features
        load_into(own[-1] if is_resampled else own, stock["compute_features"].state_dict(), folder)
    front_end.mean_var_norm = stock.get("mean_var_norm")
    if front_end.norm_type == "global" and not front_end.mean_var_norm.glob_mean.numel():
        raise UserError(
            f"{folder / HYPERPARAMS}: mean_var_norm is global, and the pretrainer loads no "
            "statistics for it. Add it to the loadables, with its file from the checkpoint."
        )
    front_end.keep_statistics()


def _pretrained_parts(folder: Path) -> dict[str, Any]:
    path = folder / HYPERPARAMS
    try:
        hparams = load_hyperpyyaml(read_text(path))
    except Exception as error:  # The YAML chooses the code, so any error is a mistake in it.
        raise UserError(f"Cannot build {path}: {error}") from error
    modules = hparams | hparams.get("modules", {})
    parts = {name: modules[name] for name in PARTS if name in modules}
    used = {each for part in parts.values() for each in _submodules(part)}
    loadables, paths = {"embedding_model": parts["embedding_model"]}, {}
    if "pretrainer" in hparams:
        loadables, paths = hparams["pretrainer"].loadables, hparams["pretrainer"].paths
    loaded = set()
    for name, loadable in loadables.items():
        if used & _submodules(loadable):
            _load(loadable, folder / Path(paths.get(name, f"{name}.ckpt")).name)
            loaded |= _submodules(loadable)
    network = parts["embedding_model"]
    if network.state_dict() and not loaded & _submodules(network):
        raise UserError(f"{path}: the pretrainer loads no weights for embedding_model.")
    return parts


def _submodules(part: Any) -> set[nn.Module]:
    return set(part.modules()) if isinstance(part, nn.Module) else set()


def _load(module: nn.Module, path: Path) -> None:
    saved = load_tensors(path)
    if hasattr(module, "glob_mean"):
        for name in STATISTICS:
            setattr(module, name, torch.as_tensor(saved[name]))
    else:
        load_into(module, saved, path)
