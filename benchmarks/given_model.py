"""Certifying a model that exists already, and what unlabelled rows are worth."""

import multiprocessing
import resource
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from harness import arguments, print_header, print_row, study, with_interval
from sklearn.ensemble import HistGradientBoostingClassifier
from tables import load, population
from threadpoolctl import threadpool_limits

from fair_seldonian import SeldonianClassifier, demographic_parity, disparate_impact
from fair_seldonian.options import Options
from fair_seldonian.study.population import ClassificationPopulation

CUT_OFF, SPLITS, ROUNDS = 0.25, 40, 5
POINTS = {
    "threshold=0.25": {"threshold": CUT_OFF},
    "selection_rate=0.3": {"selection_rate": 0.3},
    "selection_rate=0.3, max_shift=10": {"selection_rate": 0.3, "max_shift": 10},
}


def adjusted_booster(folder: Path, seed: int) -> list[tuple[object, ...]]:
    """A booster trained on 20,000 rows, certified on 16,000 others, and judged on the rest."""
    X, y, sex = load(folder, "adult")
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    trained, certified, rest = np.split(np.random.default_rng(seed).permutation(len(X)), [20_000, 36_000])
    bank = HistGradientBoostingClassifier(random_state=0).fit(X.iloc[trained], y.iloc[trained])
    chance, truth, found = bank.predict_proba(X.iloc[rest])[:, 1], y.to_numpy()[rest], []
    for name, point in POINTS.items():
        model = SeldonianClassifier(demographic_parity(0.1), estimator=bank, prefit=True, **point)
        if model.fit(X.iloc[certified], y.iloc[certified], sex.iloc[certified]).solution_found_:
            own = chance >= (CUT_OFF if "threshold" in point else np.quantile(chance, 0.7))
            decided, fp = model.predict(X.iloc[rest]), CUT_OFF if "threshold" in point else 0.5
            new, old = (
                fp * (each > truth).mean() + (1 - fp) * (each < truth).mean() for each in (decided, own)
            )
            found.append((name, (decided != own).mean(), new / old, own.mean(), decided.mean()))
    return found


def mortgages(folder: Path, seed: int) -> list[tuple[object, ...]]:
    """A booster that is monotone in loan-to-value, certified for Black and White borrowers and judged on others."""
    table = pd.read_csv(folder / "hmda.csv.gz").query("race in ['Black', 'White']")
    X, y, race = table.iloc[:, 4:-1], (1 - table.high_priced).to_numpy(), table.race
    trained, certified, rest = np.split(np.random.default_rng(seed).permutation(len(X)), [50_000, 90_000])
    bank = HistGradientBoostingClassifier(monotonic_cst={"loan_to_value_ratio_std": -1}, random_state=0)
    chance, found = bank.fit(X.iloc[trained], y[trained]).predict_proba(X.iloc[rest])[:, 1], []
    for name, point in (
        ("costs of 5 to 1", {"costs": {"FP": 5, "FN": 1}}),
        ("selection_rate=0.8", {"selection_rate": 0.8}),
    ):
        model = SeldonianClassifier(disparate_impact(0.8), estimator=bank, prefit=True, **point)
        if model.fit(X.iloc[certified], y[certified], race.iloc[certified]).solution_found_:
            own, fp = (chance >= 5 / 6, 5) if "costs" in point else (chance >= np.quantile(chance, 0.2), 1)
            decided, cut_offs = model.predict(X.iloc[rest]), model.cut_offs(X.iloc[rest])
            new, old = (fp * (each > y[rest]).mean() + (each < y[rest]).mean() for each in (decided, own))
            found.append(
                (name, (decided != own).mean(), new / old, np.ptp(cut_offs) == 0, chance[decided == 0].max())
            )
    return found


