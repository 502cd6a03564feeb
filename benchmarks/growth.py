"""How time grows with columns, groups and files, taking turns with earlier commits.

Each commit runs in a process of its own, on one thread, through public names alone. With many groups the tolerance
differs in each turn, so that no turn profits from what the last one cached.
"""

import argparse
import contextlib
import io
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import fair_seldonian as fs

ROOT = Path(__file__).absolute().parents[1]
ROWS = 50_000
Work = Callable[[], object]


def adult_fit(turn: int) -> Work:
    rows = fs.load_adult().sample(4000, replace=True, random_state=turn).reset_index(drop=True)
    X, y = rows.drop(columns=["income", "sex"]), (rows.income == ">50K").astype(int)
    return partial(fs.SeldonianClassifier(fs.demographic_parity(0.05)).fit, X, y, sensitive_features=rows.sex)


def made_up(
    turn: int, rows: int, groups: int, columns: int = 10
) -> tuple[pd.DataFrame, np.ndarray, pd.Series]:
    """Features, a noisy score that follows from them, and groups of equal size that differ a little."""
    random = np.random.default_rng(turn)
    group = random.integers(groups, size=rows)
    X = pd.DataFrame(random.normal(size=(rows, columns))).add_prefix("x")
    X["x0"] += 0.3 * group / groups
    score = X.to_numpy().sum(axis=1) / np.sqrt(columns) + random.normal(size=rows)
    return X, score, pd.Series(group, name="group").map("g{}".format)


def reasons(columns: int, turn: int) -> Work:
    """Of an adjusted column of scores. The built-in model's have a closed form."""
    X, score, group = made_up(turn, 3000, 2, columns)
    X["score"] = 1 / (1 + np.exp(-score))
    model = fs.SeldonianClassifier(fs.demographic_parity(0.2), score_column="score", threshold=0.5)
    return partial(model.fit(X, None, group).reasons, X[:1000])


def audit(groups: int, turn: int) -> Work:
    _, score, group = made_up(turn, ROWS, groups)
    constraints = fs.demographic_parity(0.15 + turn / 1000)
    return lambda: fs.audit(None, score > 0, sensitive_features=group, constraints=constraints).comparisons


def classifier(turn: int) -> Work:
    X, score, group = made_up(turn, ROWS, 45)
    return partial(fs.SeldonianClassifier(fs.demographic_parity(0.2 + turn / 1000)).fit, X, score > 0, group)


def regressor(turn: int) -> Work:
    X, score, group = made_up(turn, ROWS, 45)
    model = fs.SeldonianRegressor(fs.mean_error_parity(0.4 + turn / 1000), y_range=(0, 4))
    return partial(model.fit, X, np.clip(2 + score / 2, 0, 4), group)


def within_strata(strata: int, turn: int) -> Work:
    X, score, group = made_up(turn, ROWS, 2)
    X["job"] = np.random.default_rng([1, turn]).integers(strata, size=ROWS)
    model = fs.SeldonianClassifier(fs.demographic_parity(0.2 + turn / 1000))
    return partial(model.fit, X, score > 0, group, control_features=X.job)


def of_classes(classes: int, turn: int) -> Work:
    X, score, group = made_up(turn, ROWS, 2)
    model = fs.SeldonianClassifier(fs.demographic_parity(0.03 + turn / 1000))
    return partial(model.fit, X, pd.qcut(score, classes, labels=False), group)


def backlog(files: int, turn: int) -> Work:
    from fair_seldonian.flows.cli import main

    folder = Path(tempfile.mkdtemp(dir="."))
    (folder / "inbox").mkdir()
    for file in range(files):
        X, score, group = made_up(10_000 * turn + file, 300, 2, columns=2)
        X.assign(approved=score > 0, group=group).to_csv(folder / "inbox" / f"{file:05}.csv", index=False)
    keys = {"data.path": folder / "inbox", "data.prediction": "approved", "data.sensitive": "group"}
    keys |= {"constraint": "demographic_parity", "constraint.epsilon": 0.3, "out": folder / "out"}

    def work() -> None:
        if status := main(["monitor", *(f"{key}={value}" for key, value in keys.items())]):
            raise RuntimeError(f"monitor ended with status {status}")

    return work


# With the number of turns that each takes.
WORKS: dict[str, tuple[Callable[[int], Work], int]] = {
    "A fit on 4,000 rows of Adult": (adult_fit, 61),
    "`reasons`, 20 columns": (partial(reasons, 20), 5),
    "`reasons`, 200 columns": (partial(reasons, 200), 3),
    "An audit with its `comparisons`, 5 groups": (partial(audit, 5), 9),
    "An audit with its `comparisons`, 45 groups": (partial(audit, 45), 3),
    "A classifier's fit, 45 groups": (classifier, 3),
    "A regressor's fit, 45 groups": (regressor, 3),
    **{f"A fit within {each} strata": (partial(within_strata, each), 3) for each in (4, 8, 16, 32, 64)},
    **{f"A fit of {each} classes": (partial(of_classes, each), 3) for each in (3, 5, 10, 20)},
    "`monitor`, one file": (partial(backlog, 1), 3),
    "`monitor`, a backlog of 100 files": (partial(backlog, 100), 1),
    "`monitor`, a backlog of 1,000 files": (partial(backlog, 1000), 1),
}


def serve() -> None:
    """Answers each line, a turn and the name of a work, with its seconds."""
    warnings.simplefilter("ignore")
    for line in sys.stdin:
        turn, name = line.strip().split(" ", 1)
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            work = WORKS[name][0](int(turn))
            started = time.perf_counter()
            work()
        print(time.perf_counter() - started, flush=True)


@contextlib.contextmanager
def process_of(commit: str | None) -> Iterator[subprocess.Popen[str]]:
    """With no commit, of the code as it is installed."""
    with tempfile.TemporaryDirectory() as scratch:
        if commit:
            archive = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
            subprocess.run(["tar", "-x", "-C", scratch], input=archive, check=True)
            for mapped in ("flows", "conf"):
                Path(scratch, mapped).rename(Path(scratch, "fair_seldonian", mapped))
        environment = os.environ | {
            "PYTHONPATH": scratch,
            "OMP_NUM_THREADS": "1",
            "OPENBLAS_NUM_THREADS": "1",
        }
        command = [sys.executable, Path(__file__).absolute(), "--serve"]
        with subprocess.Popen(
            command, cwd=scratch, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        ) as process:
            yield process


def seconds(process: subprocess.Popen[str], name: str, turn: int) -> float:
    print(turn, name, file=process.stdin, flush=True)
    return float(process.stdout.readline())


def main() -> None:
    from harness import print_header, print_row  # it imports names that other commits lack

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", nargs="*", default=[], metavar="COMMIT")
    parser.add_argument("--only", default="", help="the works whose names have this text")
    options = parser.parse_args()
    print_header("Median seconds", ["Work", "This code", *options.against])
    with contextlib.ExitStack() as stack:
        processes = [stack.enter_context(process_of(each)) for each in (None, *options.against)]
        for name, (_, turns) in WORKS.items():
            if options.only in name:
                times = [[seconds(each, name, turn) for each in processes] for turn in range(turns)]
                print_row(name, *(f"{each:.3g}" for each in np.median(times, axis=0)))


if __name__ == "__main__":
    serve() if "--serve" in sys.argv else main()
