"""What several test files need: the command, tiny settings, and planted embeddings."""

import json
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from samevoice.cli import main
from samevoice.embeddings import Embeddings

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared" / "data"
COMMAND = [sys.executable, "-m", "samevoice"]
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="there is no ../shared/data")

TINY_ECAPA = {"channels": 16, "mfa_channels": 24, "lin_neurons": 16, "se_channels": 8, "n_mels": 24}
TINY_STUDY = {
    "languages": "aa,bb",
    "n_clips": 8,
    "clips_per_speaker": 4,
    "samplings": 2,
    "seeds": 1,
    "test_clips_per_speaker": 4,
}
TINY_HUBERT = {
    "hidden_size": 32,
    "num_hidden_layers": 3,
    "num_attention_heads": 2,
    "intermediate_size": 48,
    "conv_dim": [16] * 7,
    "num_conv_pos_embeddings": 16,
    "num_conv_pos_embedding_groups": 2,
}


def flags(**values):
    return [word for key, value in values.items() for word in (f"--{key}", str(value))]


def samevoice(*words, **values):
    main([*map(str, words), *flags(**values)])


def refusal(*words, **values):
    """The message of a command that must fail without a traceback."""
    with pytest.raises(SystemExit) as stop:
        samevoice(*words, **values)
    assert str(stop.value.code).startswith("error: ")
    return stop.value.code


def tiny_run(corpus, out, /, **changes):
    """Flags for a few seconds of training on the synthetic corpus."""
    data = {
        "data_folder": corpus / "speech",
        "musan_folder": corpus / "musan",
        "rir_folder": corpus / "rirs",
    }
    short = {
        "number_of_epochs": 2,
        "batch_size": 16,
        "sentence_len": 0.5,
        "device": "cpu",
        "precision": "fp32",
    }
    return {"corpus": "csv", "output_folder": out, **data, **TINY_ECAPA, **short, **changes}


def tiny_study(corpus, out, **changes):
    short = {"number_of_epochs": 1, "batch_size": 8}
    return tiny_run(corpus, out, **TINY_STUDY | short | changes)


def read_json(path):
    return json.loads(Path(path).read_text())


def read_words(path):
    return [line.split() for line in path.read_text().splitlines()]


def cosines(one, other):
    one, other = np.asarray(one, float), np.asarray(other, float)
    return (one * other).sum(-1) / np.linalg.norm(one, axis=-1) / np.linalg.norm(other, axis=-1)


def auc_of(trials, vectors):
    """scikit-learn's AUC for the cosines of (label, enrol, test) rows."""
    from sklearn.metrics import roc_auc_score

    labels = [int(label) for label, _, _ in trials]
    return roc_auc_score(labels, [cosines(vectors[a], vectors[b]) for _, a, b in trials])


def by_id(embeddings):
    return dict(zip(embeddings.ids, embeddings.vectors, strict=True))


def noise_clip(seconds, seed=0):
    return np.random.default_rng(seed).normal(0, 3000, int(16000 * seconds)).astype(np.int16)


def planted(
    rng, speakers=30, clips=(8, 8), noise=0.5, shift=0.0, microphone=0.0, size=48, prefix="s"
):
    """Voices of length 1 in es and ca. ca adds `shift` along axis 0 and a random `microphone`."""

    def draw(*shape):
        return rng.normal(size=(*shape, size)) / np.sqrt(size)

    rows, vectors = [], []
    for speaker in range(speakers):
        voice, offset = draw(), shift * np.eye(size)[0] + microphone * draw()
        name, centres = f"{prefix}{speaker:03}", (voice, voice + offset)
        for language, count, centre in zip(("es", "ca"), clips, centres, strict=True):
            rows += [(f"{name}/{language}/{clip}", name, language, None) for clip in range(count)]
            vectors.append(centre + noise * draw(count))
    schema = dict.fromkeys(("ID", "spk_id", "language", "gender"), pl.String)
    table = pl.DataFrame(rows, schema, orient="row")
    return Embeddings(table, np.vstack(vectors).astype(np.float32))
