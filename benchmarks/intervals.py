"""How often the intervals of a study's verdict hold the truth, where the truth is known."""

import argparse
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
import pandas as pd
from harness import print_header, print_row, study, with_interval
from scipy import optimize
from scipy.special import expit

from fair_seldonian import demographic_parity, make_synthetic
from fair_seldonian.options import Options
from fair_seldonian.study.configuration import Configuration
from fair_seldonian.study.population import ClassificationPopulation
from fair_seldonian.study.results import FIGURES, contests, pairs_table
from fair_seldonian.study.rows_needed import GOAL, RowsNeeded, UsefulCounts, search_sizes
from fair_seldonian.study.series import Series

Curve = Callable[[np.ndarray], np.ndarray]  # the chance of a useful model at each size

SIZES = np.array([1000, 2000, 4000, 8000, 16000])
CURVES: dict[str, Curve] = {
    "0 to 95% within 15% more rows": lambda n: 0.97 * expit(50 * np.log(n / 2800)),
    "over a doubling": lambda n: expit(8 * np.log(n / 2800)),
    "over a factor of 20": lambda n: expit(2 * np.log(n / 2000)),
    # The worst case for both ends: every size is a near miss.
    "79.9% below 3,000 rows, 80.1% above": lambda n: np.where(n < 3000, 0.799, 0.801),
}


@cache
def true_rows(curve: Curve) -> float:
    return optimize.brentq(lambda n: curve(np.array(n)) - GOAL, 10, 1e6)


def measured_rows(curve: Curve, trials: int, random: np.random.Generator, *, auto: bool) -> RowsNeeded:
    def scouted(n: int, scouts: range) -> float:
        return random.binomial(len(scouts), curve(np.array(n))) / len(scouts)

    sizes = np.array(search_sizes(scouted, trials, 256_000)) if auto else SIZES
    return UsefulCounts(
        sizes, random.binomial(trials, curve(sizes)), np.full(len(sizes), trials)
    ).rows_needed()


def holds_the_rows(rows: RowsNeeded, curve: Curve) -> bool:
    return rows.low <= true_rows(curve) <= rows.high


def series_of(label: str, trials: pd.DataFrame) -> Series:
    return Series.of_job(Configuration(label, label, {"algorithm": label}, "table", "constraint"), trials)


def ratios_hold(curves: Sequence[Curve], trials: int, random: np.random.Generator) -> bool:
    """Whether all of one sweep's do, against whichever series happens to lead."""
    sizes = np.repeat([2000, 2500, 2800, 2990, 3010, 3200, 3500, 4000], trials)
    series = []
    for number, curve in enumerate(curves):
        useful = random.random(len(sizes)) < curve(sizes)
        columns = {"n": sizes, "useful": useful, "solution_found": useful, "violation": False, "error": ""}
        series.append(series_of(str(number), pd.DataFrame(columns)))
    (contest,) = contests(series)
    truths = [true_rows(curves[int(each.series.label)]) for each in contest]
    return all(
        each.times[1] <= truth / truths[0] <= each.times[2]
        for each, truth in zip(contest, truths, strict=True)
    )


def differences_hold(stock: dict[str, pd.DataFrame], trials: int, random: np.random.Generator) -> bool:
    """Whether all of one sweep's do. Its samples are drawn from a stock of trials, which is thus the truth."""
    first = next(iter(stock.values()))
    drawn = np.concatenate([random.choice(rows, trials) for rows in first.groupby("n").indices.values()])
    series = [
        series_of(label, rows.iloc[drawn].assign(trial=range(len(drawn)))) for label, rows in stock.items()
    ]
    for pair in pairs_table([series]).to_dict("records"):
        one, other = (stock[pair[side]][first["n"] == pair["n"]] for side in ("algorithm", "versus"))
        truths = (
            other["solution_found"].mean() - one["solution_found"].mean(),
            one["useful"].mean() - other["useful"].mean(),
            (one["accuracy"] - other["accuracy"]).mean(),
        )
        for name, truth in zip(FIGURES, truths, strict=True):
            if truth < pair[f"{name}_difference_low"] or truth > pair[f"{name}_difference_high"]:
                return False
    return True


def real_trials(count: int) -> dict[str, pd.DataFrame]:
    X = make_synthetic(rows=20_000)
    population = ClassificationPopulation(
        Options().read(X.drop(columns=["label", "group"]), X["label"], X["group"])
    )
    choices: dict[str, dict[str, object]] = {
        "tight": {},
        "ratio 0.2": {"candidate_ratio": 0.2},
        "opt, exact": {"variant": "opt", "inequality": "exact"},
        "unconstrained": {"variant": "unconstrained"},
    }
    return {
        label: pd.concat(
            [study(population, Options(demographic_parity(0.1), **options), n, count) for n in (600, 2400)],
            ignore_index=True,
        )
        for label, options in choices.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=1000)
    parser.add_argument("--sweeps", type=int, default=300)
    options, random = parser.parse_args(), np.random.default_rng(0)
    studies, sweeps = range(options.studies), range(options.sweeps)

    print_header("Rows needed, 50 trials a size", ["Useful rate", "Sizes", "Held", "Median high ÷ low"])
    for name, curve in CURVES.items():
        for auto in (False, True):
            found = [measured_rows(curve, 50, random, auto=auto) for _ in studies]
            width = np.median([each.high / each.low if each.low else np.inf for each in found])
            held = pd.Series([holds_the_rows(each, curve) for each in found])
            print_row(name, "`auto`" if auto else "doublings", with_interval(held), f"{width:.2f}")

    print_header("All of a sweep's intervals together", ["Intervals", "Trials a size", "Held"])
    held = pd.Series([ratios_hold([*CURVES.values()] * 2, 50, random) for _ in sweeps])
    print_row("ratios of rows needed, eight series", 50, with_interval(held))
    stock = real_trials(1000)
    for trials in (20, 50, 200):
        held = pd.Series([differences_hold(stock, trials, random) for _ in sweeps])
        print_row("paired differences, four real algorithms", trials, with_interval(held))


if __name__ == "__main__":
    main()
