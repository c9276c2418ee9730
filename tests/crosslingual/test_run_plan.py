import numpy as np
import pytest
from scipy import stats

from benchmarks.planning import World, planned_study, published_study, simulate, skewed
from samevoice.crosslingual.cltm import Gains, transfer_matrix
from samevoice.crosslingual.run_plan import RunPlan, pilot_runs
from samevoice.crosslingual.variance import Variance
from samevoice.errors import UserError
from tests.crosslingual.test_cltm import simulated_runs
from tests.helpers import read_json, samevoice


def test_the_split_agrees_with_scipys_analysis_of_variance():
    rng = np.random.default_rng(0)
    gains = rng.normal(size=(6, 1)) + rng.normal(size=(6, 3))
    variance = Variance.of(gains.reshape(-1, 1), np.repeat(list("abcdef"), 3))
    ratio = stats.f_oneway(*gains).statistic
    assert variance.sampling_share == pytest.approx((ratio - 1) / (ratio + 2))
    means = gains.mean(axis=1)
    lower, upper = stats.ttest_1samp(means, 0).confidence_interval()
    assert variance.width(6, seeds=3) == pytest.approx(upper - lower)


def test_the_pilots_uneven_seeds_give_back_planted_variances():
    rng = np.random.default_rng(0)
    samplings, seeds = np.array(pilot_runs(None)).T
    gains = 5 + rng.normal(0, 3, (10, 1, 20_000)) + rng.normal(0, 2, (10, 2, 20_000))
    variance = Variance.of(gains[samplings, seeds], samplings)
    assert (variance.total, variance.of_seeds) == pytest.approx((13, 4), rel=0.02)


@pytest.mark.parametrize("of_seeds", [0, 0.3, 0.9, 1])
def test_no_design_reaches_the_width_in_fewer_runs(of_seeds):
    variance = Variance(1, of_seeds)
    plan = RunPlan.of(variance)
    designs = [(samplings, seeds) for samplings in range(2, 101) for seeds in range(1, 11)]
    costs = [a * b for a, b in designs if variance.width(a, b) <= variance.width(20, 5)]
    assert plan.samplings == min(costs)
    assert plan.runs < 100


def test_the_ends_of_the_rule():
    assert RunPlan.of(Variance(1e-6), width=0.5).runs == 10
    with pytest.raises(UserError, match="more than 1,000 samplings"):
        RunPlan.of(Variance(1), width=0.01)
    with pytest.raises(UserError, match="nothing to plan from"):
        RunPlan.of(Variance(0, 0))


@pytest.mark.parametrize("world", [World(0.3), World(0.75, noise=skewed)])
def test_planned_studies_cover_and_are_as_narrow_as_wanted(world):
    published = simulate(published_study, world, 300)["gain_width"].mean()
    requested = world.variance.width(15)
    for width, wanted in {None: published, requested: requested}.items():
        found = simulate(planned_study, world, 300, width)
        assert 0.94 < found["gain_coverage"].mean() < 0.96
        assert 0.94 < found["cell_coverage"].mean() < 0.96
        assert found["gain_width"].mean() == pytest.approx(wanted, rel=0.05)


def test_a_table_of_runs_gets_the_split_of_its_gains(tmp_path):
    # A sampling's luck of 0.02 is shared with the base and cancels, leaving 0.004 against 0.002.
    runs = simulated_runs(np.random.default_rng(0), samplings=40, seeds=3)
    runs.write_csv(tmp_path / "runs.csv")
    samevoice("cltm", runs=tmp_path / "runs.csv", out=tmp_path)
    variance = read_json(tmp_path / "cltm.json")["variance"]
    assert variance["sampling_share"] == pytest.approx(0.8, abs=0.05)
    assert variance["samplings_of_one_seed"] == pytest.approx(40 / (0.8 + 0.2 / 3), abs=2)
    assert "as narrow as these 120 runs" in (tmp_path / "cltm.html").read_text()


@pytest.mark.parametrize("design", [{"seeds": 1}, {"samplings": 1}])
def test_no_split_is_claimed_without_two_seeds_and_two_samplings(design):
    runs = simulated_runs(np.random.default_rng(0), **design)
    variance = transfer_matrix(Gains.of(runs))["variance"]
    assert variance["sampling_share"] is variance["samplings_of_one_seed"] is None
