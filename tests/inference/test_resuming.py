"""A large embedding job keeps what it has finished."""

import numpy as np
import polars as pl
import pytest

from samevoice.embeddings import read_embeddings
from samevoice.errors import UserError
from samevoice.inference import files, loading
from samevoice.inference.files import embed_resuming
from samevoice.io.audio import read_audio
from samevoice.io.encoding import write_wav
from samevoice.steps import embed as step


class Counting:
    """Embeds a clip as its length and the place of its peak, and can be stopped."""

    threshold = None

    def __init__(self, name="a", stop_after=np.inf):
        self.name, self.stop_after, self.count = name, stop_after, 0

    def fingerprint(self):
        return self.name

    def embed(self, clips, bar=None):
        if self.count >= self.stop_after:
            raise KeyboardInterrupt
        self.count += len(clips)
        return np.array([[len(clip), clip.argmax()] for clip in clips], np.float32)


def save(path, samples):
    write_wav(path, np.random.default_rng(samples).integers(-9000, 9000, samples).astype(np.int16))


def truth(paths):
    return Counting().embed([read_audio(path) for path in paths]).tolist()


@pytest.fixture
def clips(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MOST_FILES_PER_ROUND", 3)
    for number in range(12):
        save(tmp_path / "audio" / f"{number:02}.wav", 2000 + number)
    return step.list_clips([tmp_path / "audio"]).reverse()


def embed(monkeypatch, encoder, folder, out):
    monkeypatch.setattr(loading, "load_encoder", lambda *_: encoder)
    step.embed("model", [folder], out, whole_clips=True)


def test_a_stopped_job_continues(clips, tmp_path):
    first, second = Counting(stop_after=5), Counting()
    with pytest.raises(KeyboardInterrupt):
        embed_resuming(first, clips, tmp_path / "kept", whole=True)
    embeddings, unusable = embed_resuming(second, clips, tmp_path / "kept", whole=True)
    assert (first.count, second.count, len(unusable), embeddings.model) == (6, 6, 0, "a")
    assert embeddings.vectors.tolist() == truth(clips["wav"])
    assert embeddings.clips.drop("duration").equals(clips.drop("duration"))


def test_stale_and_damaged_work_is_done_again(clips, tmp_path):
    def embedded(clips, name="a"):
        encoder = Counting(name)
        return embed_resuming(encoder, clips, tmp_path / "kept", True)[0].vectors, encoder.count

    embedded(clips)
    for path in (tmp_path / "kept").rglob("*.parquet"):
        path.write_bytes(path.read_bytes()[:50])
    assert embedded(clips)[1] == 12
    save(tmp_path / "audio" / "03.wav", 3000)
    vectors, count = embedded(clips)
    assert (vectors.tolist(), count) == (truth(clips["wav"]), 1)
    assert embedded(clips, "b")[1] == 12
    assert embedded(clips.with_columns(start=np.int64(100)).cast(clips.schema))[1] == 12
    assert embedded(clips.with_columns(channel=pl.lit("A")))[1] == 12


def test_all_bad_files_are_named_and_only_the_mended_one_is_embedded(clips, tmp_path, monkeypatch):
    audio, out, second = tmp_path / "audio", tmp_path / "out" / "e.npz", Counting()
    for name in ("00.wav", "11.wav"):
        (audio / name).write_text("no audio")
    with pytest.raises(UserError, match=r"(?s)00\.wav cannot be used.*11\.wav cannot be used"):
        embed(monkeypatch, Counting(), audio, out)
    (audio / "00.wav").unlink()
    save(audio / "11.wav", 2500)
    embed(monkeypatch, second, audio, out)
    assert second.count == 1
    assert read_embeddings(out).vectors.tolist() == truth(sorted(audio.iterdir()))
    assert list(out.parent.iterdir()) == [out]


def test_missing_files_are_all_listed_before_any_work(tmp_path, monkeypatch):
    (tmp_path / "m.csv").write_text("wav\n" + "".join(f"{n}.wav\n" for n in range(30)))
    with pytest.raises(UserError, match="Nor can 10 more"):
        embed(monkeypatch, None, tmp_path / "m.csv", tmp_path / "e.npz")
    assert next(tmp_path.rglob("rejected.csv")).read_text().count("no such file") == 30


def test_nothing_usable(clips, tmp_path):
    (tmp_path / "audio" / "11.wav").unlink()
    embeddings, unusable = embed_resuming(Counting(), clips[:1], tmp_path / "kept")
    assert (len(embeddings), unusable["reason"].to_list()) == (0, ["no such file"])


def test_ranks_share_the_rounds(clips, tmp_path, monkeypatch):
    audio, out, encoders = tmp_path / "audio", tmp_path / "out" / "e.npz", {}
    monkeypatch.setenv("WORLD_SIZE", "3")
    for rank in (2, 1, 0):
        assert not out.exists()
        monkeypatch.setenv("RANK", str(rank))
        embed(monkeypatch, encoders.setdefault(rank, Counting()), audio, out)
    assert sorted(encoder.count for encoder in encoders.values()) == [3, 3, 6]
    assert read_embeddings(out).vectors.tolist() == truth(sorted(audio.iterdir()))
    assert list(out.parent.iterdir()) == [out]
