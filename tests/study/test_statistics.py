import numpy as np
import pytest
from scipy import stats

from hysysopt.study.statistics import choose_test, expected_cost, overall, pairwise

NORMAL = stats.norm.ppf((np.arange(30) + 0.5) / 30)
SKEWED = np.exp(2 * NORMAL)


@pytest.mark.parametrize(
    ("samples", "test"),
    [
        ([NORMAL, NORMAL + 1], "ANOVA"),
        ([NORMAL, 5 * NORMAL + 1], "Welch"),
        ([NORMAL, SKEWED], "Kruskal-Wallis"),
        ([NORMAL, np.zeros(30)], "Kruskal-Wallis"),
        ([NORMAL, np.append(NORMAL, np.inf)], "Kruskal-Wallis"),
        ([np.zeros(30), np.zeros(30)], "none"),
        ([NORMAL], "none"),
    ],
)
def test_the_papers_choice_of_test(samples, test):
    assert choose_test(samples, 0.05) == test


def test_kruskal_wallis_by_hand():
    # Rank sums of 3, 7 and 11 give H = 32 / 7, and with two degrees of freedom p is exp(-H / 2).
    samples = list(np.arange(6.0).reshape(3, 2))
    assert overall(samples, "Kruskal-Wallis") == pytest.approx(np.exp(-16 / 7))


@pytest.mark.parametrize("test", ["ANOVA", "Welch"])
def test_for_two_samples_the_overall_test_is_the_pairs(test):
    samples = [NORMAL, 3 * NORMAL[::2] + 1]
    assert pairwise(samples, test) == [(pytest.approx(overall(samples, test)), True)]


def test_holms_correction_by_hand():
    samples = [np.arange(4.0), np.arange(4.0) + 10, np.arange(4.0) + 2.5]
    # Of the 70 orders of two fours, 2 are as far apart as can be, and 4 within one swap of that.
    expected = [3 * 2 / 70, 3 * 2 / 70, 3 * 2 / 70]
    assert [p for p, _ in pairwise(samples, "Kruskal-Wallis")] == pytest.approx(expected)
    samples[2] -= 1
    assert pairwise(samples, "Kruskal-Wallis")[1] == (pytest.approx(14 / 70), True)


def test_alike_samples_are_seldom_told_apart():
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(300):
        samples = list(rng.poisson(1, (5, 30)).astype(float))
        alarms += any(p < 0.05 for p, _ in pairwise(samples, "Kruskal-Wallis"))
    assert alarms <= 0.07 * 300


def test_the_interval_covers_the_true_time_to_target():
    """Times are exponential with mean 1, and cut off at 1."""
    times = np.random.default_rng(0).exponential(size=(300, 30))
    found = np.array([expected_cost(np.minimum(t, 1), t < 1, 0.95) for t in times])
    assert np.median(found[:, 0]) == pytest.approx(1, rel=0.05)
    assert 0.9 < np.mean((found[:, 1] < 1) & (found[:, 2] > 1)) < 0.98
