from itertools import permutations

import polars as pl
import pytest
from speechbrain.dataio.dataset import DynamicItemDataset

from samevoice.corpora import read_corpus
from samevoice.corpora.sounds import read_sounds
from samevoice.errors import UserError
from samevoice.io.encoding import write_wav
from tests.helpers import SHARED, needs_shared, noise_clip, refusal, samevoice


def tree(folder, files):
    texts = files if isinstance(files, dict) else dict.fromkeys(files, "")
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


VOX1 = ["vox1/wav/id10001/a.b/00001.wav", "vox1/wav/id10001/c/00001.WAV"]
VOX_LISTS = [
    "meta/veri_test.txt",
    "meta/veri_test2.txt",
    "meta/list_test_all2.txt",
    "meta/list_test_hard2.txt",
]


def test_voxceleb2_dev_is_trained_on_and_the_rest_is_not(tmp_path):
    vox2 = [
        "vox2/dev/aac/id00012/v/00001.m4a",
        "vox2/dev/aac/id00012/v/00001.wav",
        "vox2/test/aac/id00017/v/00001.m4a",
    ]
    meta = "VoxCeleb2 ID ,VGGFace2 ID ,Gender ,Set \nid00012 ,n000012 ,m ,dev \n"
    tree(tmp_path, {"vox2_meta.csv": meta})
    corpus = read_corpus("voxceleb", tree(tmp_path, VOX1 + vox2 + VOX_LISTS))
    assert corpus.clips.select("ID", "split", "gender").rows() == [
        ("id10001/a.b/00001.wav", "test", None),
        ("id10001/c/00001.WAV", "test", None),
        ("id00012/v/00001.m4a", "train", "male"),
        ("id00017/v/00001.m4a", "test", None),
    ]
    assert list(corpus.trial_lists) == ["veri_test2", "list_test_all2", "list_test_hard2"]


def test_voxceleb1_alone_is_not_tested_on_its_own_dev_set(tmp_path):
    corpus = read_corpus("voxceleb", tree(tmp_path, VOX1 + VOX_LISTS))
    assert list(corpus.trial_lists) == ["veri_test2"]
    assert set(corpus.clips["split"]) == {"train"}


def test_voxceleb2_test_speakers_are_known_from_the_meta_file_too(tmp_path):
    meta = "VoxCeleb2 ID ,Gender ,Set \nid00012 ,m ,dev \nid00017 ,f ,test \n"
    tree(tmp_path, {"vox2_meta.csv": meta, "voxceleb1_test_v2.txt": ""})
    corpus = read_corpus("voxceleb", tree(tmp_path, ["aac/id00012/v/1.m4a", "aac/id00017/v/1.m4a"]))
    assert corpus.clips["split"].to_list() == ["train", "test"]
    assert list(corpus.trial_lists) == ["voxceleb1_test_v2"]


def test_wespeakers_data_folder(tmp_path):
    for name in ("vox1", "vox2_dev"):
        tree(tmp_path / name, {"wav.scp": f"{name}/1 a.wav\n", "utt2spk": f"{name}/1 {name}\n"})
    tree(tmp_path, ["musan/wav.scp", "rirs/wav.scp", "vox1/trials/vox1_O_cleaned.kaldi"])
    corpus = read_corpus("kaldi", tmp_path)
    splits = corpus.clips.select("spk_id", "split").rows()
    assert splits == [("vox1", "test"), ("vox2_dev", "train")]
    assert list(corpus.trial_lists) == ["vox1_O_cleaned"]


def test_another_layout_is_not_taken_for_voxceleb(tmp_path):
    with pytest.raises(UserError, match="set `corpus`"):
        read_corpus("voxceleb", tree(tmp_path, ["audio/train/anna/1.wav"]))


def test_kaldi_segments(tmp_path):
    files = {
        "wav.scp": "rec audio/a b.wav\r\n",
        "segments": "u1 rec 0.5 1.25\nu2 rec 2 -1\n",
        "utt2spk": "u1 01\nu2 1\n",
        "spk2gender": "01 F\n",
    }
    tree(tmp_path, ["audio/a b.wav"])
    clips = read_corpus("kaldi", tree(tmp_path / "data" / "train", files)).clips
    assert clips.select("ID", "spk_id", "start", "stop", "gender").rows() == [
        ("u1", "01", 8000, 20000, "female"),
        ("u2", "1", 32000, None, None),
    ]
    assert set(clips["wav"]) == {f"{tmp_path}/audio/a b.wav"}


def test_a_piped_wav_scp_is_refused_and_never_run(tmp_path):
    files = {"wav.scp": f"a a.wav\nb touch {tmp_path}/ran |\n", "utt2spk": "a x\nb x\n"}
    folder = tree(tmp_path / "data", files)
    assert "wav.scp, line 2" in refusal("prepare", "kaldi", folder, out=tmp_path / "out")
    assert not (tmp_path / "ran").exists()


