"""A quick cut of the monitor's benchmark."""

import numpy as np
import pytest
from monitor import BATCHES, life, parity, quiet, returning
from scipy.stats import binom

pytestmark = pytest.mark.slow
RUNS = 15
MOST_ALARMS = binom.isf(0.001, RUNS, 0.05)  # a valid monitor exceeds this once in a thousand


def alarms(draw, batches):
    return sum(life(parity, draw, seed, batches)[0] > 0 for seed in range(RUNS))


def test_quiet_days_raise_no_more_than_alpha_of_false_alarms():
    def eventful(random, number):
        """What is left if a day that approves nobody is taken for a repeat."""
        while not np.any((day := quiet(random, number))[1]):
            pass
        return day

    assert alarms(quiet, 60) <= MOST_ALARMS < alarms(eventful, 60)


def test_returning_customers_raise_no_more_than_alpha_of_false_alarms():
    def anonymous(random, number):
        return returning(random, number)[:3]

    assert alarms(returning, BATCHES) <= MOST_ALARMS < alarms(anonymous, BATCHES)
