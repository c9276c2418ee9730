"""Keys, score files, enrolment lists and vectors, as evaluations and other toolkits write them."""

import resource

import kaldiio
import numpy as np
import polars as pl
import pytest

from samevoice.embeddings import read_embeddings
from samevoice.errors import UserError
from samevoice.io import lists, tables
from samevoice.steps.metrics import metrics
from samevoice.trials import find_rows, match_ids, read_enrolment, read_scores, read_trials
from tests.io.test_lists import pairs, saved

KEYS = {
    "VoxCeleb": (None, "{bit} {e} {t}"),
    "Kaldi": (None, "{e} {t} {word}"),
    "SRE16": ("modelid\tsegment\tside\ttargettype", "{e}\t{t}\ta\t{word}"),
    "SRE21": ("modelid\tsegmentid\ttargettype\tgender\tlanguage_match", "{e}\t{t}\t{word}\tf\t{y}"),
    "NIST without its header": (None, "{e},{t},A,{word},Y,N"),
    "SdSV": ("model-id evaluation-file-id label", "{e} {t} {word}"),
    "pandas": (",file1,file2,target", "{n},{e},{t},{bit}"),
    "reordered": ("note;Test ID;Is target;Enrolment ID", "{y};{t};{bit};{e}"),
    "a score file": (None, "{e} {t} {score} {word}"),
}
SCORES = {
    "NIST": ("modelid\tsegmentid\tside\tLLR", "{e}\t{t}\ta\t{score}"),
    "NIST without its header": (None, "{e} {t} a {score}"),
    "WeSpeaker": (None, "{e} {t} {score} {word} 9.8000 10.1000 0.2100 0.1900"),
    "SpeechBrain": (None, "{e} {t} {bit} {score}"),
    "voxceleb_trainer": (None, "{score} {e} {t}"),
    "bt4vt": ("ref_file,com_file,sc,lab", "{e},{t},{score},{bit}"),
    "pandas": (",enrol,test,score,label", "{n},{e},{t},{score},{bit}"),
    "pandas, tabs": ("\tscore\tenrol\ttest", "{n}\t{score}\t{e}\t{t}"),
    "pandas, spaces": (" enrol test score", "{n} {e} {t} {score}"),
    "pandas, twice": (",Unnamed: 0,utt1,utt2,cos_score", "{n},{n},{e},{t},{score}"),
    "pandas, no names": (",0,1,2", "{n},{e},{t},{score}"),
    "R": ('"enrol" "test" "score" "note"', '"{n}" "{e}" "{t}" {score} "a b"'),
    "quoted commas": ("note,enrol,test,score", '"x, y",{e},{t},"{score}"'),
    "other names": ("one,other,similarity", "{e},{t},{score}"),
    "a title": ("Speaker verification scores\nenrol test plda", "{e} {t} {score}"),
    "two scores": ("enrol,test,raw_score,score", "{e},{t},0.5,{score}"),
}


def random_trials(seed):
    rng = np.random.default_rng(seed)
    name = ["id{0}/v.{0}/1.wav", "{0:05}", "spk-{0}_é"][seed % 3].format
    return [
        {"n": n, "e": name(2 + rng.integers(9)), "t": name(100 + n), "bit": bit}
        | {"word": ["nontarget", "target"][bit], "score": round(rng.normal(), 5)}
        | {"y": rng.choice(["Y", ""])}
        for n, bit in enumerate(rng.integers(2, size=40).tolist())
    ]


def written(tmp_path, header, line, rows):
    lines = [header] * bool(header) + [line.format(**row) for row in rows]
    return saved(tmp_path, "\n".join(lines))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("form", KEYS)
def test_a_random_key_reads_back(tmp_path, form, seed):
    rows = random_trials(seed)
    trials = read_trials(written(tmp_path, *KEYS[form], rows))
    assert pairs(trials) == [(row["e"], row["t"]) for row in rows]
    assert trials.labels.tolist() == [row["bit"] for row in rows]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("form", SCORES)
def test_random_scores_read_back(tmp_path, monkeypatch, form, seed):
    monkeypatch.setattr(tables, "BLOCK_CHARACTERS", 800)
    rows = random_trials(seed)
    trials, scores = read_scores(written(tmp_path, *SCORES[form], rows))
    assert pairs(trials) == [(row["e"], row["t"]) for row in rows]
    assert scores.tolist() == [row["score"] for row in rows]


def test_the_header_says_which_whole_number_is_the_score(tmp_path):
    assert read_scores(saved(tmp_path, "score,enrol,test\n80,7,9\n"))[1].tolist() == [80]


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (read_scores, "80 7 9\n3 7 8\n", "add a header row"),
        (read_scores, "a b target 0.5 0.7\n", "add a header row"),
        (read_scores, "a b 0.5 1 0\n", "add a header row"),
        (read_trials, "m s 1 target\nm s 2 nontarget\nm t 2 target\n", "add a header row"),
        (read_trials, "1 my a.wav my b.wav\n", "spaces need tabs"),
        (read_scores, "enrol,test,raw_score,norm_score\na,b,1,2\n", "raw_score, norm_score"),
        (read_scores, "enrol,test,distance\na,b,0.5\n", "Negate"),
        (read_scores, "enrol,test,score\na,b,0,5\n", "line 2: expected"),
        (read_scores, "enrol,test,score\na,,0.5\n", "line 2: the test id is empty"),
        (read_scores, "enrol,test,score\na,b,0.5\na,c,\n", "line 3: the score"),
        (read_trials, "enrol,test,outcome\na,b,1\n", "outcome looks like labels"),
        (read_trials, "enrol test label\n", "no trials"),
        (read_trials, "m t target\n#7 t nontarget\n", "line 2: this may be a note"),
        (read_trials, "a " * 6000, "at most 10,000"),
        (read_enrolment, "m a\nn\n", "line 2: expected"),
    ],
)
def test_what_is_ambiguous_is_refused_with_the_cure(tmp_path, read, text, message):
    with pytest.raises(UserError, match=message):
        read(saved(tmp_path, text))


