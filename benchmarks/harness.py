"""Running trials on every core, and printing the results as Markdown."""

import argparse
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import pandas as pd
from joblib import Parallel, cpu_count, delayed

from fair_seldonian.options import Options
from fair_seldonian.study.population import Population
from fair_seldonian.study.summary import rate_with_interval
from fair_seldonian.study.trial import run_trial


def arguments(description: str | None, trials: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--data-dir", type=Path, required=True, help="holds {adult,gpa,gpa_regression,compas,hmda}.csv.gz"
    )
    parser.add_argument("--trials", type=int, default=trials)
    return parser


def _run(population: Population, settings: Options, n: int, trials: range) -> list[dict[str, object]]:
    return [run_trial(population, settings, n, trial) for trial in trials]


def study(population: Population, settings: Options, n: int, trials: int, first: int = 0) -> pd.DataFrame:
    workers, numbers = cpu_count(), range(first, first + trials)
    jobs = (delayed(_run)(population, settings, n, numbers[at::workers]) for at in range(workers))
    results = pd.DataFrame([row for rows in Parallel(workers, max_nbytes=None)(jobs) for row in rows])
    if (results.error != "").any():
        raise RuntimeError(f"Trials raised: {set(results.error)}")
    return results


def rows_for(rate: Callable[[int], float], start: int, halvings: int = 3) -> float:
    """Where a rising rate reaches 80%: doubles or halves from `start`, bisects, and interpolates."""
    rate, short = cache(rate), start
    while rate(short) >= 0.8:
        short //= 2
    while rate(2 * short) < 0.8:
        short *= 2
    enough = 2 * short
    for _ in range(halvings):
        middle = round((short * enough) ** 0.5)
        short, enough = (short, middle) if rate(middle) >= 0.8 else (middle, enough)
    return short + (enough - short) * (0.8 - rate(short)) / (rate(enough) - rate(short))


def with_interval(outcomes: pd.Series) -> str:
    rate, low, high = rate_with_interval(int(outcomes.sum()), len(outcomes))
    return f"{rate:.1%} ({low:.1%} to {high:.1%})"


def print_header(title: str, columns: Sequence[str]) -> None:
    print(f"\n{title}\n")
    print_row(*columns)
    print("|" + "---|" * len(columns), flush=True)


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
