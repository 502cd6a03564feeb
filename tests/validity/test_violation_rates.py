from dataclasses import replace

import numpy as np
import pytest
from as_saved import ORDERS, from_repeated_people, unfair_from_sorted
from borderline import (
    CLASSIFICATIONS,
    GROUP_CUT_OFFS,
    LOGS,
    REGRESSIONS,
    ROUTES,
    borderline,
    passes_audit,
    unfair_audit,
    worst_choice,
)
from scipy.stats import binom

from fair_seldonian import stages
from fair_seldonian.guarantee.hypothesis_test import HypothesisTest
from fair_seldonian.guarantee.joint import JointTest
from fair_seldonian.guarantee.order_statistics import RateComparisons
from fair_seldonian.guarantee.split import SamplingFrame, Split
from fair_seldonian.selection import group_plan
from fair_seldonian.study.trial import run_trial, select_trial, split_trial

pytestmark = pytest.mark.slow
TRIALS = 60
MOST_VIOLATIONS = binom.isf(0.001, TRIALS, 0.05)  # a valid algorithm exceeds this once in a thousand


def run(name, **changes):
    population, options, n = borderline(name)
    rows = [run_trial(population, replace(options, **changes), n, trial) for trial in range(TRIALS)]
    assert not any(row["error"] for row in rows)
    return sum(row["solution_found"] for row in rows), sum(row["violation"] for row in rows)


@pytest.mark.parametrize("name", CLASSIFICATIONS | ROUTES | REGRESSIONS)
def test_violations_stay_within_delta(name):
    solutions, violations = run(name)
    assert solutions > TRIALS / 2
    assert violations <= MOST_VIOLATIONS < run(name, variant="unconstrained")[1]


def test_an_unsound_safety_test_trips_the_check(monkeypatch):
    def trusts_the_estimate(self):
        return bool((self.a * self.x1 / self.n1 + self.b * self.x0 / self.n0 + self.c).max() <= 0)

    monkeypatch.setattr(JointTest, "passes", trusts_the_estimate)
    assert run("just over the line")[1] > MOST_VIOLATIONS


@pytest.mark.parametrize("name", GROUP_CUT_OFFS)
def test_the_populations_for_cut_offs_by_group_get_them(name):
    population, options, n = borderline(name)
    chosen = [
        select_trial(population, options, split_trial(population, options, n, at)).choice for at in range(10)
    ]
    assert sum(each.candidate.cuts_by_group for each in chosen) >= 8


def test_windows_placed_for_too_many_rows_trip_the_check(monkeypatch):
    """As if each group's order statistics varied as little as those of nine times its rows."""
    sound, search = RateComparisons.violation_chances, group_plan._RateSearch.__init__
    monkeypatch.setattr(RateComparisons, "violation_chances", lambda *given: sound(*given) ** 6)
    monkeypatch.setattr(
        group_plan._RateSearch,
        "__init__",
        lambda self, plan, n, widths, *rest: search(self, plan, 9 * n, 9 * widths, *rest),
    )
    assert run("a cut-off for each of five groups")[1] > MOST_VIOLATIONS


def test_an_unsound_fallback_trips_the_check(monkeypatch):
    sound = HypothesisTest.upper
    monkeypatch.setattr(HypothesisTest, "upper", lambda test, stats: sound(test, stats) - 0.07)
    assert run("overlapping groups")[1] > MOST_VIOLATIONS


def test_every_certified_alternative_is_covered_at_once():
    found, unfair = np.sum(
        [worst_choice(*borderline("a trained model"), trial) for trial in range(TRIALS)], axis=0
    )
    assert found > TRIALS / 2
    assert unfair <= MOST_VIOLATIONS


def test_unfair_decisions_with_twelve_rows_a_person_pass_at_most_delta_of_audits():
    by_person, by_row = (
        sum(unfair_audit(trial, by_person=each) for trial in range(2 * TRIALS)) for each in (True, False)
    )
    assert by_person <= binom.isf(0.001, 2 * TRIALS, 0.05) < by_row


@pytest.mark.parametrize("name", LOGS)
def test_logs_just_over_the_line_pass_at_most_delta_of_audits(name):
    assert sum(passes_audit(name, trial) for trial in range(2 * TRIALS)) <= binom.isf(0.001, 2 * TRIALS, 0.05)


@pytest.mark.parametrize(
    ("name", "role"), list(zip(LOGS, ["sample_weight", "target_shares", "control_features"], strict=False))
)
def test_those_logs_pass_without_their_role(name, role):
    assert all(passes_audit(name, trial, **{role: None}) for trial in range(10))


@pytest.mark.parametrize("name", ["survey weights", "a known shift"])
def test_testing_rows_that_were_not_thinned_trips_the_check(name, monkeypatch):
    monkeypatch.setattr(Split, "thinned", lambda split, *_: split)
    assert run(name)[1] > MOST_VIOLATIONS


def test_counting_every_row_of_a_person_trips_the_check(monkeypatch):
    sound = SamplingFrame.independent_rows
    monkeypatch.setattr(
        SamplingFrame,
        "independent_rows",
        lambda sampling_frame, seed: sound(replace(sampling_frame, person=None), seed),
    )
    assert run("several rows for one person")[1] > MOST_VIOLATIONS


@pytest.mark.parametrize("order", ORDERS)
def test_sorted_files_stay_within_delta_at_one_seed(order):
    assert sum(unfair_from_sorted(order, trial) for trial in range(TRIALS)) <= MOST_VIOLATIONS


def test_one_permutation_for_every_sample_trips_the_check(monkeypatch):
    """Such a permutation errs alike on all samples, so some seeds are always wrong, and the others never."""

    def violations(seed):
        monkeypatch.setattr(stages, "sample_seed", lambda *_: seed)
        if not unfair_from_sorted("group and score", TRIALS):
            return 0
        return sum(unfair_from_sorted("group and score", trial) for trial in range(TRIALS))

    assert any(violations(seed) > MOST_VIOLATIONS for seed in range(200))


def test_repeated_people_are_refused_or_counted_once():
    assert {from_repeated_people(trial, cluster=None) for trial in range(5)} == {"refused"}
    by_person, by_row = (
        [from_repeated_people(trial, cluster=each) for trial in range(TRIALS)] for each in (True, False)
    )
    assert "refused" not in by_person + by_row
    assert by_person.count("unfair") <= MOST_VIOLATIONS < by_row.count("unfair")
