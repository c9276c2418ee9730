"""No voice and no audio is both learnt from and tested on."""

import json
import shutil

import polars as pl
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from samevoice.config.settings import DataSettings
from samevoice.corpora.heard import heard_by
from samevoice.corpora.leaks import people, shares_audio, with_sure_checksums
from samevoice.corpora.split import SAME_AUDIO, SECOND_NAME, candidates, split_corpus
from samevoice.errors import UserError
from samevoice.io.encoding import write_wav
from samevoice.io.names import speaker_hash
from samevoice.io.packing import pack
from samevoice.manifest import as_manifest, read_manifest
from samevoice.run.data import RunData
from samevoice.run.split import refuse_leaks
from tests.helpers import noise_clip, read_json, refusal, samevoice, tiny_run

PLAIN = {"augment_prob": 0, "number_of_epochs": 0}


def packed_like(counts, **columns):
    """Speakers 0, 1, ... with so many clips each, all of unlike sound unless `columns` say."""
    rows = [(f"{s}/{c}", f"{s}/{c}", str(s)) for s, n in enumerate(counts) for c in range(n)]
    clips = as_manifest(pl.DataFrame(rows, ["ID", "wav", "spk_id"], orient="row"), "test")
    return clips.with_columns(samples=100, checksum=pl.int_range(pl.len())).with_columns(**columns)


def parts_of(clips, listed=None, heard=(), **keys):
    return split_corpus(candidates(clips, listed), listed, DataSettings(**keys), heard)


def speakers(clips, split):
    return set(clips.filter(split=split)["spk_id"])


NUMBER = pl.col("spk_id").cast(int)


@settings(max_examples=25)
@given(st.lists(st.integers(2, 5), min_size=12, max_size=30), st.integers(0, 3), st.integers(0, 9))
def test_no_speaker_of_any_trial_is_trained_or_validated_on(counts, named, seed):
    listed = pl.Series([f"{s}/0" for s in range(named)]) if named else None
    parts = parts_of(packed_like(counts), listed, split_seed=seed).clips
    assert set(parts["split"]) == {"train", "valid", "test"}
    assert parts.group_by("spk_id").agg(pl.col("split").n_unique())["split"].max() == 1
    assert listed is None or set(listed) == set(parts.filter(split="test")["ID"])


def test_a_very_small_corpus_goes_without_validation_and_a_smaller_one_is_refused():
    clips = packed_like([2] * 5)
    assert set(parts_of(clips).clips["split"]) == {"train", "test"}
    with pytest.raises(UserError, match="there are 3 speakers"):
        parts_of(clips[:6])


SPANS = st.lists(st.tuples(st.sampled_from("ab"), st.integers(0, 20), st.integers(1, 9)))


@given(SPANS, SPANS)
def test_segments_share_audio_if_they_have_a_sample_in_common(own, held):
    schema = {"wav": pl.String, "start": pl.Int64, "samples": pl.Int64}
    clips = pl.DataFrame(own + held, schema, orient="row").with_columns(
        stop=pl.col("start") + pl.col("samples"), checksum=pl.int_range(pl.len())
    )
    taken = {(wav, start + n) for wav, start, length in held for n in range(length)}
    expected = [any((wav, at + n) in taken for n in range(length)) for wav, at, length in own]
    assert shares_audio(clips[: len(own)], clips[len(own) :]).to_list() == expected


def test_links_copies_and_other_containers_are_one_recording(tmp_path):
    talk, samples = tmp_path / "talk.wav", noise_clip(1)
    write_wav(talk, samples)
    write_wav(tmp_path / "other.wav", noise_clip(1, seed=1))
    (tmp_path / "soft.wav").symlink_to(talk)
    (tmp_path / "hard.wav").hardlink_to(talk)
    shutil.copy(talk, tmp_path / "copy.wav")
    soundfile.write(tmp_path / "cut.flac", samples[:8000], 16000)
    rows = ["held,talk.wav,0,8000", "cut,cut.flac,,", "whole,copy.wav,,", "next,hard.wav,8000,"]
    rows += [f"{name},{name}.wav,4000,12000" for name in ("soft", "hard", "copy", "other")]
    (tmp_path / "m.csv").write_text("\n".join(["ID,wav,start,stop", *rows]))
    clips = pack(read_manifest(tmp_path / "m.csv", ("wav",)), tmp_path / "packed")
    apart = clips.filter(~shares_audio(clips, clips[0]))
    assert apart["ID"].to_list() == ["next", "other"]

    by_chance = clips.filter(samples=8000).with_columns(checksum=pl.lit(7, pl.Int64), spk_id="ID")
    sure = with_sure_checksums(by_chance, tmp_path / "packed")
    assert people(sure).to_list() == ["cut", "cut", "next", "copy", "copy", "copy", "other"]


