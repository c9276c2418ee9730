import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq
from scipy.stats import norm
from sklearn.metrics import log_loss, roc_auc_score, roc_curve

from samevoice.errors import UserError
from samevoice.scoring import Roc, Speakers, compare, evaluate
from samevoice.scoring.bootstrap import REPLICATES, eer_replicates

a_score = st.one_of(st.integers(-3, 3).map(float), st.floats(-5, 5, width=32))
some_scores = st.lists(a_score, min_size=1, max_size=40)


def oracle_eer(scores, labels, weights=None):
    """Walk along scikit-learn's ROC to where the two rates meet."""
    alarms, hits, _ = roc_curve(labels, scores, sample_weight=weights, drop_intermediate=False)
    steps = np.arange(len(hits))
    place = brentq(lambda at: np.interp(at, steps, 1 - hits - alarms), 0, steps[-1], xtol=1e-13)
    return np.interp(place, steps, alarms)


@given(some_scores, some_scores, st.sampled_from([0.001, 0.01, 0.5, 0.9]))
def test_metrics_agree_with_independent_ones_ties_included(targets, others, prior):
    scores, labels = np.array(targets + others), np.arange(len(targets + others)) < len(targets)
    result = evaluate(scores, labels, p_target=prior, calibrated=True)

    def cost(threshold):
        rates = np.mean(scores[labels] < threshold), np.mean(scores[~labels] >= threshold)
        return np.dot(rates, [prior, 1 - prior]) / min(prior, 1 - prior)

    balance = np.where(labels, 1 / len(targets), 1 / len(others))
    expected = {
        "eer": oracle_eer(scores, labels),
        "auc": roc_auc_score(labels, scores),
        "min_dcf": min(map(cost, [*scores, np.inf])),
        "actual_dcf": cost(np.log((1 - prior) / prior)),
        "cllr": log_loss(labels, 1 / (1 + np.exp(-scores)), sample_weight=balance) / np.log(2),
    }
    assert {key: result[key] for key in expected} == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    ("scores", "labels", "message"),
    [
        ([1, np.nan], [1, 0], "NaN"),
        ([1, 2], [1, 1], "no non-target"),
        ([1], [1, 0], "1 scores for 2"),
        ([1, 2], [1, 2], "Labels"),
    ],
)
def test_what_cannot_be_scored_is_an_error(scores, labels, message):
    with pytest.raises(UserError, match=message):
        evaluate(scores, labels)


def test_the_threshold_gives_the_eer():
    assert Roc.of([0.1, 0.2, 0.6, 0.8], [0, 0, 1, 1]).eer_threshold == pytest.approx(0.4)


def simulate(rng, count=40, each=40):
    """Speakers differ in how well they match themselves and others. Each class has variance 1."""
    enrol = np.tile(np.arange(count), 2 * each)
    labels = np.arange(len(enrol)) < count * each
    test = np.where(labels, enrol, (enrol + rng.integers(1, count, len(enrol))) % count)
    sheep, wolves = rng.normal(0, 0.5, count), rng.normal(0, 0.5 / np.sqrt(2), count)
    effects = np.where(labels, 2.5 + sheep[enrol], wolves[enrol] + wolves[test])
    return effects + rng.normal(0, np.sqrt(0.75), len(enrol)), labels, Speakers(enrol, test, count)


def test_the_interval_covers_the_truth_with_speaker_effects():
    rng = np.random.default_rng(0)
    truth = norm.cdf(-2.5 / 2)
    bounds = np.array([evaluate(*simulate(rng))["eer_interval"] for _ in range(300)])
    coverage = np.mean((bounds[:, 0] <= truth) & (truth <= bounds[:, 1]))
    print(f"coverage {coverage:.3f}")
    assert 0.90 <= coverage <= 0.99


def test_binned_replicates_match_exact_weighted_ones():
    scores, labels, speakers = simulate(np.random.default_rng(1))
    draws = np.random.default_rng(0).multinomial(40, np.full(40, 1 / 40), REPLICATES)[:30]
    weights = draws[:, speakers.enrol] * np.where(labels, 1, draws[:, speakers.test])
    exact = [oracle_eer(scores, labels, each) for each in weights]
    assert eer_replicates(scores, labels, speakers)[:30] == pytest.approx(exact, abs=0.002)


def test_a_paired_comparison_sees_what_separate_intervals_cannot_and_no_more():
    rng = np.random.default_rng(2)
    scores, labels, speakers = simulate(rng)
    better = scores + 0.2 * labels
    _, better_high = evaluate(better, labels, speakers)["eer_interval"]
    worse_low, _ = evaluate(scores, labels, speakers)["eer_interval"]
    assert better_high > worse_low
    assert compare(scores, better, labels, speakers)["differs"]
    twins = [scores + rng.normal(0, 0.3, (2, len(scores))) for _ in range(30)]
    assert sum(compare(*pair, labels, speakers)["differs"] for pair in twins) <= 3
