import numpy as np
import pytest
from scipy import stats

from fair_seldonian.study.history import FALSE_ALERTS, alerts

DELTA = 0.05
GOOD, NO_SOLUTION, UNFAIR, USELESS, RAISED = (
    [10, 0, 10, 0],
    [10, 10, 0, 0],
    [10, 0, 0, 10],
    [10, 0, 0, 0],
    [0, 0, 0, 0],
)


def life(rows, watched=1):
    """The runs at which each rate alerts."""
    counts, last, alerted_at = np.array(rows), {}, {}
    for row in range(len(counts)):
        for rate in alerts(counts[: row + 1], last, DELTA, row + 1, watched):
            last[rate] = row
            alerted_at.setdefault(rate, []).append(row + 1)
    return alerted_at


@pytest.mark.parametrize("before", [1, 2, 30, 1000, 100_000])
def test_a_collapse_alerts_at_once_at_any_age_in_a_large_sweep(before):
    found = alerts(np.array([GOOD] * before + [NO_SOLUTION]), {}, DELTA, before + 1, watched=40)
    assert set(found) == {"nsf_rate", "useful_rate"}
    assert found["nsf_rate"].startswith("NSF rose from 0% (0 of ")
    assert found["nsf_rate"].endswith(" to 100% (10 of 10)")


def test_improvement_never_alerts_and_does_not_hide_a_relapse():
    assert life([NO_SOLUTION] * 100 + [GOOD] * 4 + [NO_SOLUTION]) == {"nsf_rate": [105], "useful_rate": [105]}


def test_a_standing_change_alerts_once_and_its_return_again():
    alerted_at = life([GOOD] * 3 + [UNFAIR] * 20 + [GOOD] * 2 + [UNFAIR] * 5)
    assert alerted_at == {"useful_rate": [4, 26], "violation_rate": [4, 26]}


def test_models_that_become_useless_alert_without_any_nsf():
    assert life([GOOD, USELESS]) == {"useful_rate": [2]}


def test_a_run_whose_trials_all_raised_is_neither_a_change_nor_a_recovery():
    assert life([RAISED, GOOD, RAISED, NO_SOLUTION]) == {"nsf_rate": [4], "useful_rate": [4]}
    assert life([UNFAIR, RAISED, UNFAIR, UNFAIR]) == {"violation_rate": [1]}


def test_changes_too_small_for_one_run_add_up():
    alerted_at = life([[10, 1, 9, 0]] * 40 + [[10, 4, 4, 2]] * 20)
    assert set(alerted_at) == {"nsf_rate", "useful_rate", "violation_rate"}
    assert all(len(runs) == 1 and runs[0] > 41 for runs in alerted_at.values())


@pytest.mark.parametrize("watched", [1, 6])
def test_the_second_run_is_held_to_fishers_test_at_its_share(watched):
    level = FALSE_ALERTS / 3 / watched * (1 - 2**-0.5)
    for first in range(0, 21, 2):
        for second in range(31):
            chance = stats.fisher_exact([[second, 30 - second], [first, 20 - first]], "greater").pvalue
            found = alerts(np.array([[20, first, 0, 0], [30, second, 0, 0]]), {}, DELTA, 2, watched)
            assert ("nsf_rate" in found) == (chance <= level)


def test_the_first_run_is_held_to_the_binomial_test_at_its_share():
    level = FALSE_ALERTS / 3 * (1 - 2**-0.5)
    for violations in range(30):
        chance = stats.binomtest(violations, 100, DELTA, "greater").pvalue
        assert bool(alerts(np.array([[100, 0, 0, violations]]), {}, DELTA, 1, 1)) == (chance <= level)


def test_an_alert_gives_the_violation_rates_interval():
    said = alerts(np.array([[10, 0, 0, 6]]), {}, DELTA, 1, 1)["violation_rate"]
    assert said == "the violation rate is 60% (6 of 10; 95% interval 26.2% to 87.8%), above δ = 0.05"


def test_few_lives_have_a_false_alert_with_violations_at_delta():
    random, lives, runs, trials = np.random.default_rng(0), 200, 30, 100
    alerted = 0
    for _ in range(lives):
        outcomes = random.multinomial(trials, [0.3, 0.4, DELTA, 0.3 - DELTA], runs)
        alerted += bool(life(np.c_[np.full(runs, trials), outcomes[:, :3]]))
    assert alerted <= FALSE_ALERTS * lives
