import json
from dataclasses import replace

import numpy as np
import pytest
import soundfile
import torch
from scipy.signal import resample_poly

from samevoice import load
from samevoice.corpora import synthesis
from samevoice.embeddings import read_embeddings
from samevoice.errors import UserError
from samevoice.inference import speech
from samevoice.inference.conditioning import NO_SPEECH, take_conditioned
from samevoice.inference.files import conditions_of
from samevoice.inference.loading import load_model
from samevoice.inference.threshold import bandwidth, measure_conditions
from samevoice.io.audio import read_audio
from samevoice.io.encoding import write_wav
from samevoice.run.data import RunData
from tests.helpers import SHARED, cosines, needs_shared, refusal, samevoice

RATE = 16_000
TIME = np.arange(4 * RATE) / RATE


def voice(seed, seconds=2.5):
    rng = np.random.default_rng(seed)
    speaker, language = synthesis.Voice.draw(rng, "male"), synthesis.Language.draw(rng, 1)
    spoken = synthesis.speak(speaker, language, seconds, rng)
    return synthesis.as_samples(synthesis.record(spoken, rng))


def hiss(seconds, level=30):
    return np.random.default_rng(1).normal(0, level, int(seconds * RATE)).astype(np.int16)


def by_telephone(clip):
    return np.rint(resample_poly(resample_poly(clip / 2, 1, 2), 2, 1)).astype(np.int16)


VOICE, OTHER = voice(0), voice(1)


@pytest.fixture(scope="module")
def model(run):
    return load(run, precision="fp32")


def with_conditions(run, folder, clips):
    stored = load_model(run)
    about = {key: value for key, value in stored.about.items() if key != "threshold_conditions"}
    if clips:
        about["threshold_conditions"] = measure_conditions(clips)
    replace(stored, about=about).write(folder)
    return folder


@pytest.mark.parametrize("level", [0, 30])
def test_a_long_pause_is_cut_and_a_short_one_changes_no_sample(level):
    short = np.concatenate([VOICE, hiss(1.5, level), OTHER, hiss(1, level)])
    assert np.array_equal(take_conditioned(short, whole=False), short)
    long = np.concatenate([hiss(3, level), VOICE, hiss(20, level), OTHER, hiss(2.5, level)])
    kept = take_conditioned(long, whole=False)
    assert 5.3 < len(kept) / RATE < 6.6
    assert VOICE.tobytes() in kept.tobytes()
    assert OTHER.tobytes() in kept.tobytes()
    assert np.array_equal(take_conditioned(long, whole=True), long)


@pytest.mark.parametrize(
    "sound",
    [
        hiss(4, 3000),
        np.sin(2 * np.pi * 440 * TIME),
        *(sum(np.sin(2 * np.pi * f * k * TIME) / k for k in range(1, 20)) for f in (50, 100, 150)),
        synthesis.music(4, np.random.default_rng(0)),
    ],
)
def test_hiss_tones_hum_and_music_are_not_speech(sound):
    assert take_conditioned(sound, whole=False) == NO_SPEECH


@needs_shared
def test_plain_speech_is_settled_by_a_fraction_of_its_frames(monkeypatch):
    counts, detect = [], speech._probabilities
    monkeypatch.setattr(speech, "_probabilities", lambda f: counts.append(len(f)) or detect(f))
    paths = sorted((SHARED / "speech-en").glob("audio/*/*/*.opus"))[::80]
    clips = [take_conditioned(path, whole=False) for path in paths]
    assert sum(counts) * speech.FRAME < sum(map(len, clips)) / 2


def test_no_speech_is_refused_by_name_unless_clips_are_to_be_whole(run, model, tmp_path):
    write_wav(path := tmp_path / "hiss.wav", hiss(2, 300))
    assert "hiss.wav cannot be used: no speech" in refusal("verify", run, path, path)
    assert "--whole_clips" in refusal("embed", run, path, out=tmp_path / "e.npz")
    with pytest.raises(UserError, match="Clip 1 cannot be used: no speech"):
        model.embed([VOICE, hiss(2)])
    samevoice("embed", run, path, "--whole_clips", out=tmp_path / "e.npz", precision="fp32")
    expected = model.encoder.embed([hiss(2, 300)])
    assert cosines(read_embeddings(tmp_path / "e.npz").vectors, expected) > 0.99999


