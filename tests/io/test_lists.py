"""Trial lists, score files and tables, as people save them."""

import polars as pl
import pytest

from samevoice.errors import UserError
from samevoice.io import tables
from samevoice.manifest import read_manifest
from samevoice.trials import find_rows, read_scores, read_trials, write_scores
from tests.helpers import SHARED, needs_shared


def saved(tmp_path, text, name="list.txt"):
    (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return tmp_path / name


def pairs(trials):
    return list(zip(trials.ids.gather(trials.enrol), trials.ids.gather(trials.test), strict=True))


@pytest.mark.parametrize(
    "text",
    [
        "1 007 b\n0 007 c\n",
        "007 b target\n007 c nontarget",
        "\ufeff007\tb\tTarget\r\n\r\n007\tc\tNONTARGET\r\n",
        "007 b tgt\r007 c imp\r",
        "# my list\n  1   007  b \n0\t007 c\n",
        'My trials;;\nenrol;test;label\n"007";"b";TRUE\n;;\n"007";"c";FALSE\n',
        "label, enrol, test\n1, 007, b\n0, 007, c\n",
    ],
)
def test_trial_lists_read_alike(tmp_path, text):
    trials = read_trials(saved(tmp_path, text))
    assert pairs(trials) == [("007", "b"), ("007", "c")]
    assert trials.labels.tolist() == [True, False]


@pytest.mark.parametrize(
    "text",
    [
        "1 2 0.5\n1 3 -1.5\n",
        "0.5 1 2\n-1.5 1 3\n",
        "1;2;0,5\n1;3;-1,5\n",
        "1 2 0,5\n1 3 -1,5\n",
        "1 2 5e-1 target\n1 3 -1.5 nontarget\n",
        "1 2 1 0.5\n1 3 0 -1.5\n",
    ],
)
def test_score_files_read_alike(tmp_path, text):
    trials, scores = read_scores(saved(tmp_path, text))
    assert pairs(trials) == [("1", "2"), ("1", "3")]
    assert scores.tolist() == [0.5, -1.5]


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (read_trials, "1 a b\n\n0 a\n1 a c\n", "line 3: expected"),
        (read_trials, "a b target\na c maybe\n", "line 2: the label"),
        (read_trials, "\n", "is empty"),
        (read_trials, "1 a b\n".encode("utf-16"), "UTF-8"),
        (read_scores, "a b 0.5\na c nan\n", "line 2: the score"),
        (read_manifest, "wav,spk_id,language\na,x,es\nb,x,ES\n", "line 3: an earlier row"),
        (read_manifest, "wav,who\na.wav,x\n", "no column named spk_id"),
        (read_manifest, "wav,spk_id\na.wav,x\nb.wav,\n", "line 3: spk_id is empty"),
        (read_manifest, "wav,spk_id\na,1.wav,x\n", "line 2: more cells"),
        (read_manifest, "wav,spk_id\na.wav,x\na.wav,y\n", "unique"),
        (read_manifest, "wav,spk_id,start,stop\na.wav,x,0.5,2\n", "start and end"),
    ],
)
def test_a_bad_file_is_refused_with_its_place(tmp_path, read, text, message):
    with pytest.raises(UserError, match=message):
        read(saved(tmp_path, text))


def test_ids_that_look_like_a_header_are_kept(tmp_path):
    assert len(read_trials(saved(tmp_path, "utt1 utt2\nutt1 utt3\n"))) == 2
    assert len(read_trials(saved(tmp_path, "utt1 utt2 target\nutt1 utt3 nontarget\n"))) == 2
    assert len(read_trials(saved(tmp_path, "label utt1 utt2\n1 a b\n"))) == 1


def test_long_lists_are_the_same_in_blocks(tmp_path, monkeypatch):
    path = saved(tmp_path, "".join(f"{n % 2} e{n % 7} t{n}\n" for n in range(300)))
    whole = pairs(read_trials(path))
    monkeypatch.setattr(tables, "BLOCK_CHARACTERS", 100)
    assert pairs(read_trials(path)) == whole
    with pytest.raises(UserError, match="line 301"):
        read_trials(saved(tmp_path, path.read_text() + "1 e\n"))


def test_ids_with_spaces_survive_a_score_file(tmp_path):
    trials = read_trials(saved(tmp_path, "a b, c.wav\td e.wav\n"))
    write_scores(tmp_path / "scores.txt", trials, [0.25])
    assert pairs(read_scores(tmp_path / "scores.txt")[0]) == [("a b, c.wav", "d e.wav")]


@pytest.mark.parametrize(
    "text",
    [
        "ID,wav,duration,spk_id,language\nx,a.wav,1.5,0001,no\ny,b.wav,2,1,nan\n",
        "\ufeffMy corpus;;\r\n\r\n Id ;Path;Duration;Speaker;Language\r\n"
        'x;"a.wav";1,5;0001;no\r\n;;;;\r\ny; b.wav ;2;1;nan\r\n',
    ],
)
def test_manifests_keep_labels_as_text(tmp_path, text):
    clips = read_manifest(saved(tmp_path, text))
    assert clips.select("ID", "wav", "duration", "spk_id", "language").rows() == [
        ("x", f"{tmp_path}/a.wav", 1.5, "0001", "no"),
        ("y", f"{tmp_path}/b.wav", 2.0, "1", "nan"),
    ]


def test_a_spreadsheet_sees_no_formula(tmp_path):
    tables.write_table(tmp_path / "t.csv", pl.DataFrame({"ID": ["=1+1", "a"], "x": [-1, 2]}))
    assert (tmp_path / "t.csv").read_text() == "ID,x\n'=1+1,-1\na,2\n"


def test_a_path_finds_the_one_id_that_ends_like_it():
    known = pl.Series(["vox/id1/v.1/1.m4a", "vox/id2/v.1/1.m4a"])
    assert find_rows(pl.Series(["id2/v.1/1.wav"]), known, "x").tolist() == [1]
    with pytest.raises(UserError, match="not in x"):
        find_rows(pl.Series(["v.1/1.wav"]), known, "x")


@needs_shared
def test_the_real_voxceleb_list():
    trials = read_trials(SHARED / "voxceleb" / "veri_test2.txt")
    assert (len(trials), trials.labels.sum()) == (37_611, 18_802)
