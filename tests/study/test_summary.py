import numpy as np
import pandas as pd
import pytest
from scipy import stats

from fair_seldonian.study.summary import summarize

NSF = {
    "algorithm": "tight",
    "n": 100,
    "solution_found": False,
    "predicted_bound": 0.2,
    "actual_bound": 0.1,
    "true_g": np.nan,
    "accuracy": np.nan,
    "violation": False,
    "useful": False,
    "error": "",
}
USEFUL = NSF | {"solution_found": True, "useful": True, "true_g": -0.02, "accuracy": 0.8}
VIOLATION = USEFUL | {"violation": True, "useful": False, "true_g": 0.01, "accuracy": 0.9}
ERROR = NSF | {"error": "ValueError: no", "actual_bound": 99.0}


def only_row(trials):
    (row,) = summarize(pd.DataFrame(trials)).to_dict("records")
    return row


def test_rates_are_over_every_trial_that_finished():
    row = only_row([NSF] * 5 + [USEFUL] * 4 + [VIOLATION] + [ERROR] * 3)
    assert (row["trials"], row["errors"]) == (13, 3)
    assert [row[f"{name}_rate"] for name in ("nsf", "solution", "violation", "useful")] == [
        0.5,
        0.5,
        0.1,
        0.4,
    ]
    assert row["actual_bound"] == pytest.approx(0.1)
    assert row["accuracy"] == pytest.approx(0.82)
    assert row["true_g"] == pytest.approx(-0.014)


def test_each_end_of_a_rate_interval_leaves_an_exact_binomial_tail():
    row = only_row([USEFUL] * 7 + [NSF] * 33)
    assert stats.binom.sf(6, 40, row["solution_rate_low"]) == pytest.approx(0.025)
    assert stats.binom.cdf(7, 40, row["solution_rate_high"]) == pytest.approx(0.025)
    assert row["violation_rate_low"] == 0
    assert row["violation_rate_high"] == pytest.approx(1 - 0.025 ** (1 / 40))


def test_means_leave_out_infinite_bounds_and_report_their_share():
    row = only_row([NSF | {"actual_bound": bound} for bound in (1.0, 2.0, 3.0, np.inf)])
    margin = 4.3027 / np.sqrt(3)
    interval = [row[f"actual_bound{end}"] for end in ("_low", "", "_high")]
    assert interval == pytest.approx([2 - margin, 2, 2 + margin], abs=1e-4)
    assert (row["actual_bound_infinite"], row["predicted_bound_infinite"]) == (0.25, 0)


def test_a_mean_of_one_has_no_interval_and_accuracy_stays_a_share():
    alone = only_row([USEFUL, NSF])
    assert alone["accuracy"] == 0.8
    assert np.isnan([alone["accuracy_low"], alone["accuracy_high"]]).all()
    assert only_row([USEFUL, VIOLATION])["accuracy_high"] == 1


@pytest.mark.filterwarnings("error")
def test_nothing_is_known_when_every_trial_raised():
    row = only_row([ERROR] * 2)
    known = {name: value for name, value in row.items() if pd.notna(value)}
    assert known == {"algorithm": "tight", "n": 100, "trials": 2, "errors": 2}


def test_algorithms_keep_their_order_and_sizes_rise():
    keys = [("tight", 1000), ("base", 200), ("tight", 200), ("base", 1000), ("tight", 200)]
    summary = summarize(pd.DataFrame([NSF | {"algorithm": name, "n": n} for name, n in keys]))
    assert summary[["algorithm", "n", "trials"]].to_numpy().tolist() == [
        ["tight", 200, 2],
        ["tight", 1000, 1],
        ["base", 200, 1],
        ["base", 1000, 1],
    ]
