import numpy as np
import polars as pl
import pytest

from samevoice.crosslingual.cltm import Gains, side_by_side, transfer_matrix
from samevoice.crosslingual.diagnostics import diagnostics
from samevoice.crosslingual.families import families_of
from samevoice.crosslingual.learning_curve import choose_interval
from samevoice.report.chapters import Report
from samevoice.study.analyses.cltm import cltm_chapter
from tests.helpers import read_json, refusal, samevoice

PLANTED = np.array([[1, 0.8, -0.5], [0.2, 1, 0.0], [1.3, -1.0, 1]])


def simulated_runs(
    rng, matrix=PLANTED, self_gain=0.03, samplings=5, seeds=3, names=("es", "no", "nan")
):
    """Seeds of one sampling share its luck, so they are not independent."""
    gains = np.pad(self_gain * matrix, ((0, 0), (1, 0)))
    shared_luck = rng.normal(0, 0.02, (samplings, 1, 1, 1))
    luck = shared_luck + rng.normal(0, 0.004, (samplings, 1, *gains.shape))
    aucs = 0.8 + gains + luck + rng.normal(0, 0.002, (samplings, seeds, *gains.shape))
    rows = [(a, b, names[i], (None, *names)[j], auc) for (a, b, i, j), auc in np.ndenumerate(aucs)]
    return pl.DataFrame(rows, ["sampling", "seed", "target", "donor", "auc"], orient="row")


def simulated_matrices(count, **options):
    rng = np.random.default_rng(0)
    return [transfer_matrix(Gains.of(simulated_runs(rng, **options))) for _ in range(count)]


def test_the_diagnostics_of_the_published_iberian_cells():
    matrix = [
        [1, -1.86, 0.85, -4.56, -6.70],
        [0.08, 1, -0.24, -0.47, -1.27],
        [1.33, 0.64, 1, -0.07, -1.26],
        [0.15, -0.01, -0.56, 1, -1.15],
        [-0.50, -0.44, -0.85, -0.84, 1],
    ]
    found = diagnostics(np.array(matrix), families_of(["es", "ca", "gl", "eu", "pt"], {}))
    expected = [2.3197, 1.2606, 0.0596, 0.25, 0.10, 0.9508]
    assert list(found.values()) == pytest.approx(expected, abs=5e-5)


@pytest.mark.parametrize("samplings", [5, 20])
def test_planted_matrices_come_back_and_intervals_cover(samplings):
    results = simulated_matrices(200, samplings=samplings)
    off = ~np.eye(3, dtype=bool)
    matrix, lower, upper, low_gain, high_gain = (
        np.array([each[key] for each in results], float)
        for key in ("matrix", "lower", "upper", "gains_lower", "gains_upper")
    )
    rfd1 = np.array([each["diagnostic_intervals"]["rfd1"] for each in results])
    truth = np.linalg.norm(PLANTED - 1) / 3
    coverages = [
        ((lower <= PLANTED) & (upper >= PLANTED))[:, off].mean(),
        ((low_gain <= 0.03 * PLANTED) & (high_gain >= 0.03 * PLANTED)).mean(),
        ((rfd1[:, 0] <= truth) & (truth <= rfd1[:, 1])).mean(),
    ]
    print(f"coverage of cells, gains and RFD1: {coverages}")
    assert matrix.mean(axis=0) == pytest.approx(PLANTED, abs=0.03)
    assert all(0.90 <= coverage <= 0.99 for coverage in coverages)


def test_rows_without_a_self_gain_are_unreliable_and_unbounded():
    results = simulated_matrices(300, self_gain=0)
    marked = np.mean([len(each["unreliable_rows"]) / 3 for each in results])
    print(f"marked {marked:.3f}")
    assert marked >= 0.95
    assert np.mean([each["lower"][0][1] is None for each in results]) > 0.9