def test_a_second_name_is_followed_through_a_chain_and_past_the_cap():
    # 0 is tested, 2 shares a clip with 0, 3 shares another with 2, and 4 validates on one of 1's.
    copies = {"2/0": 39, "3/0": 81, "4/0": 40}
    marks = {0: "test", 1: "test", 4: "dev", 5: "dev", 6: "dev"}
    clips = packed_like(
        [40, 40, *[3] * 8],
        checksum=pl.col("ID").replace_strict(copies, default=pl.col("checksum")),
        split=NUMBER.replace_strict(marks, default=None),
    )
    parts, left_out = parts_of(clips, pl.Series(["0/0", "1/0"]))
    assert (speakers(parts, "train"), speakers(parts, "valid")) == ({"7", "8", "9"}, {"5", "6"})
    assert left_out.filter(reason=SAME_AUDIO)["ID"].to_list() == ["4/0"]
    assert len(left_out.filter(reason=SECOND_NAME)) == 8


@pytest.mark.parametrize("seed", range(3))
def test_drawn_speakers_have_one_name_and_each_sound_once(seed):
    clips = packed_like([4] * 24, checksum=pl.col("checksum") % 48 // 2)
    parts = parts_of(clips, split_seed=seed).clips
    held_out = parts.filter(pl.col("split") != "train")
    assert held_out["checksum"].is_unique().all()
    assert not set(held_out["checksum"]) & set(parts.filter(split="train")["checksum"])


def test_a_corpus_that_repeats_its_audio_throughout_is_refused():
    with pytest.raises(UserError, match="the same audio, such as 0/0"):
        parts_of(packed_like([4] * 24, checksum=pl.col("checksum") % 4))


@pytest.mark.parametrize("seed", range(3))
def test_held_out_speakers_and_their_capped_clips_cover_the_languages(seed):
    is_second = (NUMBER < 4) & pl.col("ID").str.contains(r"/[0-4]$")
    language = pl.when(is_second | NUMBER.is_between(4, 9)).then(pl.lit("ca"))
    clips = packed_like([100] * 60, language=language.otherwise(pl.lit("es")))
    parts = parts_of(clips, split_seed=seed).clips
    for split in ("valid", "test"):
        in_catalan = parts.filter(split=split, language="ca")["spk_id"].value_counts()
        assert sorted(in_catalan["count"])[:4] == [5, 5, 30, 30]


def test_heard_speakers_are_not_drawn_and_listed_ones_are_refused():
    clips, heard = packed_like([3] * 32), {speaker_hash(str(s)) for s in range(24)}
    parts = parts_of(clips, heard=heard).clips
    assert parts.filter(pl.col("split") != "train").select(NUMBER.min()).item() >= 24
    assert parts.filter(split="train").select(NUMBER.max()).item() >= 24
    with pytest.raises(UserError, match=r"trained on the test speakers 3,.*speakers_are_new"):
        parts_of(clips, pl.Series(["3/0", "30/0"]), heard)
    with pytest.raises(UserError, match="Add speakers whom it has not heard"):
        parts_of(clips[:72], heard=heard)


def test_a_model_remembers_its_speakers_with_or_without_a_list(run, tmp_path):
    trained = {speaker_hash(name) for name in RunData.read(run).table("train")["spk_id"]}
    assert (heard_by(run).hashes, heard_by(run).unknown) == (trained, False)
    record = read_json(run / "model" / "model.json")
    del record["about"]["heard_speakers"], record["about"]["heard_unknown"]
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "model.json").write_text(json.dumps(record))
    assert heard_by(tmp_path).unknown
    shutil.copytree(run / "data", tmp_path / "data")
    assert heard_by(tmp_path) == heard_by(tmp_path / "model") == heard_by(run)


