"""Train speaker encoders and measure how far they depend on language."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from collections.abc import Sequence

    from samevoice.inference.speaker_model import SpeakerModel

__version__ = "0.2.0"


def load(
    model: "str | Path",
    device: str = "auto",
    precision: str = "auto",
    batch_size: int | None = None,
    back_end: "str | Path | None" = None,
) -> "SpeakerModel":
    """Load a samevoice, SpeechBrain or transformers folder or hub name, an ONNX file or a function.

    A function is named `file.py:function`. `back_end` is a file that `audit` saved for the model.
    `embed` turns a list of paths, or of 16 kHz arrays, into float32 of shape (clips, size).
    `verify` gives the `score` of two, and `same_speaker` or the `reason` why that is None::

        model = samevoice.load("results/first")
        model.embed(["a.wav", "b.m4a"])
        model.verify("a.wav", "b.m4a")["same_speaker"]

    Here an untrained network stands in for a run's, and two seconds of noise for speech:

    >>> import numpy as np, pathlib, tempfile
    >>> from samevoice.inference.model import Model
    >>> features = {"!new:samevoice.models.features.MelFeatures": {"n_mels": 24}}
    >>> network = {"!new:samevoice.models.ecapa.Ecapa": {"input_size": 24, "channels": 16}}
    >>> untrained = Model.build({"compute_features": features, "embedding_model": network})
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     untrained.write(pathlib.Path(folder))
    ...     model = load(folder, device="cpu")
    >>> model.embed([np.random.default_rng(0).normal(size=32000)], whole_clips=True).shape
    (1, 192)
    """
    from samevoice.inference.loading import load_speaker_model

    loaded = load_speaker_model(model, device, precision, batch_size)
    return loaded if back_end is None else loaded.with_back_end(back_end)


def audit(
    models: "Sequence[str | Path] | str | Path",
    manifest: str | Path | None = None,
    out: str | Path | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Audit models, or embeddings files, on a manifest. Returns the content of `audit.json`.

    `options` are the flags of `samevoice audit`, such as `corpus="kaldi"` for a folder or
    `pivot="es"`. The report goes into the folder `out`. Rates are fractions::

        result = samevoice.audit(["a.onnx", "b.onnx"], "manifest.csv", out="results/audit")
        result["models"][0]["languages"]["eer_across"]
    """
    from samevoice.auditing.options import Options
    from samevoice.auditing.pipeline import audit

    names = [str(models)] if isinstance(models, str | Path) else list(map(str, models))
    data, folder = (
        None if place is None else Path(place).expanduser() for place in (manifest, out)
    )
    return audit(names, data, folder, Options(**options))