def test_a_change_between_two_matrices_is_found_and_no_change_is_not():
    rng = np.random.default_rng(0)
    pair = np.array([[1, 0.0], [0.5, 1]])
    before = Gains.of(simulated_runs(rng, pair, samplings=12))
    same = Gains.of(simulated_runs(rng, pair, samplings=12))
    after = Gains.of(simulated_runs(rng, np.ones((2, 2)), samplings=12))
    assert side_by_side(before, after)["change"]["rfd1"]["interval"][1] < 0
    low, high = side_by_side(before, same)["change"]["rfd1"]["interval"]
    assert low < 0 < high


def test_runs_from_anywhere(tmp_path):
    runs = simulated_runs(np.random.default_rng(0), names=("no", "nan", "a_b&<i>"))
    runs.write_csv(tmp_path / "runs.csv", separator=";", decimal_comma=True)
    samevoice("cltm", runs=tmp_path / "runs.csv", out=tmp_path)
    result = read_json(tmp_path / "cltm.json")
    by_donor = runs.filter(target="no").group_by("donor", maintain_order=True)
    means = by_donor.agg(pl.mean("auc"))["auc"].to_numpy()
    assert result["languages"] == ["no", "nan", "a_b&<i>"]
    assert result["matrix"][0] == pytest.approx((means[1:] - means[0]) / (means[1] - means[0]))
    assert (tmp_path / "cltm.pdf").read_bytes().startswith(b"%PDF")
    assert r"a\_b\&" in (tmp_path / "cltm.tex").read_text()
    assert "<i>" not in (tmp_path / "cltm.html").read_text()

    incomplete, repeated = runs[:-1], runs[[0, *range(len(runs))]]
    mistakes = {"1 results are missing": incomplete, "line 3: a second result": repeated}
    for message, table in mistakes.items():
        table.write_csv(tmp_path / "runs.csv")
        assert message in refusal("cltm", runs=tmp_path / "runs.csv", out=tmp_path)


def test_one_sampling_gives_a_matrix_without_intervals(tmp_path):
    simulated_runs(np.random.default_rng(0), samplings=1).write_csv(tmp_path / "runs.csv")
    samevoice("cltm", runs=tmp_path / "runs.csv", out=tmp_path)
    result = read_json(tmp_path / "cltm.json")
    assert result["unreliable_rows"] == result["languages"]
    assert result["lower"][0] == [None] * 3
    for name in ("cltm.html", "cltm.tex"):
        assert "one sampling is too few to tell" in (tmp_path / name).read_text()

    grown = simulated_runs(np.random.default_rng(0), samplings=2)
    grown.write_csv(tmp_path / "other.csv")
    assert "another system" in refusal("cltm", runs=tmp_path / "other.csv", out=tmp_path)
    grown.write_csv(tmp_path / "runs.csv")
    options = {"runs": tmp_path / "runs.csv", "out": tmp_path}
    assert "names xx" in refusal("cltm", **options, families="xx=Romance")
    assert "each language once" in refusal("cltm", **options, families="es=")
    assert "--dry_run" in refusal("cltm", "--dry_run", **options)
    samevoice("cltm", **options)
    assert read_json(tmp_path / "cltm.json")["samplings"] == 2
    assert read_json(tmp_path / "earlier" / "1" / "cltm.json") == result


def test_latex_says_that_data_is_synthetic(tmp_path):
    (matrix,) = simulated_matrices(1)
    Report("demo", {"cltm": cltm_chapter(matrix)}, is_synthetic=True).publish(tmp_path, "cltm")
    table = (tmp_path / "cltm.tex").read_text()
    assert table.index("Synthetic data") < table.index(r"\end{tabular}")


def test_the_steepest_doubling_is_chosen_and_a_flat_curve_has_none():
    noise = np.random.default_rng(0).normal(0, 0.005, (6, 3, 4))
    sizes = [10, 20, 40, 80]
    steep, flat = noise + np.array([0.6, 0.62, 0.8, 0.81]), noise + 0.7
    assert choose_interval("abc", sizes, steep)["n_clips"] == 20
    assert choose_interval("abc", sizes, flat)["n_clips"] is None
