"""The runner: which cells are trained, and that nothing but a cell's inputs decides its result."""

import gc
import shutil
import weakref

import numpy as np
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from samevoice.config import loading as config
from samevoice.config.loading import load_config
from samevoice.config.settings import Settings
from samevoice.models.heads import AngularMarginHead
from samevoice.runtime import hardware
from samevoice.study import cell_recipe, cells, first_studies
from samevoice.study.analyses import ANALYSES, Listed
from samevoice.study.folder import study_outputs
from samevoice.training.assembly import check_recipe
from tests.helpers import auc_of, read_json, read_words, refusal, samevoice, tiny_study


def test_runs_csv_follows_from_the_kept_embeddings_and_the_saved_trials(finished):
    runs = pl.read_csv(finished / "runs.csv")
    assert runs.columns == ["sampling", "seed", "target", "donor", "auc", "eer"]
    assert runs.select("target", "donor").rows()[:3] == [("aa", None), ("aa", "aa"), ("aa", "bb")]
    assert not list(finished.rglob("*.ckpt"))

    records = {path.parent: read_json(path) for path in finished.glob("cells/*/cell.json")}
    places = {path: (cell["sampling"], cell["languages"]) for path, cell in records.items()}
    (folder,) = (path for path, place in places.items() if place == (1, ["aa", "bb"]))
    vectors = {}
    for path in folder.glob("*.npz"):
        with np.load(path) as file:
            vectors.update(zip(file["ids"], file["embeddings"], strict=True))
    expected = auc_of(read_words(finished / "lists" / "trials-bb.txt"), vectors)
    auc = runs.filter(sampling=1, target="bb", donor="aa")["auc"].item()
    assert auc == pytest.approx(expected, abs=1e-3)


def test_one_report_has_every_analysis(finished):
    report = (finished / "report.html").read_text()
    assert report.index("Findings") < report.index("<img")
    assert report.count("<img") == 5
    assert "mono0" not in report
    change = read_json(finished / "bilingual.json")["bb"]["cltm"]["change"]
    assert set(change) == {"rfd1", "asym_rel", "cos_rows"}
    assert read_json(finished / "shift.json")["bb"]["models"] == 2


def test_an_analysis_is_one_file_and_one_line(corpus, finished, tmp_path, trained, monkeypatch):
    monkeypatch.setitem(ANALYSES, "toy", Listed("tests.study.toy_analysis:PivotAlone", "A toy."))
    out = shutil.copytree(finished, tmp_path / "study")
    samevoice("toy", "iberian_ecapa", **tiny_study(corpus, out))
    aucs = pl.read_csv(out / "runs.csv").filter(target="aa", donor="aa")["auc"].to_list()
    assert read_json(out / "toy.json")["auc"] == pytest.approx(aucs)
    samevoice("study", "iberian_ecapa", **tiny_study(corpus, out))
    report = (out / "report.html").read_text()
    assert report.index("2 pivot models.") < report.index("<h2>The pivot alone")
    assert f"<td>{aucs[0]:.5f}</td>" in report
    assert {"toy.json", "toy.html"} <= set(study_outputs().results)
    assert not trained


def test_only_what_is_new_or_changed_is_trained(corpus, finished, tmp_path, trained):
    out = shutil.copytree(finished, tmp_path / "out")

    def count(command="cltm", **changes):
        trained.clear()
        samevoice(command, "iberian_ecapa", **tiny_study(corpus, out, **changes))
        return len(trained)

    assert count("shift", num_workers=3) == 0
    assert count(samplings=1, seeds=2) == 5
    # cc shows that some of aa's speakers are bilingual, so aa's lists change, but bb's do not.
    count(languages="aa,bb,cc", samplings=1)
    expected = {("aa",), ("cc",), ("aa", "bb"), ("aa", "cc"), ("bb", "cc")}
    assert {cell.languages for cell in trained} == expected


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_another_system_is_refused_and_growth_leaves_nothing_outdated(corpus, finished, tmp_path):
    out = shutil.copytree(finished, tmp_path / "out")
    before = contents(out)
    message = refusal("cltm", "iberian_ecapa", **tiny_study(corpus, out, lr=0.002))
    assert "lr was 0.001 and is now 0.002" in message
    assert contents(out) == before

    options = tiny_study(corpus, out, samplings=3, p_target=0.2, language_families="{aa: X, bb: X}")
    samevoice("bilingual", "iberian_ecapa", **options)
    outdated = {"report.html", "runs.csv", "cltm.tex", "cltm.png", "shift.json", "interval.pdf"}
    assert not outdated & set(contents(out))
    assert all(contents(out / "earlier" / "1")[name] == before[name] for name in outdated)
    entry = read_json(out / "bilingual.json")["bb"]
    assert (entry["models"], entry["p_target"]) == (3, 0.2)
    assert entry["cltm"]["bilingual"]["families"] == ["X", "X"]


