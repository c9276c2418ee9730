import errno

import av
import numpy as np
import pytest
import soundfile
from scipy.signal import correlate

from samevoice.corpora.files import find_audio
from samevoice.errors import UserError
from samevoice.io.audio import UNREADABLE, Recording, read_audio, read_clips
from samevoice.io.encoding import encode, read_compressed, write_wav
from tests.helpers import SHARED, needs_shared, noise_clip

ODD = SHARED / "odd-audio"


def tone(hertz, rate, seconds=1.0):
    return np.sin(2 * np.pi * hertz * np.arange(int(rate * seconds)) / rate)


def test_16_bit_samples_come_back_unchanged(tmp_path):
    write_wav(tmp_path / "a.wav", noise_clip(1))
    assert np.array_equal(read_audio(tmp_path / "a.wav"), noise_clip(1))


@pytest.mark.parametrize("rate", [8000, 32000, 44100, 48000])
def test_any_rate_is_resampled_and_both_channels_are_heard(tmp_path, rate):
    stereo = np.stack([tone(440, rate), tone(1000, rate)], 1)
    soundfile.write(tmp_path / "a.flac", 0.5 * stereo, rate)
    clip = read_audio(tmp_path / "a.flac")
    assert len(clip) == 16000
    assert set(np.abs(np.fft.rfft(clip)).argsort()[-2:]) == {440, 1000}


@pytest.mark.parametrize("level", [2e-4, 30_000.0])
def test_float_files_keep_their_shape_at_any_level(tmp_path, level):
    soundfile.write(tmp_path / "a.wav", level * tone(440, 16000), 16000, "FLOAT")
    assert np.corrcoef(read_audio(tmp_path / "a.wav"), tone(440, 16000))[0, 1] > 0.99999


@pytest.mark.parametrize("kind", ["wav", "flac", "mp3"])
def test_a_truncated_file_is_refused(tmp_path, kind):
    path = tmp_path / f"cut.{kind}"
    soundfile.write(path, noise_clip(4), 16000)
    assert abs(len(read_audio(path)) - 64000) < 1600
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(UserError, match=rf"cut\.{kind} cannot be used"):
        read_audio(path)


def test_tags_in_another_encoding_do_no_harm(tmp_path):
    with soundfile.SoundFile(path := tmp_path / "a.wav", "w", 16000, 1) as file:
        file.title = "aXo"
        file.write(noise_clip(1))
    path.write_bytes(path.read_bytes().replace(b"aXo", "año".encode("latin-1"), 1))
    assert len(read_audio(path)) == 16000


def test_m4a_is_read_directly(tmp_path):
    (tmp_path / "a.m4a").write_bytes(encode(noise_clip(2), "mp4", "aac", 64000))
    assert abs(len(read_audio(tmp_path / "a.m4a")) - 32000) < 2048


def test_each_segment_gives_its_samples_or_its_reason(tmp_path):
    whole = np.concatenate([noise_clip(1), np.zeros(16000, np.int16)])
    write_wav(tmp_path / "a.wav", whole)
    spans = [(100, 8100), (16000, 32000), (0, 100), (0, 64000)]
    good, *bad = read_clips(Recording(str(tmp_path / "a.wav"), spans))
    assert np.array_equal(good, whole[100:8100])
    assert [reason.split()[0] for reason in bad] == ["silent", "too", "the"]


def test_a_compressed_copy_is_the_same_speech_but_changed(corpus):
    for path in sorted((corpus / "speech" / "mono0-000").iterdir()):
        clean = read_audio(path).astype(float)
        (compressed,) = read_compressed(Recording(str(path)))
        copy = compressed.astype(float)
        likeness = correlate(copy, clean).max() / np.linalg.norm(copy) / np.linalg.norm(clean)
        assert 0.2 < likeness < 0.999


def test_finding_audio_ignores_case_hidden_files_and_link_loops(tmp_path):
    for name in ("a/1.WAV", "a/._1.wav", ".cache/2.wav", "a/notes.txt"):
        write_wav(tmp_path / name, noise_clip(0.2))
    (tmp_path / "a" / "up").symlink_to(tmp_path)
    assert find_audio(tmp_path) == ["a/1.WAV"]


@needs_shared
def test_odd_files_are_read_whole_or_refused_by_name():
    paths = sorted(ODD.iterdir())
    assert len(paths) == 13
    for path in paths:
        if path.name.startswith("bad-"):
            with pytest.raises(UserError, match=path.name):
                read_audio(path)
        else:
            expected = 7.0 if path.suffix == ".opus" else 2.21
            assert len(read_audio(path)) / 16000 == pytest.approx(expected, abs=0.06), path


def test_joined_files_may_change_their_rate_and_channels(tmp_path):
    parts = {44100: np.stack([tone(440, 44100)] * 2, axis=1), 32000: tone(1000, 32000)}
    steady = {"bitrate_mode": "CONSTANT", "compression_level": 0.5}
    with (tmp_path / "joined.mp3").open("wb") as joined:
        for rate, samples in parts.items():
            soundfile.write(tmp_path / "part.mp3", 0.5 * samples, rate, **steady)
            joined.write((tmp_path / "part.mp3").read_bytes())
    clip = read_audio(tmp_path / "joined.mp3")
    assert abs(len(clip) - 32000) < 3200
    pitches = [2 * np.abs(np.fft.rfft(end)).argmax() for end in (clip[:8000], clip[-8000:])]
    assert pitches == [440, 1000]


@pytest.mark.parametrize("error", [OSError(errno.EIO, "I/O"), PermissionError(), MemoryError()])
def test_a_fault_of_the_machine_is_told_from_a_fault_of_the_file(tmp_path, monkeypatch, error):
    def fail(*_, **__):
        raise error

    (tmp_path / "a.wav").write_text("not audio")
    recording = Recording(str(tmp_path / "a.wav"))
    assert read_clips(recording)[0].startswith("cannot be decoded")
    monkeypatch.setattr(av, "open", fail)
    assert read_clips(recording)[0].startswith(UNREADABLE)
