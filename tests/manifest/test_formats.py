"""One random corpus, written as each toolkit writes it, reads back as the same audio."""

import gzip
import json
from typing import NamedTuple

import numpy as np
import pytest
import soundfile

from samevoice.corpora import read_corpus
from samevoice.errors import UserError
from samevoice.io.audio import Recording, read_signals
from samevoice.io.packing import recordings
from samevoice.manifest import is_listing, read_manifest, write_manifest

SECONDS = 3


class Clip(NamedTuple):
    id: str
    file: str
    rate: int
    channels: int
    channel: int
    start: float
    end: float
    speaker: str

    @property
    def duration(self):
        return round(self.end - self.start, 2)

    @property
    def samples(self):
        return round(self.start * self.rate), round(self.end * self.rate)


def random_corpus(folder, seed, most_channels):
    """The clips, and each one's samples, cut from a file that holds its channel alone."""
    rng = np.random.default_rng(seed)
    (folder / "audio").mkdir()
    clips, truths = [], []
    for number, rate in enumerate(rng.choice([8000, 16000, 22050, 48000], 3, False).tolist()):
        count = most_channels if number else 1
        sound = rng.uniform(-0.5, 0.5, (SECONDS * rate, count))
        soundfile.write(folder / f"audio/r{number}.wav", sound, rate)
        for channel in range(count):
            soundfile.write(folder / "alone.wav", sound[:, channel], rate)
            (whole,) = read_signals(Recording(str(folder / "alone.wav")))
            start, end = int(rng.integers(1, 50)) / 50, int(rng.integers(80, 150)) / 50
            name, speaker = f"u{len(clips)}", f"0{rng.integers(3)}"
            clips.append(
                Clip(name, f"audio/r{number}.wav", rate, count, channel, start, end, speaker)
            )
            truths.append(whole[round(start * 16000) : round(end * 16000)])
    return clips, truths


def save(path, lines):
    path.parent.mkdir(exist_ok=True)
    text = "".join(f"{line if isinstance(line, str) else json.dumps(line)}\n" for line in lines)
    path.write_bytes(gzip.compress(text.encode()) if path.suffix == ".gz" else text.encode())
    return path


def table(header, cells):
    def write(folder, clips):
        rows = (",".join(map(str, (c.id, c.file, c.speaker, *cells(c)))) for c in clips)
        return save(folder / "t.csv", [f"ID,wav,speaker,{header}", *rows])

    return write


def speechbrain_csv(folder, clips):
    rows = (
        f"{c.id},{c.duration},$corpus/{c.file},{c.samples[0]},{c.samples[1]},{c.speaker}"
        for c in clips
    )
    return save(folder / "save/train.csv", ["ID,duration,wav,start,stop,spk_id", *rows])


def speechbrain_json(folder, clips):
    entries = {
        c.id: {
            "wav": {"file": f"{{root}}/{c.file}", "start": c.samples[0], "stop": c.samples[1]},
            "spk_id": c.speaker,
        }
        for c in clips
    }
    return save(folder / "train.json", [json.dumps(entries, indent=2)])


def nemo(folder, clips):
    entries = (
        {"audio_filepath": c.file, "offset": c.start, "duration": c.duration, "label": c.speaker}
        | {"uniq_id": c.id, "channel_selector": c.channel}
        for c in clips
    )
    return save(folder / "manifest.json", entries)


def wespeaker(folder, clips):
    def halves(c):
        return [[c.start, c.start + 0.2], [f"{c.start + 0.2:.2f}", c.end]]

    entries = ({"key": c.id, "spk": c.speaker, "wav": c.file, "vad": halves(c)} for c in clips)
    return save(folder / "data/raw.list", entries)


def recording_of(c):
    """Channel 0 is another file's, so the numbers are not places in this one."""
    numbers = list(range(1, c.channels + 1))
    sources = [("other.wav", [0]), (c.file, numbers)]
    return {
        "id": c.file,
        "sources": [{"type": "file", "source": s, "channels": n} for s, n in sources],
        "transforms": [{"name": "Resample", "kwargs": {}}],
    }


def supervision_of(c, start):
    times = {"start": start, "duration": c.duration, "channel": c.channel + 1}
    return {"id": c.id, "recording_id": c.file, "speaker": c.speaker} | times


def lhotse_cuts(folder, clips):
    cuts = []
    for file in dict.fromkeys(c.file for c in clips):
        own = [c for c in clips if c.file == file]
        cut = {"id": own[0].id, "start": 0.02, "duration": SECONDS - 0.02, "type": "MultiCut"}
        cut["supervisions"] = [supervision_of(c, c.start - 0.02) for c in own]
        cuts.append(cut | {"channel": [0, 1, 2][: len(own) + 1], "recording": recording_of(own[0])})
    return save(folder / "cuts.jsonl.gz", cuts)


