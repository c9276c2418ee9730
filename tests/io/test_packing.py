import errno
import resource
import shutil
from pathlib import Path
from types import SimpleNamespace

import av
import numpy as np
import polars as pl
import pytest
import soundfile

from samevoice.corpora import read_corpus
from samevoice.corpora.leaks import shares_audio
from samevoice.errors import UserError
from samevoice.io import packing
from samevoice.io.audio import read_clips
from samevoice.io.channels import UNRELATED
from samevoice.io.encoding import write_wav
from samevoice.io.packing import SOUNDS, SPEECH, PackedAudio, pack
from samevoice.io.storage import write_json
from samevoice.manifest import read_manifest
from tests.helpers import noise_clip


def samples_of(number):
    return noise_clip(0.2 + number / 10, number)


@pytest.fixture
def clips(tmp_path, monkeypatch):
    monkeypatch.setattr(packing, "FEWEST_CLIPS_IN_SHARD", 3)
    for number in range(8):
        write_wav(tmp_path / "corpus" / f"s{number}" / "a.wav", samples_of(number))
    return read_corpus("folders", tmp_path / "corpus").clips


def counting(decoded, fail_at=None):
    def reader(recording):
        if len(decoded) == fail_at:
            raise KeyboardInterrupt
        decoded.append(recording.path)
        return read_clips(recording)

    return reader


def test_a_stopped_packing_continues_and_gives_every_sample(clips, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        pack(clips, tmp_path / "packed", counting([], fail_at=7))
    packed = pack(clips, tmp_path / "packed", counting(decoded := []))
    audio = PackedAudio(packed, tmp_path / "packed")
    assert len(decoded) == 2
    for number in range(8):
        assert np.array_equal(audio[number], samples_of(number))


def test_only_changed_files_and_lost_shards_are_decoded_again(clips, tmp_path):
    pack(clips, tmp_path / "packed")
    write_wav(tmp_path / "corpus" / "s4" / "a.wav", noise_clip(1, 99))
    packed = pack(clips, tmp_path / "packed", counting(decoded := []))
    assert decoded == [clips["wav"][4]]
    assert np.array_equal(PackedAudio(packed, tmp_path / "packed")[4], noise_clip(1, 99))
    (tmp_path / "packed" / f"{packed['shard'][0]}.pcm").write_bytes(b"")
    pack(clips, tmp_path / "packed", counting(decoded := []))
    assert decoded == clips["wav"][:3].to_list()


def test_a_crop_longer_than_its_clip_wraps_round(clips, tmp_path):
    out = np.empty(10_000, np.int16)
    PackedAudio(pack(clips, tmp_path / "packed"), tmp_path / "packed").read_into(out, 0, 3000)
    assert np.array_equal(out, np.resize(np.roll(noise_clip(0.2), -3000), 10_000))


def test_too_little_room_is_found_before_packing(clips, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=100_000))
    with pytest.raises(UserError, match="--packed_folder"):
        pack(clips, tmp_path / "packed")
    assert not list((tmp_path / "packed").glob("*.pcm"))


def test_a_later_format_is_refused(clips, tmp_path):
    write_json(tmp_path / "packed" / "pack.json", {"format_version": 99})
    with pytest.raises(UserError, match="Upgrade"):
        pack(clips, tmp_path / "packed")


def zero_the_tail(path):
    size = path.stat().st_size
    path.write_bytes(path.read_bytes()[: size // 3].ljust(size, b"\0"))


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[-2] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("suffix", [".pcm", ".parquet"])
@pytest.mark.parametrize("damage", [zero_the_tail, flip_a_bit, Path.unlink])
def test_a_damaged_shard_is_refused_by_name_and_then_made_again(clips, tmp_path, suffix, damage):
    folder = tmp_path / "packed"
    packed = pack(clips, folder)
    damage(folder / f"{packed['shard'][4]}{suffix}")
    with pytest.raises(UserError, match=packed["shard"][4]):
        PackedAudio(packed, folder)
    audio = PackedAudio(pack(clips, folder, counting(decoded := [])), folder)
    assert decoded == clips["wav"][3:6].to_list()
    assert all(np.array_equal(audio[number], samples_of(number)) for number in range(8))


def test_a_copied_folder_is_used_as_it_is(clips, tmp_path):
    pack(clips, tmp_path / "packed")
    pack(clips, shutil.copytree(tmp_path / "packed", tmp_path / "copy"), counting(decoded := []))
    assert decoded == []


def test_a_passing_read_error_is_not_remembered(clips, tmp_path, monkeypatch):
    def fail(*_, **__):
        raise OSError(errno.EIO, "Input/output error")

    with monkeypatch.context() as patch:
        patch.setattr(av, "open", fail)
        assert pack(clips[:4], tmp_path / "packed")["reason"].count() == 4
    assert pack(clips, tmp_path / "packed")["reason"].count() == 0
    pack(clips, tmp_path / "packed", counting(decoded := []))
    assert decoded == []


def test_an_index_without_channels_is_reused(clips, tmp_path):
    pack(clips, tmp_path / "packed")
    for index in (tmp_path / "packed").glob("*.parquet"):
        pl.read_parquet(index).drop("channel", "vad").write_parquet(index)
    pack(clips, tmp_path / "packed", counting(decoded := []))
    assert decoded == []


def test_the_sides_of_a_call_are_packed_apart_and_only_their_mix_leaks(tmp_path):
    sides = [noise_clip(1, seed) * (np.arange(16000) // 5000 == seed) for seed in (0, 1)]
    soundfile.write(tmp_path / "call.wav", np.stack(sides, 1), 16000)
    rows = "ID,wav,channel\na,call.wav,A\nb,call.wav,B\nboth,call.wav,mix\nunsaid,call.wav,\n"
    (tmp_path / "t.csv").write_text(rows)
    clips = read_manifest(tmp_path / "t.csv", ("wav",))
    packed = pack(clips, tmp_path / SPEECH)
    assert packed["reason"].to_list() == [None, None, None, UNRELATED]
    assert np.array_equal(PackedAudio(packed, tmp_path / SPEECH)[1], sides[1])
    assert shares_audio(packed[:3], packed[0]).to_list() == [True, False, True]
    assert shares_audio(packed[:3], packed[2]).all()
    assert pack(clips[3], tmp_path / SOUNDS)["samples"].item() == 16000


def test_readers_share_a_third_of_the_open_files_allowed(clips, tmp_path, monkeypatch):
    monkeypatch.setattr(packing, "FEWEST_CLIPS_IN_SHARD", 1)
    monkeypatch.setattr(resource, "getrlimit", lambda _: (9, 9))
    packed = pack(clips, tmp_path / "packed")
    banks = [PackedAudio(packed, tmp_path / "packed") for _ in range(4)]
    before = len(list(Path("/dev/fd").iterdir()))
    for audio in banks:
        assert all(np.array_equal(audio[number], samples_of(number)) for number in range(8))
    assert len(list(Path("/dev/fd").iterdir())) <= before + 3