def on_hmda(folder: Path, column: str) -> tuple[float, float, float, bool]:
    """Seconds for one booster's fit and for certifying it, the peak memory in GB, and the verdict."""
    table = pd.read_csv(folder / "hmda.csv.gz")
    X, y, groups = (
        table.iloc[:, 4:-1],
        (1 - table.high_priced).rename("fairly_priced"),
        table[column].fillna("not given"),
    )
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        started = time.perf_counter()
        bank = HistGradientBoostingClassifier(random_state=0).fit(X, y)
        fitted = time.perf_counter()
        # Only the time counts here: the booster has seen these rows, so the certificate is void.
        model = SeldonianClassifier(disparate_impact(0.8), estimator=bank, prefit=True, threshold=0.8).fit(
            X, y, groups
        )
        seconds = time.perf_counter() - fitted
    peak = (
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    )
    return fitted - started, seconds, peak, model.solution_found_


def main() -> None:
    options = arguments(__doc__, 200).parse_args()
    folder, trials = options.data_dir, options.trials
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        print_header(
            f"hmda, median of {ROUNDS}",
            ["Groups", "One fit", "Certifying", "Times", "Peak memory", "Certified"],
        )
        for column in ("sex", "race"):
            fit, ours, peak, found = np.median(
                pool.starmap(on_hmda, [(folder, column)] * ROUNDS, chunksize=1), axis=0
            )
            print_row(
                column, f"{fit:.2f} s", f"{ours:.2f} s", f"{ours / fit:.1f}", f"{peak:.2f} GB", bool(found)
            )

    print_header(
        f"Adult, {SPLITS} splits",
        ["Cut-off", "Solutions", "Changed", "Cost, times", "Selected before", "After"],
    )
    with warnings.catch_warnings(action="ignore"):  # of attempts: the two cut-offs share their rows
        results = pd.DataFrame(row for seed in range(SPLITS) for row in adjusted_booster(folder, seed))
    for name, own in results.groupby(0, sort=False):
        changed, cost, before, _ = own.mean(numeric_only=True)
        print_row(
            name,
            len(own),
            f"{changed:.1%}",
            f"{cost:.3f}",
            f"{before:.1%}",
            f"{own[4].min():.1%} to {own[4].max():.1%}",
        )

    print_header(
        f"hmda, {SPLITS} splits",
        ["Cut-off", "Solutions", "Changed", "Cost, times", "One cut-off for all", "Highest score declined"],
    )
    with warnings.catch_warnings(action="ignore"):
        results = pd.DataFrame(row for seed in range(SPLITS) for row in mortgages(folder, seed))
    for name, own in results.groupby(0, sort=False):
        print_row(
            name,
            len(own),
            f"{own[1].mean():.1%}",
            f"{own[2].mean():.3f}",
            own[3].sum(),
            f"{own[4].max():.3f}",
        )

    X, y, sex = load(folder, "adult")
    races = ClassificationPopulation(Options().read(X.drop(columns="race").assign(sex=sex), y, X.race))
    print_header(
        f"Adult, {trials} trials",
        ["Task", "Labelled", "Unlabelled", "Solutions", "Useful", "Violations", "Accuracy"],
    )
    for name, table, tolerance, sizes in (
        ("sex, parity 0.05", population(folder, "adult"), 0.05, [(200, 0), (200, 20_000), (800, 20_000)]),
        (
            "five races, parity 0.1",
            races,
            0.1,
            [(34_000, 0), (2000, 34_000), (2000, 100_000), (2000, 200_000)],
        ),
    ):
        for n, more in sizes:
            own = study(table, Options(demographic_parity(tolerance), unlabeled_rows=more), n, trials)
            rates = (
                f"{own.solution_found.mean():.0%}",
                with_interval(own.useful),
                f"{own.violation.mean():.1%}",
            )
            print_row(name, f"{n:,}", f"{more:,}", *rates, f"{own.accuracy.mean():.3f}")

    print_header(
        f"Adult's five races, parity 0.1, reading the group, {trials} trials",
        ["Rows", "Solutions", "Useful", "Violations", "Accuracy"],
    )
    for n in (12_000, 18_000, 24_000):
        own = study(
            races, Options(demographic_parity(0.1), use_sensitive=True, candidate_ratio="auto"), n, trials
        )
        rates = f"{own.solution_found.mean():.0%}", with_interval(own.useful), f"{own.violation.mean():.1%}"
        print_row(f"{n:,}", *rates, f"{own.accuracy.mean():.3f}")


if __name__ == "__main__":
    main()
