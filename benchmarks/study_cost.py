"""What the pipeline adds to a study's cost: `python benchmarks/study_cost.py --data-dir FOLDER`.

Runs the real command on GPA at n = 4,000 with two workers, and a bare two-process loop over the same
trials, in rounds that alternate which goes first. "Start-up aside" is the length of the study's MLflow
run: it leaves out the driver's imports, reading the table, and starting and stopping Prefect, and it
includes starting the workers, the figure and the logging. The bare loop is timed with its workers ready.
"""

import argparse
import multiprocessing
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass
from multiprocessing.synchronize import Barrier
from pathlib import Path
from statistics import median
from typing import Any

import pandas as pd
import psutil
from harness import print_header, print_row
from threadpoolctl import threadpool_limits

from fair_seldonian.flows.jobs import compose
from fair_seldonian.study.population import ClassificationPopulation
from fair_seldonian.study.trial import run_trial

ROWS, WORKERS = 4000, 2
_worker: dict[str, Any] = {}


@dataclass(frozen=True)
class Cost:
    whole_seconds: float
    run_seconds: float
    driver_megabytes: float


def _prepare(overrides: list[str], ready: Barrier) -> None:
    threadpool_limits(1)
    request = compose(overrides)
    (job,) = request.jobs
    with request.inputs():
        _worker.update(population=ClassificationPopulation(job.dataset), settings=job.options(), ready=ready)


def _wait_for_the_other(_: int) -> None:
    _worker["ready"].wait()


def _trial(number: int) -> dict[str, Any]:
    return run_trial(_worker["population"], _worker["settings"], ROWS, number)


def bare_loop(overrides: list[str], trials: int) -> tuple[float, pd.DataFrame]:
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(WORKERS, context, _prepare, (overrides, context.Barrier(WORKERS))) as pool:
        list(pool.map(_wait_for_the_other, range(WORKERS)))
        start = time.perf_counter()
        rows = list(pool.map(_trial, range(trials), chunksize=max(1, trials // 200)))
        return time.perf_counter() - start, pd.DataFrame(rows)


def study(overrides: list[str], trials: int, home: Path) -> Cost:
    program = Path(sys.executable).with_name("fair-seldonian")
    arguments = [*overrides, f"study.trials={trials}", f"home={home}", f"out={home / 'out'}"]
    elsewhere = ("MLFLOW_TRACKING_URI", "PREFECT_API_URL")
    environment = {name: value for name, value in os.environ.items() if name not in elsewhere}
    start, peak = time.perf_counter(), 0
    driver = psutil.Popen([program, "study", *arguments], stdout=subprocess.DEVNULL, env=environment)
    while driver.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, driver.memory_info().rss)
        time.sleep(0.1)
    whole = time.perf_counter() - start
    if driver.returncode != 0:
        sys.exit(f"The study failed with status {driver.returncode}.")
    with closing(sqlite3.connect(home / "mlflow.db")) as database:
        query = "select end_time - start_time from runs where name like 'study %' order by start_time desc"
        (milliseconds,) = database.execute(query).fetchone()
    return Cost(whole, milliseconds / 1000, peak / 1e6)


def folder_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data-dir", type=Path, required=True, help="a folder that holds gpa.csv.gz")
    parser.add_argument("--trials", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=4)
    options = parser.parse_args()
    table = options.data_dir / "gpa.csv.gz"
    if not table.is_file():
        parser.error(f"there is no {table}")
    trials, fewer = options.trials, max(1, options.trials // 4)
    overrides = [
        f"data.path={table}",
        "data.label=high_gpa",
        "data.sensitive=sex",
        "constraint=demographic_parity",
        "constraint.epsilon=0.05",
        f"study.sizes=[{ROWS}]",
        f"executor.workers={WORKERS}",
    ]

    with tempfile.TemporaryDirectory() as scratch:
        small = study(overrides, fewer, Path(scratch) / "small")
        bare, firsts = [], []
        for number in range(options.rounds):
            home = Path(scratch) / f"round-{number}"
            if number % 2:
                firsts.append(study(overrides, trials, home))
            seconds, bare_rows = bare_loop(overrides, trials)
            bare.append(seconds)
            if not number % 2:
                firsts.append(study(overrides, trials, home))
            both = (pd.read_parquet(home / "out" / "trials.parquet"), bare_rows)
            pd.testing.assert_frame_equal(*(rows.drop(columns="fit_seconds") for rows in both))
        repeat = study(overrides, trials, home)
        cached, finished = folder_bytes(home / "task-cache"), folder_bytes(home / "task-cache" / "trials")

    def by_round(values: list[float], pattern: str, unit: str = "") -> str:
        return f"{median(values):{pattern}}{unit} ({', '.join(format(each, pattern) for each in values)})"

    print_header(f"n = {ROWS:,}, {trials:,} trials, {WORKERS} workers", ["GPA", "Median (each round)"])
    runs = [each.run_seconds for each in firsts]
    print_row("Bare loop", by_round(bare, ".0f", " s"))
    print_row("`study`, start-up aside", by_round(runs, ".0f", " s"))
    print_row("`study` over the bare loop", by_round([a / b for a, b in zip(runs, bare, strict=True)], ".2f"))
    print_row("Whole command, in a new home", by_round([each.whole_seconds for each in firsts], ".0f", " s"))
    print_row("Repeat, start-up aside", f"{repeat.run_seconds:.1f} s")
    print_row("Repeat, whole command", f"{repeat.whole_seconds:.1f} s")
    print_row(f"Driver's peak memory, {fewer:,} trials", f"{small.driver_megabytes:.0f} MB")
    print_row(
        f"Driver's peak memory, {trials:,} trials", f"{max(each.driver_megabytes for each in firsts):.0f} MB"
    )
    print_row("Cache per trial", f"{cached / trials:,.0f} bytes")
    print_row("of which the finished trial", f"{finished / trials:,.0f} bytes")


if __name__ == "__main__":
    main()