def lhotse_pair(folder, clips):
    save(folder / "x_supervisions.jsonl.gz", (supervision_of(c, c.start) for c in clips))
    return save(folder / "x_recordings.jsonl.gz", map(recording_of, clips))


def kaldi(how):
    def write(folder, clips):
        data = folder / "data"
        pipe = "sph2pipe -f wav -p -c {} {} |" if how == "pipe" else "{1}"
        fifth = " {}" if how == "segments" else ""
        save(data / "utt2spk", (f"{c.id} {c.speaker}" for c in clips))
        lines = (f"{c.id} r{c.id} {c.start} {c.end}{fifth.format(c.channel)}" for c in clips)
        save(data / "segments", lines)
        if how == "sides":
            save(data / "reco2file_and_channel", (f"r{c.id} x {'AB'[c.channel]}" for c in clips))
        lines = (f"r{c.id} {pipe.format(c.channel + 1, c.file)}" for c in clips)
        return save(data / "wav.scp", lines)

    return write


WITH_CHANNELS = {
    "seconds": table("begin,end,channel", lambda c: (c.start, c.end, c.channel)),
    "onset": table("onset,offset,side", lambda c: (c.start, c.end, "ab"[c.channel])),
    "offset": table("offset,dur,Chan", lambda c: (c.start, c.duration, c.channel + 1)),
    "ms": table(
        "Start (ms),length_ms,channel_id",
        lambda c: (round(c.start * 1000), round(c.duration * 1000), ("Left", "R")[c.channel]),
    ),
    "clock": table(
        "startTime,stopTime,channel", lambda c: (f"0:00:0{c.start}", f"0:0{c.end}", c.channel)
    ),
    "samples": table("start_sample,end_sample,channel", lambda c: (*c.samples, c.channel)),
    "ours": table(
        "start,stop,channel", lambda c: (round(c.start * 16e3), round(c.end * 16e3), c.channel)
    ),
    "nemo": nemo,
    "lhotse cuts": lhotse_cuts,
    "lhotse pair": lhotse_pair,
    **{f"kaldi {how}": kaldi(how) for how in ("segments", "sides", "pipe")},
}
WRITERS = WITH_CHANNELS | {
    "speechbrain csv": speechbrain_csv,
    "speechbrain json": speechbrain_json,
    "wespeaker": wespeaker,
}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_clips_and_so_does_our_copy_of_it(tmp_path, name, seed):
    clips, truths = random_corpus(tmp_path, seed, 2 if name in WITH_CHANNELS else 1)
    path = WRITERS[name](tmp_path, clips)
    assert is_listing(path)
    read = read_corpus("csv", path).clips
    timed = read.with_columns(duration=np.array([c.duration for c in clips]))
    write_manifest(tmp_path / "ours.csv", timed)
    for got in (read, read_manifest(tmp_path / "ours.csv")):
        assert got.select("ID", "spk_id").rows() == [(c.id, c.speaker) for c in clips]
        heard = [clip for recording in recordings(got) for clip in read_signals(recording)]
        for clip, truth in zip(heard, truths, strict=True):
            assert np.array_equal(clip, truth)


def spans(path, *columns):
    return read_manifest(path, ("wav",)).select(*columns or ("start", "stop")).rows()


@pytest.fixture
def folder(tmp_path):
    soundfile.write(tmp_path / "fast.wav", np.zeros((48000 * 3, 2)), 48000)
    soundfile.write(tmp_path / "slow.wav", np.zeros(8000 * 3), 8000)
    return tmp_path


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ("fast.wav,16000,32000,1", (16000, 32000)),
        ("fast.wav,48000,96000,1", (16000, 32000)),
        ("fast.wav,48000,72000,3", (16000, 24000)),  # Only the file's rate fits into the file.
        ("slow.wav,16000,48000,", (16000, 48000)),
        ("slow.wav,1,2.5,1.5", (16000, 40000)),
        ("slow.wav,1000,2500,1.5", (16000, 40000)),
    ],
)
def test_start_and_stop_count_what_the_duration_or_the_file_shows(folder, row, expected):
    assert spans(save(folder / "t.csv", ["wav,start,stop,duration", row])) == [expected]


