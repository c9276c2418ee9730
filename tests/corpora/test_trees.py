"""Trees whose speaker is not the top level are read rightly, or refused with a cure that works."""

import re
from pathlib import Path

import numpy as np
import pytest

from samevoice.corpora import files, read_corpus
from samevoice.corpora.files import find_audio, trial_lists_in
from samevoice.errors import UserError
from samevoice.io.encoding import write_wav
from samevoice.steps.prepare import prepare
from tests.corpora.test_corpora import tree
from tests.helpers import noise_clip

NAMES = ["anna", "bert", "carla", "dev", "emil", "fatima", "val", "hugo", "ines", "jon"]
# Each layout, and how it names its speaker.
READ = {
    "LibriSpeech": ("{subset}/{s}/{book}/{s}-{book}-{c}.flac", "{n}"),
    "LibriTTS": ("{subset}/{s}/{book}/{s}_{book}_{c}.wav", "{n}"),
    "one language of MLS": ("{set}/audio/{s}/{book}/{s}_{book}_{c}.opus", "{n}"),
    "VCTK": ("wav48_silence_trimmed/{s}/{s}_{c}_mic1.flac", "p{n}"),
    "AISHELL": ("wav/{set}/{s}/BAC009{s}W{c}.wav", "S0{n}"),
    "CN-Celeb's data": ("data/{s}/singing-01-{c}.flac", "id00{n}"),
    "days": ("{s}/day{c}/day{c}_1.wav", "{name}"),
    "days below sets": ("{set}/{s}/day{c}/1.wav", "spk{n}"),
    "videos": ("{s}/v{book}/v{book}-1.wav", "id{n}"),
    "sets below speakers": ("{s}/{set}/{c}.wav", "{name}"),
    "languages below speakers": ("{s}/{language}/{c}.wav", "{name}"),
    "VoxForge": ("{s}/wav/a{c}.wav", "{name}"),
}
REFUSED = {
    "TIMIT": ("{set}/DR{region}/{s}/SA{c}.WAV", "M{name}0"),
    "LibriSpeech's parent": ("LibriSpeech/{subset}/{s}/{book}/{s}-{book}-{c}.flac", "{n}"),
    "MLS": ("mls_{language}/{set}/audio/{s}/{book}/{s}_{book}_{c}.opus", "{n}"),
    "languages": ("{language}/{s}/{c}.wav", "{name}"),
    "languages and sets": ("{language}/{set}/{s}/{c}.wav", "{name}"),
    "genders": ("{gender}/{s}/{c}.wav", "{name}"),
    "rooms": ("room{region}/{s}/{c}.wav", "speaker{n}"),
    "parts": ("part{region}/{s}/{s}_{c}.wav", "{name}"),
    "other sets": ("vox_{set}/{s}/{c}.wav", "{name}"),
    "no folders": ("{s}_{c}.wav", "{name}"),
}


def planted(folder, layout, speaker, seed):
    """Write a random tree, and return each path's speaker."""
    rng, truth = np.random.default_rng(seed), {}
    for place, n in enumerate(rng.choice(range(100, 999), len(NAMES), replace=False)):
        name, part = speaker.format(n=n, name=NAMES[place]), place % 3
        labels = {"set": ["train", "dev", "test"][part], "region": place % 2 + 1}
        labels |= {"subset": ["train-clean-100", "dev-other", "test-clean"][part]}
        labels |= {"gender": ["female", "male"][place % 2], "language": ["de", "pt-BR"][place % 2]}
        for c in range(rng.integers(2, 5)):
            truth[layout.format(s=name, c=c, book=rng.integers(10**4, 10**5), **labels)] = name
    tree(folder, list(truth))
    return truth


def speakers(place):
    return dict(read_corpus("folders", place).clips.select("ID", "spk_id").iter_rows())


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", READ)
def test_a_random_tree_gives_its_speakers(tmp_path, kind, seed):
    truth = planted(tmp_path, *READ[kind], seed)
    assert speakers(tmp_path) == truth


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", REFUSED)
def test_a_doubtful_tree_is_refused_with_the_pattern_that_reads_it(tmp_path, kind, seed):
    truth = planted(tmp_path, *REFUSED[kind], seed)
    with pytest.raises(UserError) as refusal:
        speakers(tmp_path)
    assert speakers(Path(re.search("such as '(.+?)'", str(refusal.value))[1])) == truth


