"""Read a pretrained SpeechBrain folder. A stock ECAPA moves onto our network, weights and all."""

import re
from pathlib import Path
from typing import Any

from ruamel.yaml import YAMLError

from samevoice.config.descriptions import Description, arguments_of, parse, resolve, tag_of
from samevoice.errors import UserError
from samevoice.inference.loading import HYPERPARAMS
from samevoice.inference.model import WEIGHTS, Model
from samevoice.inference.stock_parts import described_features, load_parts
from samevoice.io.tables import read_text
from samevoice.io.weights import Weights, load_into, load_tensors

STOCK_ECAPA = "!new:speechbrain.lobes.models.ECAPA_TDNN.ECAPA_TDNN"
STOCK_FBANK = "!new:speechbrain.lobes.features.Fbank"
STOCK_NORM = "!new:speechbrain.processing.features.InputNormalization"
USUAL_FBANK = {
    "deltas": False,
    "context": False,
    "requires_grad": False,
    "sample_rate": 16000,
    "f_min": 0,
    "f_max": 8000,
    "n_fft": 400,
    "win_length": 25,
    "hop_length": 10,
    "filter_shape": "triangular",
}
STOCK_THRESHOLD = 0.25
RENAMED = (
    (r"^blocks\.0\.", "stem."),
    (r"^blocks\.(\d+)\.", lambda match: f"blocks.{int(match[1]) - 1}."),
    (r"\.tdnn1\.", ".before."),
    (r"\.tdnn2\.", ".after."),
    (r"\.res2net_block\.blocks\.", ".dilated.groups."),
    (r"\.se_block\.conv1\.conv\.", ".gate.0."),
    (r"\.se_block\.conv2\.conv\.", ".gate.2."),
    (r"^asp\.tdnn\.conv\.conv\.", "pooling.local."),
    (r"^asp\.tdnn\.", "pooling."),
    (r"^asp\.conv\.conv\.", "pooling.energy."),
    (r"^asp_bn\.norm\.", "pooled_norm."),
    (r"^fc\.conv\.", "embedding."),
    (r"\.conv\.conv\.", ".linear."),
    (r"\.norm\.norm\.", ".norm."),
)


def read_stock_model(folder: Path, name: str) -> Model:
    path = folder / HYPERPARAMS
    try:
        hparams = resolve(parse(read_text(path)))
        modules = hparams | hparams.get("modules", {})
        network = modules["embedding_model"]
        loading = arguments_of(hparams["pretrainer"]) if "pretrainer" in hparams else {}
        weights_name = Path(loading.get("paths", {}).get("embedding_model", WEIGHTS)).name
        is_usual = _has_usual_features(modules) and "embedding_model" in loading.get(
            "loadables", modules
        )
        features = _mel_features(modules) if is_usual else described_features(modules)
    except (YAMLError, KeyError, ValueError, TypeError, AttributeError) as error:
        raise UserError(f"{path} describes no SpeechBrain speaker model ({error}).") from error
    if not is_usual:
        model = _built(features, network, name)
        load_parts(model.encoder, folder)
        return model
    weights = load_tensors(folder / weights_name)
    if tag_of(network) == STOCK_ECAPA and (arguments := ecapa_arguments(arguments_of(network))):
        network, weights = {"!new:samevoice.models.ecapa.Ecapa": arguments}, ecapa_weights(weights)
    model = _built(features, network, name)
    load_into(model.encoder.embedding_model, weights, folder)
    return model


def _built(features: Description, network: Description, name: str) -> Model:
    about = {"starting_point": name, "threshold_source": "SpeechBrain's default, not fitted"}
    parts = {"compute_features": features, "embedding_model": network}
    return Model.build(parts, threshold=STOCK_THRESHOLD, about=about)


def _has_usual_features(modules: dict[str, Description]) -> bool:
    """Those of SpeechBrain's speaker recipes: Fbank with any n_mels, less the sentence mean."""
    features, norm = modules["compute_features"], modules.get("mean_var_norm")
    if tag_of(features) != STOCK_FBANK or tag_of(norm) != STOCK_NORM:
        return False
    fbank = arguments_of(features)
    return (
        all(fbank.get(key) in (None, value) for key, value in USUAL_FBANK.items())
        and arguments_of(norm).get("norm_type") == "sentence"
        and arguments_of(norm).get("std_norm") is False
    )


def _mel_features(modules: dict[str, Description]) -> Description:
    n_mels = arguments_of(modules["compute_features"]).get("n_mels", 40)
    return {"!new:samevoice.models.features.MelFeatures": {"n_mels": n_mels}}


def ecapa_arguments(stock: dict[str, Any]) -> dict[str, Any] | None:
    """Our network's arguments, or None for a shape that only the stock class has."""
    *widths, mfa_channels = stock.get("channels", [512, 512, 512, 512, 1536])
    *kernel_sizes, last_kernel = stock.get("kernel_sizes", [5, 3, 3, 3, 1])
    unusual = "activation" in stock or stock.get("dropout") or set(stock.get("groups", [1])) != {1}
    if unusual or len(set(widths)) > 1 or last_kernel != 1 or stock.get("res2net_scale") == 1:
        return None
    shared = ("input_size", "lin_neurons", "attention_channels", "res2net_scale", "se_channels")
    return {key: stock[key] for key in (*shared, "global_context") if key in stock} | {
        "channels": widths[0],
        "mfa_channels": mfa_channels,
        "kernel_sizes": kernel_sizes,
        "dilations": stock.get("dilations", [1, 2, 3, 4, 1])[:-1],
        "residuals": "plain",
        "embedding_norm": False,
    }


def ecapa_weights(stock: Weights) -> Weights:
    ours = {}
    for name, value in stock.items():
        for pattern, replacement in RENAMED:
            name = re.sub(pattern, replacement, name)
        ours[name] = value.mT.flatten(1) if value.ndim == 3 else value
    if "pooling.local.weight" in ours and "mfa.linear.bias" in ours:
        attention, channels = ours["pooling.local.weight"], len(ours["mfa.linear.bias"])
        ours["pooling.local.weight"] = attention[:, :channels]
        if attention.shape[1] > channels:
            ours["pooling.context.weight"] = attention[:, channels:]
    return ours