def test_too_many_lines_are_refused_from_the_first_block(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "BLOCK_CHARACTERS", 100)
    monkeypatch.setattr(lists, "MOST_LINES", 500)
    with pytest.raises(UserError, match="more than 500 lines"):
        read_trials(saved(tmp_path, "1 a b\n" * 50 + "never read\n" * 400))


@pytest.mark.parametrize(
    ("text", "enrolled"),
    [
        ("#0/a #0/b target\ns #0/b nontarget\n# a note\n", ["#0/a", "s"]),
        ('"#0/a" t target\ns t nontarget\n', ["#0/a", "s"]),
        ("#my own list\ns t target\n#s u nontarget\n", ["s"]),
        ("#label enrol test\n1 s t\n#1 s u\n", ["s"]),
    ],
)
def test_a_hash_starts_a_note_or_an_id(tmp_path, text, enrolled):
    assert [enrol for enrol, _ in pairs(read_trials(saved(tmp_path, text)))] == enrolled


def test_two_sides_of_a_call_stay_apart(tmp_path):
    key = "modelid segmentid side targettype\nm c a target\nm c b nontarget\nm d b nontarget\n"
    key = saved(tmp_path, key, "key")
    result = metrics(saved(tmp_path, "m d B 0.2\nm c B 0.1\nm c A 0.9\n"), key)
    assert (result["eer"], result["n_target"], result["n_nontarget"]) == (0, 1, 2)
    with pytest.raises(UserError, match="c:a, c:b"):
        metrics(saved(tmp_path, "m c 0.9\nm d 0.2\n"), key)
    known = pl.Series(["m", "calls/c.sph@B", "c-A", "d.sph"])
    assert find_rows(read_trials(key).ids, known, "x").tolist() == [2, 1, 3, 0]


def test_only_an_extension_is_dropped_from_an_id():
    wanted = pl.Series(["call.ch2", "call", "take.WAV"])
    assert match_ids(wanted, pl.Series(["call.ch1", "take.wav.npy"])).to_list() == [None, None, 1]


@pytest.mark.parametrize(
    "text",
    [
        "m a b\nn c\n",
        "m,a\nn;c\nm\tb\n",
        "model-id enroll-file-ids ...\nm a b\nn c\n",
        "model-id phrase-id enroll-file-id1 enroll-file-id2\nm 07 a b\nn 03 c\n",
        "modelid\tsegmentid\tside\nm\ta\ta\nm\tb\ta\nn\tc\ta\n",
        ",segment,model\n0,a,m\n1,b,m\n2,c,n\n",
    ],
)
def test_enrolment_lists_read_alike(tmp_path, text):
    assert read_enrolment(saved(tmp_path, text)) == {"m": ["a", "b"], "n": ["c"]}


def test_enrolment_keeps_sides_apart(tmp_path):
    path = saved(tmp_path, "modelid segmentid side\nm c a\nn c b\n")
    assert read_enrolment(path) == {"m": ["c:a"], "n": ["c:b"]}


@pytest.mark.parametrize("line", ["{}  [ {} ]\n", "{}\t[{}]\r\n\r\n", "{}  [\n  {} ]\n"])
@pytest.mark.parametrize("name", ["x.ark", "x.txt", "vectors"])
def test_random_text_vectors_read_back(tmp_path, name, line):
    vectors = np.random.default_rng(0).normal(size=(5, 4)).round(3).astype(np.float32)
    vectors[:, 0] = range(5)
    rows = [line.format(f"u{n}", " ".join(f"{x:g}" for x in row)) for n, row in enumerate(vectors)]
    embeddings = read_embeddings(saved(tmp_path, "\ufeff" + "".join(rows), name))
    assert embeddings.ids.to_list() == [f"u{n}" for n in range(5)]
    assert np.array_equal(embeddings.vectors, vectors)


@pytest.mark.parametrize(
    "text", ["a [ 1 2 ]\nb [ 1 ]\n", "a [\n 1 2\n 3 4 ]\n", "a [ 1 2", "1 a b"]
)
def test_other_text_is_no_vectors(tmp_path, text):
    with pytest.raises(UserError, match="cannot be read as embeddings"):
        read_embeddings(saved(tmp_path, text))


def test_an_scp_may_name_more_arks_than_can_be_open(tmp_path):
    vectors = np.random.default_rng(0).normal(size=(300, 4)).astype(np.float32)
    with (tmp_path / "x.scp").open("w") as scp:
        for n, vector in enumerate(vectors):
            kaldiio.save_ark(str(tmp_path / f"{n}.ark"), {f"u{n}": vector}, scp, text=n % 2 == 1)
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
    try:
        assert np.allclose(read_embeddings(tmp_path / "x.scp").vectors, vectors)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
