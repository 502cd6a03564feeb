"""One fit on one thread, encoding included, taking turns with the peers on the same samples."""

import json
import subprocess
import tempfile
import time
import warnings
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
from fairlearn.reductions import DemographicParity, ExponentiatedGradient
from harness import arguments, print_header, print_row
from sklearn.compose import ColumnTransformer, make_column_selector, make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from tables import load
from threadpoolctl import threadpool_limits

from fair_seldonian import SeldonianClassifier, demographic_parity

ROWS = 4000
TOLERANCE = 0.05
Fit = tuple[float, np.ndarray | None]  # seconds, and the expected decisions on the whole table


def usual_encoder(sparse: bool = False) -> ColumnTransformer:
    return make_column_transformer(
        (StandardScaler(), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=sparse),
    )


def ours(X: pd.DataFrame, y: pd.Series, groups: pd.Series, table: pd.DataFrame) -> Fit:
    started = time.perf_counter()
    model = SeldonianClassifier(demographic_parity(TOLERANCE)).fit(X, y, sensitive_features=groups)
    return time.perf_counter() - started, model.predict(table) if model.solution_found_ else None


def fairlearn(X: pd.DataFrame, y: pd.Series, groups: pd.Series, table: pd.DataFrame) -> Fit:
    # Its bound is on each group's distance from the overall rate.
    moment = DemographicParity(difference_bound=TOLERANCE * groups.value_counts(normalize=True).max())
    started, encoder = time.perf_counter(), usual_encoder()
    model = ExponentiatedGradient(LogisticRegression(max_iter=1000), moment)
    model.fit(encoder.fit_transform(X), y, sensitive_features=groups)
    seconds, matrix = time.perf_counter() - started, encoder.transform(table)
    return seconds, sum(
        weight * model.predictors_[at].predict(matrix) for at, weight in model.weights_.items()
    )


class Namesake:
    def __init__(self, python: Path, scratch: Path) -> None:
        command = [python.absolute(), "-I", Path(__file__).absolute().with_name("peer_fit.py")]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.sample = scratch / "sample.npz"

    def __call__(self, X: pd.DataFrame, y: pd.Series, groups: pd.Series, table: pd.DataFrame) -> Fit:
        started, encoder = time.perf_counter(), usual_encoder()
        matrix = encoder.fit_transform(X)
        encoding = time.perf_counter() - started
        np.savez(self.sample, X=matrix, y=y.to_numpy(float), groups=(groups == "Male").to_numpy(int))
        request = {"sample": str(self.sample), "tolerance": TOLERANCE}
        print(json.dumps(request), file=self.process.stdin, flush=True)
        answer = json.loads(self.process.stdout.readline())
        decisions = encoder.transform(table) @ answer["weights"] + answer["intercept"] > 0
        return encoding + answer["seconds"], decisions if answer["passed"] else None


def main() -> None:
    parser = arguments(__doc__, 40)
    parser.add_argument(
        "--peer-python", type=Path, required=True, help="of an environment with fair-seldonian 3.1.0"
    )
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    columns = ["Table", "Library", "Median fit", "÷ ours", "Returned", "Violations", "Accuracy"]
    print_header(f"n = {ROWS:,}, demographic parity {TOLERANCE}, {options.trials} samples", columns)
    with tempfile.TemporaryDirectory() as scratch, threadpool_limits(1):
        namesake = Namesake(options.peer_python, Path(scratch))
        libraries = {"ours": ours, "Fairlearn": fairlearn, "`fair-seldonian` 3.1.0": namesake}
        for name in ("gpa", "adult"):
            table, labels, sex = load(options.data_dir, name)
            times, gaps, accuracies = defaultdict(list), defaultdict(list), defaultdict(list)
            for trial in range(options.trials):
                rows = np.random.default_rng(trial).integers(len(table), size=ROWS)
                sample = [each.iloc[rows].reset_index(drop=True) for each in (table, labels, sex)]
                for library, fit in libraries.items():
                    seconds, decisions = fit(*sample, table)
                    times[library].append(seconds)
                    if decisions is not None:
                        gaps[library].append(np.ptp(pd.Series(decisions * 1.0).groupby(sex).mean()))
                        accuracies[library].append(1 - np.delete(np.abs(decisions - labels), rows).mean())
            for library in libraries:
                median = np.median(times[library])
                print_row(
                    name,
                    library,
                    f"{1000 * median:,.0f} ms",
                    f"{median / np.median(times['ours']):.1f}",
                    f"{len(gaps[library]) / options.trials:.0%}",
                    f"{(np.array(gaps[library]) > TOLERANCE).sum() / options.trials:.0%}",
                    f"{np.mean(accuracies[library]):.3f}" if accuracies[library] else "none",
                )
        namesake.process.communicate()


if __name__ == "__main__":
    main()
