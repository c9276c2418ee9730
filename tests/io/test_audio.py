import errno

import av
import numpy as np
import pytest
import soundfile
from scipy.signal import correlate

from samevoice.corpora.files import find_audio
from samevoice.errors import UserError
from samevoice.io.audio import UNREADABLE, Recording, Span, is_audio, read_audio, read_clips
from samevoice.io.channels import UNRELATED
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


def two_voices(corpus):
    paths = (sorted((corpus / "speech" / name).iterdir())[0] for name in ("mono0-000", "mono0-001"))
    return [np.resize(read_audio(path), 32000) // 2 for path in paths]


def stereo_clips(tmp_path, left, right, *channels):
    soundfile.write(tmp_path / "a.wav", np.stack([left, right], 1).astype(np.int16), 16000)
    return read_clips(Recording(str(tmp_path / "a.wav"), [Span(channel=c) for c in channels]))


def test_two_voices_are_mixed_only_on_request(corpus, tmp_path):
    left, right = two_voices(corpus)
    unasked, second, mixed, third = stereo_clips(tmp_path, left, right, None, "B", "mix", "C")
    assert unasked == UNRELATED
    assert np.array_equal(second, right)
    assert np.abs(mixed - (left + right) / 2).max() <= 0.5
    assert third.startswith("it has no channel C")


def test_one_voice_in_stereo_is_its_mean_unless_that_cancels(corpus, tmp_path):
    voice, _ = two_voices(corpus)
    rng = np.random.default_rng(0)
    room = rng.normal(size=4000) * np.logspace(0, -3, 4000)
    far = np.convolve(voice, room / np.linalg.norm(room) / 2)[:32000]
    for other in (0 * voice, rng.normal(0, 200, 32000), np.roll(voice, 90), far):
        unasked, mixed = stereo_clips(tmp_path, voice, other, None, "mix")
        assert np.array_equal(unasked, mixed)
    assert np.array_equal(stereo_clips(tmp_path, -0.9 * voice, voice, None)[0], voice)


@pytest.mark.parametrize("kind", ["NIST", "AIFF", "AU", "CAF", "W64", "RF64", "OGG", "matroska"])
def test_any_container_that_states_its_length_is_held_to_it(tmp_path, kind):
    path = tmp_path / "sound.unfamiliar"
    if kind == "matroska":
        path.write_bytes(encode(noise_clip(4), kind, "flac", 0))
    else:
        soundfile.write(path, noise_clip(4), 16000, format=kind)
    assert is_audio(path)
    assert len(read_audio(path)) == 64000
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(UserError, match="truncated"):
        read_audio(path)


def test_joined_mp3_files_with_tags_are_whole(tmp_path):
    tag = b"ID3\3\0\0\0\0\0\x40" + b"TIT2\0\0\0\5\0\0\0abcd".ljust(64, b"\0")
    with (tmp_path / "joined.mp3").open("wb") as joined:
        for part in (np.zeros(48000), noise_clip(4)):
            soundfile.write(tmp_path / "part.mp3", part, 16000, bitrate_mode="VARIABLE")
            joined.write(tag + (tmp_path / "part.mp3").read_bytes())
    assert len(read_audio(tmp_path / "joined.mp3")) / 16000 == pytest.approx(7, abs=0.2)


def test_a_pad_byte_counted_as_gsm_data_does_no_harm(tmp_path):
    soundfile.write(path := tmp_path / "a.wav", noise_clip(1.5), 8000, "GSM610")
    content = bytearray(path.read_bytes())
    at = content.index(b"data") + 4
    content[at : at + 4] = (75 * 65 + 1).to_bytes(4, "little")
    path.write_bytes(content)
    assert len(read_audio(path)) == 48000


@pytest.mark.parametrize(
    ("name", "script"),
    [
        ("list.wav", "ffconcat version 1.0\nfile real.mp3\n"),
        ("list.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nreal.mp3\n#EXT-X-ENDLIST\n"),
    ],
)
def test_a_playlist_leads_to_no_other_file(tmp_path, name, script):
    soundfile.write(tmp_path / "real.mp3", noise_clip(1), 16000)
    (tmp_path / name).write_text(script)
    with av.open(str(tmp_path / name)) as followed:
        assert followed.streams.audio
    assert read_clips(Recording(str(tmp_path / name)))[0].startswith("cannot be decoded")


def test_a_rate_is_never_guessed(tmp_path):
    soundfile.write(tmp_path / "call.ul", noise_clip(1), 8000, "ULAW", format="RAW")
    with pytest.raises(UserError, match="no header"):
        read_audio(tmp_path / "call.ul")
