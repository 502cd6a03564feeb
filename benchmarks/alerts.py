"""How often a schedule alerts when nothing got worse, and how soon when something did."""

import argparse
from collections.abc import Iterator

import numpy as np
import pandas as pd
from harness import print_header, print_row, with_interval

from fair_seldonian.study.history import alerts

DELTA = 0.05
WAIT = 30  # runs after a change
SIZES = 5

# The chances of NSF and of a violation. Every other trial is useful.
Chances = tuple[float, float]
CHANGES: dict[str, tuple[Chances, Chances]] = {
    "NSF 0% to 100%": ((0, 0), (1, 0)),
    "NSF 10% to 50%": ((0.1, 0), (0.5, 0)),
    "NSF 10% to 25%": ((0.1, 0), (0.25, 0)),
    "Violations 5% to 20%": ((0.1, 0.05), (0.1, 0.2)),
}


def draw(random: np.random.Generator, chances: Chances, trials: int, runs: int) -> np.ndarray:
    nsf, violations, useful = random.multinomial(trials, [*chances, 1 - sum(chances)], runs).T
    return np.c_[np.full(runs, trials), nsf, useful, violations]


def alerting(counts: np.ndarray, start: int, watched: int, rate: str | None = None) -> Iterator[int]:
    for run in range(start + 1, len(counts) + 1):
        found = alerts(counts[:run], {}, DELTA, run, watched)
        if rate in found if rate else found:
            yield run - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lives", type=int, default=400)
    lives, random = parser.parse_args().lives, np.random.default_rng(0)

    print_header("False alerts", ["Trials a run", "Lives of 100 runs with any alert (95% interval)"])
    for trials in (10, 50, 1000):
        fates = [any(alerting(draw(random, (0.3, DELTA), trials, 100), 0, 1)) for _ in range(lives)]
        print_row(f"{trials:,}", with_interval(pd.Series(fates)))

    cases = [(trials, before) for trials in (10, 50) for before in (1, 30, 1000)]
    print_header("Runs until the alert", ["Change", *(f"{n} trials, after {t:,}" for n, t in cases)])
    for name, (old, new) in CHANGES.items():
        cells, rate = [], "violation_rate" if new[1] > DELTA else None
        for trials, before in cases:
            waits = []
            for _ in range(lives // 4):
                counts = np.r_[draw(random, old, trials, before), draw(random, new, trials, WAIT)]
                waits.append(next(alerting(counts, before, SIZES, rate), WAIT + 1))
            marks = np.quantile(waits, [0.5, 0.9], method="higher")
            cells.append(" / ".join(f"over {WAIT}" if each > WAIT else str(each) for each in marks))
        print_row(name, *cells)


if __name__ == "__main__":
    main()
