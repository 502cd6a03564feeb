"""A million rows of Adult's shape on one thread, each fit in a fresh process."""

import multiprocessing
import resource
import sys
import time
from pathlib import Path

import numpy as np
from harness import arguments, print_header, print_row
from sklearn.linear_model import LogisticRegression
from speed import usual_encoder
from tables import load
from threadpoolctl import threadpool_limits

from fair_seldonian import SeldonianClassifier, demographic_parity

LIBRARIES = ("ours", "scikit-learn, dense", "scikit-learn, sparse")
SIZES = (100_000, 1_000_000)


def measure(folder: Path, library: str, n: int) -> tuple[float, float]:
    """Seconds, and the process's peak memory in GB."""
    parts = load(folder, "adult")
    rows = np.random.default_rng(0).integers(len(parts[0]), size=n)
    X, y, sex = (each.iloc[rows].reset_index(drop=True) for each in parts)
    with threadpool_limits(1):
        started = time.perf_counter()
        if library == "ours":
            SeldonianClassifier(demographic_parity(0.05)).fit(X, y, sensitive_features=sex)
        else:
            LogisticRegression(max_iter=1000).fit(
                usual_encoder(library.endswith("sparse")).fit_transform(X), y
            )
        seconds = time.perf_counter() - started
    unit = 1 if sys.platform == "darwin" else 1024
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def main() -> None:
    options = arguments(__doc__, 3).parse_args()
    runs = [
        (options.data_dir, library, n) for _ in range(options.trials) for library in LIBRARIES for n in SIZES
    ]
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        results = np.reshape(
            pool.starmap(measure, runs, chunksize=1), (options.trials, len(LIBRARIES), len(SIZES), 2)
        )
    print_header(
        f"Median of {options.trials}", ["Library", *(f"{n:,} rows" for n in SIZES), "Growth", "Peak memory"]
    )
    for library, ((small, _), (large, memory)) in zip(LIBRARIES, np.median(results, axis=0), strict=True):
        print_row(library, f"{small:.2f} s", f"{large:.2f} s", f"{large / small:.1f}", f"{memory:.2f} GB")


if __name__ == "__main__":
    main()