def test_subsets_are_splits(tmp_path):
    tree(tmp_path, ["dev-clean/1/a.wav", "test-other/2/a.wav", "train-other-500/3/a.wav"])
    for place in (tmp_path, tmp_path / "*" / "{speaker}"):
        assert read_corpus("folders", place).clips["split"].to_list() == ["dev", "test", "train"]


def test_cn_celebs_loose_test_files_are_no_speakers(tmp_path):
    tree(tmp_path, ["data/id00001/a.flac", "data/id00002/a.flac", "eval/test/id00800-a.flac"])
    with pytest.raises(UserError, match=r"data/\{speaker\}"):
        speakers(tmp_path)


def test_a_pattern_gives_labels_and_leaves_out_other_files(tmp_path):
    tree(tmp_path, ["mls_es/F/al/x/1.wav", "mls_ca/M/bo/1.wav", "mls_ca/M/loose.wav", "x/1.wav"])
    clips = read_corpus("folders", tmp_path / "mls_{language}/{gender}/{speaker}").clips
    labels = clips.select("spk_id", "language", "gender").rows()
    assert labels == [("bo", "ca", "male"), ("al", "es", "female")]


@pytest.mark.parametrize("pattern", ["*", "{speakers}", "{speaker}/{speaker}", "**/{speaker}"])
def test_a_bad_pattern_is_refused(tmp_path, pattern):
    with pytest.raises(UserError, match=r"needs \{speaker\} once"):
        speakers(tree(tmp_path, ["a/1.wav"]) / pattern)


def test_nothing_is_written_below_a_pattern(tmp_path):
    with pytest.raises(UserError, match="never writes into a corpus"):
        prepare("folders", tree(tmp_path, ["a/1.wav"]) / "{speaker}", tmp_path / "out")


def test_audio_is_found_whatever_its_extension(tmp_path, monkeypatch):
    write_wav(tmp_path / "a.wav", noise_clip(0.2))
    (tmp_path / "a.wav").rename(tmp_path / "call.0001")
    assert find_audio(tree(tmp_path, {"notes.odd": "words", "LICENSE": "words"})) == ["call.0001"]
    monkeypatch.setattr(files, "MOST_FILES", 2)
    with pytest.raises(UserError, match="more than 2 files"):
        find_audio(tmp_path)


@pytest.mark.parametrize(
    ("present", "found"),
    [
        (["trials", "trials_male", "trials.txt"], ["trials"]),
        (["trials.lst"], ["trials.lst"]),
        (["trials/a.kaldi", "trials/a(cleaned).txt"], ["a.kaldi"]),
        (["trials/a.lst", "trials/trials_b", "trials/README.txt"], ["a.lst", "trials_b"]),
        (["eval.trials", "veri_test2.txt", "trial_scores.txt"], ["eval.trials", "veri_test2.txt"]),
        (["industrial.txt", "trial_clips.csv", "trial_1/a.wav"], []),
    ],
)
def test_trial_lists_by_other_toolkits_names(tmp_path, present, found):
    assert [path.name for path in trial_lists_in(tree(tmp_path, present)).values()] == found


def test_common_voices_spontaneous_releases(tmp_path):
    table = "client_id\taudio_file\tduration_ms\tprompt\tlanguage\tsplit\n"
    table += 'AAA\ts-1.mp3\t2500\t"How?\tName\tunassigned\n'
    for locale in ("ca", "el-CY"):
        tree(tmp_path / f"sps-corpus-1.0-2025-09-05-{locale}", {f"ss-corpus-{locale}.tsv": table})
    clips = read_corpus("commonvoice", tmp_path, ["el-CY"]).clips
    labels = clips.select("ID", "language", "duration", "split").rows()
    assert labels == [("el-CY/s-1.mp3", "el-CY", 2.5, None)]
    assert clips["wav"][0].endswith("el-CY/audios/s-1.mp3")


def test_sentences_come_through_unless_languages_are_chosen(tmp_path):
    tree(tmp_path, {"ca/validated.tsv": "client_id\tpath\tsentence\nAAA\t1.mp3\tBon dia\n"})
    assert read_corpus("commonvoice", tmp_path).clips["text"].to_list() == ["Bon dia"]
    assert "text" not in read_corpus("commonvoice", tmp_path, ["ca"]).clips.columns