def test_damaged_cells_are_trained_again(corpus, finished, tmp_path, trained):
    out = shutil.copytree(finished, tmp_path / "out")
    records = sorted(out.glob("cells/*/cell.json"))
    mixed = [path for path in records if len(read_json(path)["languages"]) == 2]
    small = [path for path in records if read_json(path)["size"] == 8 and path not in mixed]
    mixed[0].unlink()
    mixed[1].write_text("{")
    for path in small[0].parent.glob("*.npz"):
        path.write_bytes(path.read_bytes()[:300])
    for path in small[1].parent.glob("*.npz"):
        path.write_bytes(path.read_bytes()[:400] + bytes(64) + path.read_bytes()[464:])
    for path in out.glob("inputs/*/*.parquet"):
        path.write_bytes(b"cut")
    samevoice("cltm", "iberian_ecapa", **tiny_study(corpus, out))
    assert len(trained) == 4
    assert (out / "runs.csv").read_bytes() == (finished / "runs.csv").read_bytes()
    assert (out / "report.html").exists()


def test_auto_precision_stays_what_the_first_cells_had(corpus, tmp_path, monkeypatch):
    for samplings, has_bf16 in ((1, False), (2, True)):
        monkeypatch.setattr(hardware, "has_native_bf16", lambda device, has=has_bf16: has)
        options = tiny_study(corpus, tmp_path, precision="auto", samplings=samplings)
        samevoice("shift", "iberian_ecapa", **options)
    used = [read_json(path)["hardware"] for path in tmp_path.glob("cells/*/cell.json")]
    assert used == ["CPU, fp32"] * 2


def test_a_speaker_who_shares_test_audio_is_not_trained_on(corpus, finished, tmp_path):
    copy, out = shutil.copytree(corpus, tmp_path / "corpus"), tmp_path / "out"
    leaky = pl.read_csv(finished / "lists" / "training.csv").row(0, named=True)
    tested = read_words(finished / "lists" / "trials-bb.txt")[0][1]
    shutil.copy(copy / "speech" / tested, copy / "speech" / leaky["ID"])
    samevoice("shift", "iberian_ecapa", **tiny_study(copy, out, samplings=1))
    assert leaky["spk_id"] not in pl.read_csv(out / "lists" / "training.csv")["spk_id"]
    assert read_words(out / "lists" / "trials-bb.txt")[0][1] == tested
    assert "share audio with a test set" in (out / "shift.html").read_text()


def test_speakers_whom_the_initial_model_heard_are_not_tested(corpus, run, tmp_path, capsys):
    options = tiny_study(corpus, tmp_path, initial_model=run)
    message = refusal("cltm", "iberian_ecapa", "--dry_run", **options)
    assert "cannot be tested, since initial_model was trained on them" in message
    samevoice("cltm", "iberian_ecapa", "--dry_run", **options, speakers_are_new="true")
    assert capsys.readouterr().out.startswith("10 cells")


def test_a_folder_of_the_first_release_keeps_its_cells_and_its_system(
    corpus, tmp_path, trained, monkeypatch
):
    options = tiny_study(corpus, tmp_path, samplings=1)
    with monkeypatch.context() as patch:
        patch.setattr(cell_recipe, "recipe_fingerprint", first_studies.recipe_fingerprint)
        samevoice("shift", "iberian_ecapa", **options)
    for name in (".samevoice.json", ".study-basis.json", "study.json"):
        (tmp_path / name).unlink()
    assert "another system" in refusal("shift", "iberian_ecapa", **options, lr=0.002)
    samevoice("shift", "iberian_ecapa", **options)
    assert len(trained) == 1
    assert "keeps the lists" in (tmp_path / "shift.html").read_text()


def keys_of(recipe, **changes):
    stages = load_config(recipe, {"channels": "16", **changes}).stages
    models = [check_recipe(stage) for stage in stages]
    return [keys.recipe_fingerprint(stages, models) for keys in (cell_recipe, first_studies)]


def test_the_first_releases_keys_are_still_found():
    # As commit fd08711 computes them.
    assert keys_of("iberian_ecapa")[1] == "0a3133cc3d896a9c0f57"
    assert keys_of("ecapa_c512_tuned")[1] == "6446b38ac0b7c44dc73e"


def test_a_cells_key_covers_defaults(monkeypatch):
    before = keys_of("iberian_ecapa")
    assert keys_of("iberian_ecapa", max_clip_seconds="160", num_workers="5") == before
    assert keys_of("iberian_ecapa", musan_folder="none")[0] != before[0]
    with monkeypatch.context() as patch:
        patch.setattr(AngularMarginHead.__init__, "__defaults__", (0.2, 30.0, 2, 0, 0.06))
        assert not set(keys_of("iberian_ecapa")) & set(before)

    class WithAnotherDefault(Settings):
        max_clip_seconds: float = 20.0

    monkeypatch.setattr(config, "Settings", WithAnotherDefault)
    assert not set(keys_of("iberian_ecapa")) & set(before)


