"""The `hyperparams.yaml` that lets SpeechBrain load a model where samevoice is not installed."""

import re
from importlib.resources import files

from samevoice.config.descriptions import Description, dump
from samevoice.inference.model import Model
from samevoice.inference.own_code import carried_sources
from samevoice.io.storage import fingerprint

OUR_NETWORKS = r"samevoice\.models\.(\w+)\."
HEADER = """\
# Load with speechbrain.inference.speaker.SpeakerRecognition.from_hparams(source=THIS_FOLDER).
# Like any HyperPyYAML file, this one is code. SpeechBrain fetches no Python files beside it, so
# the network's source stands in `__define` below, and the model is put together at the end.
"""


def speechbrain_hparams(model: Model) -> str:
    used = sorted({"encoder", *re.findall(OUR_NETWORKS, dump(model.network))})
    source = "\n\n".join(
        (files("samevoice.models") / f"{name}.py").read_text("utf-8") for name in used
    )
    # Named after its source, so that models from different releases can share a process.
    module = f"speaker_network_{fingerprint(source)[:8]}"
    definition = _definition(module, source)
    for name, own_source in carried_sources(model.network).items():
        definition |= _definition(name, own_source, suffix=f"_{name}")
    # The encoder takes waves and makes its own features, since only it can keep padding out.
    identity = {"!new:torch.nn.Identity": ""}
    unchanged = {"!new:speechbrain.nnet.containers.LengthsCapableSequential": [identity]}
    parts = {
        "compute_features": identity,
        "mean_var_norm": unchanged,
        "embedding_model": {"!new:samevoice.models.encoder.PretrainedEncoder": model.network},
        "mean_var_norm_emb": unchanged,
    }
    modules = {name: {"!ref": f"<{name}>"} for name in parts}
    loadables = {"embedding_model": modules["embedding_model"]}
    rest = {
        "sample_rate": 16_000,
        "threshold": model.about.get("plain_threshold", model.threshold),
        **parts,
        "modules": modules,
        "pretrainer": {
            "!new:speechbrain.utils.parameter_transfer.Pretrainer": {"loadables": loadables}
        },
    }
    return f"{HEADER}{dump(definition)}\n{re.sub(OUR_NETWORKS, f'{module}.', dump(rest))}"


def _definition(module: str, source: str, suffix: str = "") -> dict[str, Description]:
    made = {"!apply:sys.modules.setdefault": [module, {"!new:types.ModuleType": [module]}]}
    names = {"!apply:vars": [{"!ref": f"<__module{suffix}>"}]}
    return {f"__module{suffix}": made, f"__define{suffix}": {"!apply:exec": [source, names]}}