CUT = {"id": "c", "start": 0, "duration": 1, "channel": 0, "type": "MonoCut"}
SOURCE = {"type": "file", "channels": [0], "source": "slow.wav"}


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["wav,start,stop,duration", "slow.wav,0,8000,3"], "start_sample"),
        (["wav,start,stop", 'slow.wav,"8,000","16,000"'], "line 2: start may have a mark"),
        (["wav,start_frame,end_frame", "slow.wav,0,100"], "'start_frame' is not understood"),
        (["wav,start,offset,duration", "slow.wav,0,1,1"], "'start' and 'offset' both"),
        (["wav,start_ms,end", "slow.wav,0,1"], "different units"),
        (["wav,start,end", "slow.wav,48000,96000"], "line 2: the clip lies beyond"),
        (["wav,end_time", "slow.wav,1"], "'end_time' is only half"),
        (["wav,wav_opts", "slow.wav,start:0 stop:8000"], "wav_opts"),
        (["wav,channel", "fast.wav,1"], "from 0 or from 1"),
        (["wav,channel", "fast.wav,telephone"], "line 2: no such channel"),
        (["wav,mic_channel", "fast.wav,0"], "'mic_channel' is not understood"),
        (["wav,spk", "a,Jos\xe9", "b,Jose\u0301"], "line 3: an earlier row"),
        (["wav,label", "fast.wav,anna"], "'label' is not understood"),
        (["wav,duration", "$nowhere/x/y.wav,1"], "nowhere=FOLDER"),
        (["wav,text", 'a.wav,"One', "b.wav,two", 'c.wav,three"'], "quote opens in the row of"),
        (['{"a": {"wav": "x"}, "a": {"wav": "y"}}'], "'a' stands twice"),
        (['{"a": {"wav": "x"}, "b": {"length": 1}}'], "entry 2: wav is empty"),
        ([{"wav": "x"}, '{"wav": '], "not valid JSON.*line 3"),
        ([{"a": {"wav": {"files": ["x", "y"]}}}], "2 files"),
        ([CUT | {"type": "MixedCut", "tracks": []}], "MixedCut"),
        ([{"id": "r", "sources": [SOURCE], "transforms": [{"name": "Speed"}]}], "Speed"),
        ([{"id": "r", "sources": [SOURCE | {"type": "command"}]}], "never run"),
        ([{"id": "r", "sources": [SOURCE, SOURCE | {"channels": [1]}]}], "several sources"),
        (["", CUT | {"recording": {"id": "r"}}], "line 2: a field is missing"),
    ],
)
def test_what_is_in_doubt_is_refused_with_its_cause(folder, lines, message):
    with pytest.raises(UserError, match=message):
        spans(save(folder / "list.txt", lines))


def test_clips_without_ids_are_told_apart_and_nemo_cuts_at_its_duration(folder):
    entries = [{"duration": 1.5}, {"offset": 2, "duration": None}]
    path = save(folder / "m.json", ({"audio_filepath": "slow.wav"} | each for each in entries))
    expected = [("slow.wav@0.0-1.5", 0, 24000), ("slow.wav@2.0-", 32000, None)]
    assert spans(path, "ID", "start", "stop") == expected


def test_a_root_variable_may_be_given_from_outside(folder, monkeypatch):
    monkeypatch.setenv("data_root", "/far/away")
    assert spans(save(folder / "t.csv", ["wav", "${data_root}/a.wav"]), "wav") == [
        ("/far/away/a.wav",)
    ]


def test_text_session_and_gender_come_through(folder):
    turn = {"id": "s", "start": -1, "duration": 5, "text": "hi there", "gender": "F"}
    cut = CUT | {"supervisions": [turn | {"custom": {"session": "1"}}]}
    cuts = save(folder / "c.jsonl", [cut | {"recording": {"id": "r", "sources": [SOURCE]}}])
    assert spans(cuts) == [(0, 16000)]
    ours = save(folder / "t.csv", ["wav,wrd,Session ID,sex,note_start", "slow.wav,hi there,1,f,x"])
    for name, value in {"text": "hi there", "utt2gender": "f", "utt2session": "1"}.items():
        save(folder / name, [f"u {value}"])
    for path in (cuts, ours, save(folder / "wav.scp", ["u slow.wav"])):
        assert spans(path, "text", "session", "gender") == [("hi there", "1", "female")]


def test_quotes_in_a_tsv_stay_within_their_row(folder):
    said = ['"It was late,', "plain", 'he said."', '"a ""b"""']
    path = save(folder / "t.tsv", ["wav\ttext", *(f"{n}.wav\t{s}" for n, s in enumerate(said))])
    assert spans(path, "text") == [(text,) for text in (*said[:3], 'a "b"')]
    for separator in ",\t":
        path = save(folder / "t.csv", [f"wav{separator}text", f'a.wav{separator}"two', 'lines"'])
        assert spans(path, "text") == [("two\nlines",)]