def test_a_failed_cell_is_reported_and_retried_and_the_result_is_the_same(
    corpus, finished, tmp_path, trained, monkeypatch
):
    with monkeypatch.context() as patch:
        fit = cells.fit
        patch.setattr(cells, "fit", lambda *given: 1 / 0 if len(trained) == 3 else fit(*given))
        message = refusal("cltm", "iberian_ecapa", **tiny_study(corpus, tmp_path))
    assert "1 of 10 models are unfinished" in message
    assert "division by zero" in message
    assert not (tmp_path / "runs.csv").exists()
    samevoice("cltm", "iberian_ecapa", **tiny_study(corpus, tmp_path))
    assert trained[10:] == [trained[2]]
    assert (tmp_path / "runs.csv").read_bytes() == (finished / "runs.csv").read_bytes()


@pytest.fixture(scope="module")
def hubert_cells(corpus, tiny_hubert, tmp_path_factory):
    """The tasks of a finished HuBERT study, and what each wrote."""
    run_tasks = cells.run_tasks
    tasks = []

    def watched(given, *rest):
        tasks.extend(given)
        return run_tasks(given, *rest)

    options = {
        "corpus": "csv",
        "data_folder": corpus / "speech",
        "languages": "aa,bb",
        "pretrained_model": tiny_hubert,
        "output_folder": tmp_path_factory.mktemp("hubert-study"),
        "device": "cpu",
    }
    sizes = {"n_clips": 4, "clips_per_speaker": 2, "test_clips_per_speaker": 2}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cells, "run_tasks", watched)
        samevoice("cltm", "iberian_mhubert", **options, **sizes, samplings=1, seeds=1, lr=0.001)
    return [(task, written_by(task)) for task in tasks]


def written_by(task):
    return [np.load(task.folder.embeddings(key))["embeddings"].tobytes() for key in task.tests]


@settings(max_examples=4, suppress_health_check=list(HealthCheck))
@given(order=st.lists(st.integers(0, 4), min_size=2, max_size=3))
def test_a_cells_result_does_not_depend_on_the_cells_before_it(hubert_cells, order):
    assert len({written[0] for _, written in hubert_cells}) == 5
    for task, expected in (hubert_cells[index] for index in order):
        shutil.rmtree(task.folder.root)
        task.run()
        assert written_by(task) == expected


def test_a_finished_cell_frees_its_model_before_the_next_begins(corpus, tmp_path, monkeypatch):
    fit = cells.fit
    encoders, alive = [], []

    def watched(*arguments):
        alive.append(sum(encoder() is not None for encoder in encoders))
        model = fit(*arguments)
        encoders.append(weakref.ref(model.encoder))
        return model

    monkeypatch.setattr(cells, "fit", watched)
    gc.disable()
    try:
        samevoice("cltm", "iberian_ecapa", **tiny_study(corpus, tmp_path, samplings=1))
    finally:
        gc.enable()
    assert alive == [0] * 5


def test_a_slurm_time_that_could_not_be_requeued_is_refused(corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: name)
    options = tiny_study(corpus, tmp_path, launcher="slurm", slurm="{time: '04:00:00'}")
    assert "whole number of minutes" in refusal("cltm", "iberian_ecapa", **options)


def test_local_workers_give_the_same_results(corpus, finished, tmp_path):
    samevoice("cltm", "iberian_ecapa", **tiny_study(corpus, tmp_path, launcher="local", workers=2))
    ours = pl.read_csv(tmp_path / "runs.csv")["auc"].to_list()
    theirs = pl.read_csv(finished / "runs.csv")["auc"].to_list()
    assert ours == pytest.approx(theirs, abs=0.02)


def test_only_sampled_clips_are_decoded_and_a_broken_one_is_replaced(corpus, finished, tmp_path):
    copy = shutil.copytree(corpus, tmp_path / "corpus")
    out = tmp_path / "out"
    broken = pl.read_csv(finished / "lists" / "training.csv")["ID"][0]
    (copy / "speech" / broken).write_bytes(b"")
    samevoice("shift", "iberian_ecapa", **tiny_study(copy, out, samplings=1))
    assert pl.read_csv(out / "rejected.csv")["ID"].to_list() == [broken]
    assert pl.read_csv(out / "lists" / "training.csv").height == 2 * 16
    decoded = pl.read_parquet(out / "packed" / "speech" / "*.parquet")["wav"]
    sampled = pl.read_csv(out / "lists" / "manifest.csv")
    assert decoded.n_unique() == len(decoded) <= sampled.height + 4


def test_a_dry_run_counts_and_decodes_nothing_for_keeps(corpus, tmp_path, capsys):
    options = tiny_study(corpus, tmp_path, languages="aa,bb,cc", seeds=5)
    samevoice("cltm", "iberian_ecapa", "--dry_run", **options)
    assert capsys.readouterr().out.startswith("90 cells")
    assert not (tmp_path / "packed").exists()


def test_a_study_that_cannot_work_is_refused_before_training(corpus, tmp_path, trained):
    def refused(**changes):
        return refusal("cltm", "iberian_ecapa", **tiny_study(corpus, tmp_path, **changes))

    assert "would fit" in refused(n_clips=400)
    assert "The nearest is 8" in refused(n_clips=9)
    assert "no clips in xx" in refused(languages="aa,xx")
    assert "pivot" in refused(pivot="cc")
    assert "--workers needs --launcher" in refused(workers=2)
    assert "names xx" in refused(language_families="{xx: Romance}")
    assert not trained
