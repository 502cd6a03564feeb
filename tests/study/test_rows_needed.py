import math

import numpy as np
import pytest
from intervals import CURVES, holds_the_rows, measured_rows
from scipy.stats import binom

from fair_seldonian.study import rows_needed
from fair_seldonian.study.rows_needed import FIRST_SCOUT, search_sizes

STUDIES = 400
MOST_MISSES = binom.isf(0.001, STUDIES, 0.05)


def misses(curve, auto):
    random = np.random.default_rng(0)
    return sum(not holds_the_rows(measured_rows(curve, 50, random, auto=auto), curve) for _ in range(STUDIES))


@pytest.mark.parametrize("auto", [False, True])
@pytest.mark.parametrize("name", CURVES)
def test_the_interval_holds_the_true_rows(name, auto):
    assert misses(CURVES[name], auto) <= MOST_MISSES


def test_the_simulation_catches_an_interval_that_takes_the_rates_at_their_word(monkeypatch):
    def as_observed(events, trials, rate, miss):
        return int(np.cumprod(events / trials > rate).sum())

    monkeypatch.setattr(rows_needed, "_shown_in_a_row", as_observed)
    assert misses(list(CURVES.values())[-1], auto=False) > MOST_MISSES


def test_the_estimate_is_interpolated_in_the_logarithm_of_n(make_job):
    rows = make_job(useful={500: 0, 1000: 30, 4000: 50, 8000: 50}).rows_needed
    assert (rows.estimate, rows.low, rows.high) == (2000, 1000, 4000)


@pytest.mark.parametrize(
    ("useful", "interval", "within"),
    [({1000: 50, 2000: 50}, (0, 1000), (0, 1000)), ({1000: 0, 2000: 5}, (2000, math.inf), (2000, math.inf))],
)
def test_outside_the_sizes_there_is_no_estimate(make_job, useful, interval, within):
    rows = make_job(useful=useful).rows_needed
    assert math.isnan(rows.estimate) and (rows.low, rows.high) == interval and rows.within == within


def test_a_few_lucky_trials_do_not_show_that_a_size_is_enough(make_job):
    assert make_job(useful={1000: 0, 2000: 5}, trials=5).rows_needed.high == math.inf


def test_an_unlucky_size_does_not_hide_what_the_smaller_ones_show(make_job):
    job = make_job(useful={1000: 0, 2000: 30, 4000: 27, 8000: 29, 16_000: 30}, trials=30)
    assert job.useful_counts.rows_needed(0.05 / 3).high == 2000


def test_trials_that_raised_are_not_useful(make_job):
    job = make_job(
        useful={1000: 0, 2000: 25, 4000: 50}, columns={"error": [""] * 75 + ["Oops"] * 25 + [""] * 50}
    )
    assert job.summary["useful_rate"].tolist() == [0, 1, 1]
    assert (job.rows_needed.low, job.rows_needed.high) == (2000, 4000)


@pytest.mark.parametrize("needed", [300, 1700, 27_000])
def test_the_search_closes_in_with_trials_of_its_own(needed):
    asked = []

    def useful_rate(n, trials):
        asked.append(trials.start)
        return float(n >= needed)

    sizes = search_sizes(useful_rate, 50, 256_000)
    assert min(n for n in sizes if n >= needed) < 1.06 * max(n for n in sizes if n < needed)
    assert set(asked) == {FIRST_SCOUT} and sizes[0] == 125 and sizes[-1] < 2.3 * needed


@pytest.mark.parametrize(("rate", "largest", "last"), [(0.0, 3000, 3000), (0.0, 125, 125), (1.0, 3000, 250)])
def test_the_search_stays_within_its_limits(rate, largest, last):
    sizes = search_sizes(lambda n, trials: rate, 50, largest)
    assert (sizes[0], sizes[-1]) == (125, last) and sizes == sorted(set(sizes))