def test_common_voice_of_any_release(tmp_path):
    old = 'client_id\tpath\tsentence\tgender\nAAA\t1\t"never closed\tmale\n'
    old += "BBB\t2.mp3\tplain\tmale\nCCC\t3.mp3\tx\tother\n"
    new = "client_id\tpath\tsentence_id\tsentence\tgender\tlocale\n"
    new += "AAA\t1.mp3\tx\ty\t\tno\nBBB\t2.mp3\tx\ty\tfemale_feminine\tno\n"
    tree(tmp_path, {"release/nan/validated.tsv": old, "release/no/validated.tsv": new})
    clips = read_corpus("commonvoice", tmp_path).clips
    assert clips["ID"].to_list() == ["nan/1.mp3", "nan/2.mp3", "nan/3.mp3", "no/1.mp3", "no/2.mp3"]
    assert clips["gender"].to_list() == ["male", None, None, "male", None]
    assert clips["spk_id"].n_unique() == 3
    assert "AAA" not in clips.write_csv()
    assert len(read_corpus("commonvoice", tmp_path / "release" / "no").clips) == 2
    with pytest.raises(UserError, match=r"no locale es\. It has nan, no"):
        read_corpus("commonvoice", tmp_path, ["es"])


def test_tidyvoice(tmp_path):
    files = [
        "TidyVoiceX_Train/id1/en/a.wav",
        "TidyVoiceX_Dev/id2/fa/a.wav",
        "TidyVoiceX2_ASV/id3/de/a.wav",
        "lists/Dev_trialPairs.txt",
        "TidyVoiceX2_ASV/trials/tv26_eval-A.txt",
    ]
    corpus = read_corpus("tidyvoice", tree(tmp_path, files))
    assert corpus.clips.select("ID", "spk_id", "language", "split").rows() == [
        ("id3/de/a.wav", "id3", "de", "test"),
        ("id2/fa/a.wav", "id2", "fa", "test"),
        ("id1/en/a.wav", "id1", "en", None),
    ]
    assert list(corpus.trial_lists) == ["Dev_trialPairs", "tv26_eval-A"]


def test_folders_named_train_and_test_are_not_speakers(tmp_path):
    clips = read_corpus("folders", tree(tmp_path, ["test/bo/1.wav", "train/al/day/1.wav"])).clips
    assert clips.select("spk_id", "split").rows() == [("bo", "test"), ("al", "train")]


def test_folders_that_link_to_each_other_are_listed_once(tmp_path):
    corpus = tree(tmp_path / "corpus", [f"{name}/1.wav" for name in "abcdefghijkl"])
    for one, other in permutations("abcdefghijkl", 2):
        (corpus / one / f"to-{other}").symlink_to(corpus / other)
    (corpus / "a" / "itself").symlink_to("itself")
    (corpus / "a" / "above").symlink_to(tmp_path)
    (corpus / "m").symlink_to(tree(tmp_path / "elsewhere", ["1.wav"]))
    assert "".join(read_corpus("folders", corpus).clips["spk_id"]) == "abcdefghijklm"


def test_prepare_lists_rejects_writes_nothing_into_the_corpus_and_suits_speechbrain(tmp_path):
    corpus, out = tmp_path / "corpus", tmp_path / "out"
    for number in range(24):
        write_wav(corpus / f"s{number % 3}" / f"{number}.wav", noise_clip(0.5))
    tree(corpus, ["s0/empty.mp3"])
    before = sorted(corpus.rglob("*"))
    samevoice("prepare", "folders", corpus, out=out)
    rejected = pl.read_csv(out / "rejected.csv")
    assert rejected.select("ID", "reason").rows() == [("s0/empty.mp3", "empty file")]
    dataset = DynamicItemDataset.from_csv(out / "manifest.csv", output_keys=["duration", "spk_id"])
    assert (len(dataset), dataset[0]) == (24, {"duration": 0.5, "spk_id": "s0"})
    message = refusal("prepare", "folders", corpus, out=out, max_rejected_share=0.01)
    assert "1 of 25 clips" in message
    assert "never writes into a corpus" in refusal("prepare", "folders", corpus, out=corpus / "out")
    assert sorted(corpus.rglob("*")) == before


@needs_shared
def test_noises_among_the_responses_are_left_out():
    names = read_sounds("responses", SHARED / "rirs-like")["ID"]
    real = {name.split("/")[-1] for name in names if "simulated" not in name}
    assert real == {"array_type1_rir_8ch.wav", "seminar_type1_rir_44k.wav"}
