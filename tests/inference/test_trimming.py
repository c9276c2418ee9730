from dataclasses import replace

import numpy as np
import pytest

from samevoice.config.settings import EmbeddingSettings
from samevoice.inference.loading import load_model
from samevoice.inference.model import Model
from samevoice.inference.torch_encoder import TorchEncoder
from samevoice.inference.trimming import trim
from samevoice.io.storage import read_record, write_record
from samevoice.runtime.hardware import choose_hardware
from tests.helpers import noise_clip

LOUD = noise_clip(1.024)
CLIP = np.concatenate([LOUD // 30, LOUD, LOUD // 30, LOUD, LOUD // 30])


def as_librosa_defines_it(clip, top_db):
    padded = np.pad(clip / 32768, 1024)
    starts = range(0, len(padded) - 2048 + 1, 512)
    rms = np.array([np.sqrt(np.mean(padded[start : start + 2048] ** 2)) for start in starts])
    decibels = 20 * np.log10(np.maximum(rms, 1e-5) / rms.max())
    frames = np.flatnonzero(decibels > -top_db)
    return clip[512 * frames[0] : 512 * (frames[-1] + 1)]


@pytest.mark.parametrize("top_db", [10, 20, 40])
def test_trimming_is_librosas(top_db):
    rng = np.random.default_rng(top_db)
    for seed in range(30):
        noise = noise_clip(rng.uniform(1, 3), seed)
        knots = rng.uniform(-3, 0, 6)
        gain = 10 ** np.interp(np.linspace(0, 5, len(noise)), range(6), knots - knots.max())
        clip = (noise * gain).astype(np.int16)
        expected = as_librosa_defines_it(clip, top_db)
        assert np.array_equal(trim(clip, top_db), expected if len(expected) >= 1600 else clip)


def test_a_model_that_records_no_rule_keeps_trimming_in_blocks(run, tmp_path):
    plain, cpu = load_model(run), choose_hardware("cpu", "fp32")
    replace(plain, options=EmbeddingSettings(trim_db=20)).write(tmp_path)
    new = Model.read(tmp_path)
    record = read_record(tmp_path / "model.json")
    del record["trim_rule"]
    write_record(tmp_path / "model.json", record)
    Model.read(tmp_path).write(tmp_path / "copy")

    cuts = as_librosa_defines_it(CLIP, 20), CLIP[len(LOUD) : -len(LOUD)]
    assert len(cuts[0]) > len(cuts[1])
    for model, cut in zip((new, Model.read(tmp_path / "copy")), cuts, strict=True):
        expected = TorchEncoder(plain, cpu).embed([cut])
        assert np.array_equal(TorchEncoder(model, cpu).embed([CLIP]), expected)
