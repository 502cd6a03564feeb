"""How often a monitor raises a false alarm, and how soon a true one."""

import argparse
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from harness import print_header, print_row, with_interval
from joblib import Parallel, delayed

from fair_seldonian import Monitor, demographic_parity, disparate_impact, mean_error_parity

BATCHES, CHANGE = 104, 11
parity = partial(Monitor, demographic_parity(0.05))

# From a generator and a batch's number: its labels, outputs and groups, and any ids.
Draw = Callable[[np.random.Generator, int], tuple]


def steady(random: np.random.Generator, number: int, gap: float = 0.05, sizes: tuple = (1300, 700)) -> tuple:
    groups = np.repeat([0, 1], sizes)
    return None, random.random(len(groups)) < 0.15 + gap * (groups == 0), groups


def drifting(random: np.random.Generator, number: int) -> tuple:
    """Sorted by decision, which the monitor's shuffle must undo."""
    groups = (random.random(2000) < 0.1 + 0.8 * number / BATCHES).astype(int)
    decisions = random.random(2000) < 0.4 + 0.3 * np.sin(number / 8) + 0.05 * (groups == 0)
    order = np.argsort(decisions, kind="stable")
    return None, decisions[order], groups[order]


def two_columns(random: np.random.Generator, number: int) -> tuple:
    """The third race's share is at `min_share`, so the first batch decides by chance whether it is watched."""
    race, sex = random.choice(3, 600, p=[0.6, 0.3, 0.1]), random.integers(2, size=600)
    return None, random.random(600) < np.where(race == 0, 0.5, 0.4), {"race": race, "sex": sex}


def skewed_errors(random: np.random.Generator, number: int) -> tuple:
    groups = random.integers(2, size=400)
    errors = np.where(groups == 0, 2.0 * (random.random(400) < 0.05), 0) + random.uniform(-0.3, 0.3, 400)
    return np.ones(400), 1 + errors, groups


def quiet(random: np.random.Generator, number: int) -> tuple:
    """Half of these days approve nobody, and most are equal to an earlier one."""
    return None, random.random(24) < np.repeat([0.05, 0], 12), np.repeat([0, 1], 12)


def returning(random: np.random.Generator, number: int) -> tuple:
    """Each batch is 300 of the same 400 customers, who always get the same decision."""
    customers, groups = (
        np.random.default_rng(random.bit_generator.seed_seq.entropy + 2**32),
        np.arange(400) % 4,
    )
    decisions, ids = (
        customers.random(400) < 0.45 + 0.05 * (groups < 2),
        random.choice(400, 300, replace=False),
    )
    return None, decisions[ids], groups[ids], ids


def jumping(gap: float, random: np.random.Generator, number: int) -> tuple:
    return steady(random, number, gap if number >= CHANGE else 0.03)


def lasting(gap: float, random: np.random.Generator, number: int) -> tuple:
    return steady(random, number, gap)


def creeping(random: np.random.Generator, number: int) -> tuple:
    """It passes the limit between batches 20 and 21."""
    return steady(random, number, 0.0295 + 0.001 * number)


def late_and_small(random: np.random.Generator, number: int) -> tuple:
    return steady(random, number, 0.06 if number > 52 else 0.045)


# Each one's first batch that is over the limit.
STARTS = {
    "0.055 from the first batch": (partial(lasting, 0.055), 1),
    "0.06 from the first batch": (partial(lasting, 0.06), 1),
    "0.045, then 0.06 from batch 53": (late_and_small, 53),
    "0.03, then 0.1 from batch 11": (partial(jumping, 0.1), CHANGE),
    "0.03, then 0.15 from batch 11": (partial(jumping, 0.15), CHANGE),
    "0.03 and 0.001 more each batch": (creeping, 21),
}


def life(monitor: Callable[[], Monitor], draw: Draw, seed: int, batches: int = BATCHES) -> tuple[int, int]:
    """The batch of the alarm and the earliest at which it says that the breach began; 0 for none."""
    warnings.simplefilter("ignore")
    random, watch = np.random.default_rng(seed), monitor()
    for number in range(1, batches + 1):
        labels, outputs, groups, *ids = draw(random, number)
        watch.update(labels, outputs, sensitive_features=groups, cluster=next(iter(ids), None))
        if watch.alarm:
            return number, watch._state.breaches[0].since
    return 0, 0


def lives(monitor: Callable[[], Monitor], draw: Draw, runs: int, batches: int = BATCHES) -> np.ndarray:
    return np.array(Parallel(-1)(delayed(life)(monitor, draw, seed, batches) for seed in range(runs))).T


def print_delays(runs: int) -> None:
    print_header(
        "A jump in batch 11",
        ["Gap", "Runs", "Batches to the alarm: median", "90th percentile"],
    )
    for gap, count in ((0.1, runs), (0.07, runs // 4)):
        alarm, _ = lives(parity, partial(jumping, gap), count)
        waits = np.where(alarm == 0, BATCHES, alarm) - CHANGE + 1
        marks = np.quantile(waits, [0.5, 0.9], method="higher")
        print_row(gap, f"{count:,}", *marks)


def print_starts(runs: int) -> None:
    print_header(
        "The range in which a breach began, over five years of weeks",
        ["Gap", "Alarms", "Ranges that hold the start (95% interval)", "Batches in the range: median"],
    )
    for name, (draw, start) in STARTS.items():
        alarm, since = lives(parity, draw, runs, 260)
        alarm, since = alarm[alarm > 0], since[alarm > 0]
        is_held = pd.Series((since <= start) & (start <= alarm))
        print_row(name, f"{len(alarm):,}", with_interval(is_held), f"{np.median(alarm - since + 1):.0f}")


def print_false_alarms(runs: int, only: list[str]) -> None:
    cases = {
        "parity 0.05; groups of 1,300 and 700": (parity, steady, runs),
        "parity 0.05; a share drifts from 10% to 90%, rates from 10% to 75%; sorted rows": (
            parity,
            drifting,
            runs,
        ),
        "four-fifths by race, sex and both, with `min_share`; 600 rows": (
            partial(Monitor, disparate_impact(0.8, intersect="both", min_share=0.1)),
            two_columns,
            runs // 8,
        ),
        "mean errors within 0.1, with rare large ones; 400 rows": (
            partial(Monitor, mean_error_parity(0.1), y_range=(0, 4)),
            skewed_errors,
            runs // 4,
        ),
        "parity 0.05; quiet days of 24 rows, with rates of 5% and 0": (parity, quiet, runs // 4),
        "parity 0.05; returning customers, 300 of the same 400 in four groups, with `cluster`": (
            parity,
            returning,
            runs // 4,
        ),
    }
    print_header("False alarms", ["On the line", "Runs", "Runs with an alarm (95% interval)"])
    for name, (monitor, draw, count) in cases.items():
        if not only or draw.__name__ in only:
            print_row(name, f"{count:,}", with_interval(pd.Series(lives(monitor, draw, count)[0] > 0)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2000)
    parser.add_argument(
        "--only", nargs="+", default=[], help="starts, or cases of false alarms such as quiet or returning"
    )
    given = parser.parse_args()
    if not given.only:
        print_delays(given.runs)
    if not given.only or "starts" in given.only:
        print_starts(given.runs // 10)
    if given.only != ["starts"]:
        print_false_alarms(given.runs, given.only)


if __name__ == "__main__":
    main()
