"""The founding paper's regression on GPA: rows needed, squared error, speed beside Fairlearn, and growth."""

import time
import tracemalloc
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from fairlearn.reductions import BoundedGroupLoss, ExponentiatedGradient, GridSearch, SquareLoss
from harness import arguments, print_header, print_row, rows_for, study, with_interval
from sklearn.linear_model import LinearRegression
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

from fair_seldonian import SeldonianRegressor, mean_error_parity, plan
from fair_seldonian.options import Options
from fair_seldonian.study.population import population_of

RANGE, CONSTRAINT, ROWS, ROUNDS = (0, 4), mean_error_parity(0.05), 8000, 9
MANY_ROWS = 100_000  # from which a quarter of the trials are run
settings = partial(Options, CONSTRAINT, y_range=RANGE)
ALGORITHMS = {
    '`tight`, `candidate_ratio="auto"`': (settings(candidate_ratio="auto"), 4000),
    "`tight`": (settings(), 8000),
    "`base`, t test": (settings(variant="base", inequality="t_test"), 16_000),
    "`affine`, Hoeffding": (settings(variant="affine"), 128_000),
    "`base`, Hoeffding": (settings(variant="base"), 512_000),
}


def ours(rows: pd.DataFrame) -> None:
    model = SeldonianRegressor(CONSTRAINT, y_range=RANGE, candidate_ratio="auto")
    # A row that is drawn twice is two independent draws.
    model.fit(rows.drop(columns=["gpa", "sex"]), rows.gpa, rows.sex, cluster=False)


def fairlearn(reduction: type, rows: pd.DataFrame) -> None:
    """Its limit lies between the two groups' squared errors under least squares, so it binds."""
    moment = BoundedGroupLoss(SquareLoss(*RANGE), upper_bound=0.62)
    reduction(LinearRegression(), moment).fit(
        scale(rows.drop(columns=["gpa", "sex"])), rows.gpa, sensitive_features=rows.sex
    )


def seconds(fit: Callable[[pd.DataFrame], None], rows: pd.DataFrame) -> float:
    started = time.perf_counter()
    fit(rows)
    return time.perf_counter() - started


def speed(table: pd.DataFrame) -> None:
    def sample(n: int, seed: int) -> pd.DataFrame:
        return table.sample(n, replace=True, random_state=seed, ignore_index=True)

    fits = {"ours": ours} | {
        f"Fairlearn, `{each.__name__}`": partial(fairlearn, each)
        for each in (ExponentiatedGradient, GridSearch)
    }
    times = np.median(
        [[seconds(fit, sample(ROWS, seed)) for fit in fits.values()] for seed in range(ROUNDS)], axis=0
    )
    print_header(f"A fit on {ROWS:,} rows, median of {ROUNDS}", ["Library", "Time", "÷ ours"])
    for name, each in zip(fits, times, strict=True):
        print_row(name, f"{1000 * each:,.0f} ms", f"{each / times[0]:.1f}")
    sizes = (ROWS, 10 * ROWS, 100 * ROWS)
    times = np.median([[seconds(ours, sample(n, seed)) for n in sizes] for seed in range(5)], axis=0)
    print_header("Growth, median of 5", ["Rows", "Time", "Peak memory that the fit allocates"])
    for n, each in zip(sizes, times, strict=True):
        rows = sample(n, 0)
        tracemalloc.start()
        ours(rows)
        print_row(f"{n:,}", f"{each:.3g} s", f"{tracemalloc.get_traced_memory()[1] / 1e6:,.0f} MB")
        tracemalloc.stop()


def main() -> None:
    parser = arguments(__doc__, 200)
    parser.add_argument("--speed-only", action="store_true")
    options = parser.parse_args()
    table = pd.read_csv(options.data_dir / "gpa_regression.csv.gz")
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        speed(table)
    if options.speed_only:
        return
    X = table.drop(columns=["gpa", "sex"])
    population = population_of(Options(y_range=RANGE).read(X, table.gpa, table.sex))
    print(f"\n{population.reference_model(settings()).describe()}")
    print_header(f"At n = {ROWS:,}", ["Model", "Solutions (95% interval)", "Violations", "MSE"])
    for variant in ("tight", "unconstrained"):
        for reads in (False, True):
            results = study(
                population,
                settings(variant=variant, candidate_ratio="auto", use_sensitive=reads),
                ROWS,
                options.trials,
            )
            figures = (
                with_interval(results.solution_found),
                f"{results.violation.mean():.1%}",
                f"{results.mse.mean():.3f}",
            )
            print_row(f"`{variant}`{', `use_sensitive`' * reads}", *figures)
    pilots = (table.sample(2000, random_state=seed) for seed in range(5))
    planned = partial(plan, CONSTRAINT, y_range=RANGE, candidate_ratio="auto")
    print(
        "\nplan, from pilots:", [planned(pilot=(each[list(X)], each.gpa, each.sex)).rows for each in pilots]
    )
    print("plan, from shares:", planned(shares=table.sex.value_counts().to_dict(), rmse=0.8).rows)
    print_header("Rows for 80% solutions", ["Algorithm", "Rows"])
    for name, (own, start) in ALGORITHMS.items():
        trials = options.trials if start < MANY_ROWS else options.trials // 4
        rows = rows_for(
            lambda n, own=own, trials=trials: study(population, own, n, trials).solution_found.mean(), start
        )
        print_row(name, f"{float(f'{rows:.2g}'):,.0f}")


if __name__ == "__main__":
    main()