def test_gain_offset_type_and_glitches_leave_the_samples_alone():
    floats = VOICE / 32768
    glitched, quiet_glitched = floats.copy(), VOICE // 8
    glitched[5], quiet_glitched[900] = 1e9, 32767
    forms = [
        *(gain * floats for gain in (1e-7, 0.011, 32768)),
        0.01 * floats - 0.3,
        VOICE + np.int16(500),
        VOICE.astype(np.int32) << 16,
        (VOICE.astype(np.int32) + 32768).astype(np.uint16),
        torch.tensor(floats, requires_grad=True)[None],
        np.stack([floats, floats], axis=1),
        floats.tolist(),
        glitched,
        quiet_glitched,
    ]
    for form in forms:
        made = take_conditioned(form, whole=False).astype(float)
        assert cosines(made, floats) > 0.9995
        assert 8000 < np.abs(made).max() <= 32768


def test_a_quiet_segment_of_a_loud_file_keeps_its_detail(run, model, tmp_path):
    joined = np.concatenate([OTHER, VOICE / 5000]) / 32768
    soundfile.write(tmp_path / "a.wav", joined, RATE, "FLOAT")
    (tmp_path / "m.csv").write_text("ID,wav,start,stop\nquiet,a.wav,40000,80000\n")
    samevoice("embed", run, tmp_path / "m.csv", out=tmp_path / "e.npz", precision="fp32")
    assert cosines(read_embeddings(tmp_path / "e.npz").vectors, model.embed([VOICE])) > 0.9999


@pytest.mark.parametrize("rate", [8000, 16000, 48000])
def test_a_huge_sample_does_not_round_a_files_speech_away(tmp_path, rate):
    samples = resample_poly(VOICE / 32768, rate, RATE)
    soundfile.write(tmp_path / "clean.wav", samples, rate, "FLOAT")
    samples[1001] = 1e9
    soundfile.write(tmp_path / "glitch.wav", samples, rate, "FLOAT")
    clean, glitched = (read_audio(tmp_path / name) / 1.0 for name in ("clean.wav", "glitch.wav"))
    assert cosines(clean, glitched) > 0.99


@pytest.mark.parametrize(
    ("clips", "cause"),
    [
        ("a.wav", "takes a list"),
        (VOICE, "takes a list"),
        ([], "takes a list"),
        ([VOICE[:100]], "too short"),
        ([VOICE * np.nan], "not numbers"),
        ([np.ones((40, 2000))], "one clip's samples"),
        (["absent.wav"], "absent.wav cannot be used: no such file"),
    ],
)
def test_what_is_not_a_list_of_clips_is_named(model, clips, cause):
    with pytest.raises(UserError, match=cause):
        model.embed(clips)


def test_bandwidth_is_that_of_the_signal_at_any_level():
    assert bandwidth(VOICE) >= 7000
    for narrow in (by_telephone(VOICE), np.rint(by_telephone(VOICE) / 30)):
        assert 3750 <= bandwidth(narrow) <= 4750


@pytest.mark.parametrize("validated_on", [[], [VOICE, OTHER]])
def test_short_or_narrow_audio_gets_a_score_and_no_decision(run, tmp_path, validated_on):
    model = load(with_conditions(run, tmp_path, validated_on))
    assert model.verify(VOICE, VOICE)["same_speaker"] is True
    padded_scrap = np.concatenate([VOICE[:8000], hiss(1.2)])
    for unfit, cause in ((padded_scrap, "too short"), (by_telephone(VOICE), "too narrow")):
        verdict = model.verify(VOICE, unfit)
        assert (verdict["same_speaker"], type(verdict["score"])) == (None, float)
        assert f"Clip 1 is {cause}" in verdict["reason"]
        assert model.verify(VOICE, unfit, threshold=-1)["same_speaker"] is True


def test_a_threshold_set_on_telephone_speech_decides_on_it(run, tmp_path, capsys):
    calls = [by_telephone(voice(seed)) for seed in range(4)]
    write_wav(path := tmp_path / "call.wav", by_telephone(VOICE))
    samevoice("verify", with_conditions(run, tmp_path / "narrow", calls), path, path, "--json")
    assert json.loads(capsys.readouterr().out)["same_speaker"] is True
    samevoice("verify", with_conditions(run, tmp_path / "wide", []), path, path)
    assert "no decision" in capsys.readouterr().out


def test_conditions_are_measured_alike_from_packed_audio_and_from_files(run):
    clips = RunData.read(run).table("valid")
    packed = conditions_of(clips, run / "packed")
    assert packed == pytest.approx(conditions_of(clips, None), abs=0.04)
    assert packed["speech_seconds"] == pytest.approx(clips["duration"].median() / 3, abs=0.04)


def test_a_clip_keeps_its_own_quiet_edge_when_other_sound_follows():
    clip = np.concatenate([VOICE, hiss(0.6, level=5)])
    kept = take_conditioned(np.concatenate([clip, hiss(5, level=80)]), whole=False)
    assert len(kept) == pytest.approx(len(clip), abs=2 * speech.FRAME)