def test_fine_tuning_hands_on_what_was_heard(corpus, run, tmp_path):
    options = tiny_run(corpus, tmp_path, split_seed=5, **PLAIN)
    samevoice("train", "ecapa_c512", **options, stop_stage="prepare")
    options |= {"initial_model": run, "stop_stage": "train"}
    assert "was trained on" in refusal("train", "ecapa_c512", **options, stage="train")
    samevoice("train", "ecapa_c512", **options)
    clips, before = RunData.read(tmp_path).clips(), RunData.read(run).clips()
    assert not (speakers(clips, "test") | speakers(clips, "valid")) & speakers(before, "train")
    trained = speakers(clips, "train") | speakers(before, "train")
    assert heard_by(tmp_path).hashes == {speaker_hash(name) for name in trained}


def test_a_begun_run_keeps_its_split_and_notices_new_clips(corpus, tmp_path, monkeypatch):
    clips = read_manifest(corpus / "speech" / "manifest.csv").drop("start", "stop", "split")
    table, out = tmp_path / "corpus" / "manifest.csv", tmp_path / "run"
    table.parent.mkdir()
    missing = pl.col("ID").is_in(clips.filter(spk_id="mono2-013")["ID"][:1].implode())
    clips = clips.with_columns(
        wav=pl.when(missing).then(pl.lit("missing.wav")).otherwise("wav"),
        split=pl.when(pl.col("spk_id") > "mono2-009").then(pl.lit("test")),
    )
    clips.write_csv(table)
    options = tiny_run(corpus, out, data_folder=table, **PLAIN)
    with monkeypatch.context() as patch:
        patch.setattr("samevoice.corpora.split._languages_first", lambda order: order.reverse())
        patch.setattr("samevoice.scoring.drawn_trials._Voices.across_languages", lambda *_: [])
        samevoice("train", "ecapa_c512", **options, stop_stage="train")
    before = {path: path.read_bytes() for path in (out / "data").rglob("*.[ct][sx][vt]")}
    samevoice("train", "ecapa_c512", **options, stop_stage="train")
    assert {path: path.read_bytes() for path in before} == before
    assert b"missing.wav" in before[out / "data" / "rejected.csv"]

    write_wav(table.with_name("new.wav"), noise_clip(1))
    new = clips[0].with_columns(ID=pl.lit("new"), wav=pl.lit("new.wav"), spk_id=pl.lit("new"))
    pl.concat([clips, new]).write_csv(table)
    assert "data has changed" in refusal("train", "ecapa_c512", **options)


def test_what_a_run_leaves_out_is_recorded(corpus, tmp_path):
    clips = read_manifest(corpus / "speech" / "manifest.csv").select("ID", "wav", "spk_id")
    clips = clips.with_columns(
        split=pl.when(pl.col("ID").str.contains("both1")).then(pl.lit("test"))
    )
    twin = clips.filter(spk_id="both1-000").with_columns(
        ID="twin/" + pl.col("ID"), spk_id=pl.lit("twin"), split=pl.lit("train")
    )
    pl.concat([clips, twin]).write_csv(tmp_path / "m.csv")
    options = tiny_run(corpus, tmp_path / "run", data_folder=tmp_path / "m.csv", **PLAIN)
    samevoice("train", "ecapa_c512", **options, stop_stage="prepare")
    data = RunData.read(tmp_path / "run")
    assert data.record["left_out"] == {SAME_AUDIO: 8}
    assert pl.read_csv(tmp_path / "run" / "data" / "left_out.csv")["ID"].equals(twin["ID"])
    assert "twin" not in data.clips()["spk_id"]


def test_a_stored_split_that_shares_audio_is_refused():
    clips = packed_like([2] * 3, split=NUMBER.replace_strict({0: "train", 1: "valid", 2: "test"}))
    refuse_leaks(clips, (), "")
    for copy in ("0/1", "1/1"):
        same = pl.when(ID=copy).then(4).otherwise("checksum")
        with pytest.raises(UserError, match=f"as its test clips: {copy}"):
            refuse_leaks(clips.with_columns(checksum=same), (), "")
