from samevoice.inference import pieces
from samevoice.io.storage import read_record, write_record
from tests.helpers import samevoice, tiny_study


def test_a_study_keeps_the_trimming_of_its_stored_cells(corpus, tmp_path, monkeypatch):
    rules = []
    monkeypatch.setattr(pieces, "trim", lambda clip, _, rule: rules.append(rule) or clip)
    samevoice("shift", "iberian_ecapa", **tiny_study(corpus, tmp_path, trim_db=20, samplings=1))
    assert set(rules) == {"librosa"}

    rules.clear()
    (stamp,) = tmp_path.glob("cells/*/cell.json")
    record = read_record(stamp)
    del record["trim_rule"]
    write_record(stamp, record)
    written = stamp.stat().st_mtime_ns
    samevoice("shift", "iberian_ecapa", **tiny_study(corpus, tmp_path, trim_db=20, samplings=2))
    assert set(rules) == {"blocks"}
    assert stamp.stat().st_mtime_ns == written
