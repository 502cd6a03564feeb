import pytest
from scipy.stats import binom
from tempting import TEMPTATIONS, tempting

from fair_seldonian.guarantee.joint import JointTest
from fair_seldonian.guarantee.one_piece import PieceTest
from fair_seldonian.settings import Settings
from fair_seldonian.study.trial import run_trial

pytestmark = pytest.mark.slow
TRIALS = 60
MOST_VIOLATIONS = binom.isf(0.001, TRIALS, 0.05)  # a valid algorithm exceeds this once in a thousand


def run(name, **options):
    population, constraint, n = tempting(name)
    rows = [run_trial(population, Settings(constraint, **options), n, trial) for trial in range(TRIALS)]
    assert not any(row["error"] for row in rows)
    return sum(row["solution_found"] for row in rows), sum(row["violation"] for row in rows)


@pytest.mark.parametrize("name", TEMPTATIONS)
def test_violations_stay_within_delta(name):
    solutions, violations = run(name)
    assert solutions > TRIALS / 2
    assert violations <= MOST_VIOLATIONS < run(name, variant="unconstrained")[1]


def test_an_unsound_safety_test_trips_the_check(monkeypatch):
    def trusts_the_estimate(self):
        return bool((self.a * self.x1 / self.n1 + self.b * self.x0 / self.n0 + self.c).max() <= 0)

    monkeypatch.setattr(JointTest, "passes", trusts_the_estimate)
    assert run("just over the line")[1] > MOST_VIOLATIONS


def test_an_unsound_fallback_trips_the_check(monkeypatch):
    sound = PieceTest.upper
    monkeypatch.setattr(PieceTest, "upper", lambda test, tally: sound(test, tally) - 0.07)
    assert run("overlapping groups")[1] > MOST_VIOLATIONS
