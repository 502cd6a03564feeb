"""How often an audit's lists of verdicts are wrong, how good its forecast of rows is, and its speed on HMDA."""

import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import arguments, print_header, print_row, with_interval
from joblib import Parallel, delayed

from fair_seldonian import Certificate, audit, demographic_parity, disparate_impact, mean_prediction_parity

HAIR = 1e-4  # by which a comparison is over its limit, or inside it

Audit = Callable[[np.random.Generator], Certificate]


def of_rates(rates: list[float], constraint: object, rows: int, random: np.random.Generator) -> Certificate:
    groups = random.integers(len(rates), size=rows)
    decisions = random.random(rows) < np.array(rates)[groups]
    return audit(None, decisions, sensitive_features=groups, constraints=constraint)


def of_two_columns(low: float, random: np.random.Generator) -> Certificate:
    """The third race's share is at `min_share`, and a tenth of the sexes are unknown."""
    race, sex = (
        random.choice(3, 4000, p=[0.6, 0.3, 0.1]),
        random.choice(["f", "m", ""], 4000, p=[0.45, 0.45, 0.1]),
    )
    return audit(
        None,
        random.random(4000) < np.array([0.5, 0.48, low])[race],
        sensitive_features={"race": race, "sex": sex},
        constraints=disparate_impact(0.8, min_share=0.1, intersect="both"),
        missing_groups="keep",
    )


def of_predictions(gap: float, random: np.random.Generator) -> Certificate:
    groups = random.integers(3, size=1500)
    predictions = random.exponential(0.2, 1500).clip(0, 3) + gap * (groups == 0)
    return audit(
        None, predictions, sensitive_features=groups, constraints=mean_prediction_parity(0.1), y_range=(0, 4)
    )


def cases(side: float) -> dict[str, tuple[Audit, Callable[[str], bool]]]:
    """Each audit, and which of its comparisons are at the limit. The others hold with room to spare."""
    parity, ratio = demographic_parity(0.1), disparate_impact(0.8)
    return {
        "two groups, parity": (partial(of_rates, [0.3, 0.4 + side], parity, 1000), lambda text: True),
        "one group of five apart": (
            partial(of_rates, [0.3] * 4 + [0.4 + side], parity, 10_000),
            lambda text: "group=4" in text,
        ),
        "three groups against three, four-fifths": (
            partial(of_rates, [0.5] * 3 + [0.4 - side] * 3, ratio, 6000),
            lambda text: text.split("=")[1][0] in "012" and text.split("=")[3][0] in "345",
        ),
        "race, sex and both, with `min_share`": (
            partial(of_two_columns, 0.4 - side),
            lambda text: "race=0" in text.split("<=")[0] and "race=2" in text.split("<=")[1],
        ),
        "mean predictions of three groups": (
            partial(of_predictions, 0.1 + side),
            lambda text: "group=0" in text,
        ),
    }


def is_wrong(name: str, verdict: str, seed: int) -> bool:
    warnings.simplefilter("ignore")
    run, is_at_the_limit = cases(HAIR if verdict == "met" else -HAIR)[name]
    table = run(np.random.default_rng(seed)).comparisons
    shown = table.comparison[table.verdict == verdict]
    return any(map(is_at_the_limit, shown)) if verdict == "met" else len(shown) > 0


def forecast(gap: float, seed: int) -> tuple[float, bool]:
    """The rows that an undecided audit asks for, and whether that many fresh ones then decide it."""
    warnings.simplefilter("ignore")
    random, run = np.random.default_rng(seed), partial(of_rates, [0.15, 0.15 + gap], demographic_parity(0.05))
    needed = run(1000, random).record.rows_to_decide
    rows = needed and needed.overall
    if rows is None or rows > 500_000:
        return np.nan, False
    return rows, "undecided" not in set(run(rows, random).comparisons.verdict)


def on_hmda(folder: Path) -> None:
    warnings.simplefilter("ignore")
    table = pd.read_csv(folder / "hmda.csv.gz")
    print_header(
        "HMDA by race, sex and both",
        ["Groups", "Comparisons", "Audit", "With the page", "Largest difference from pandas"],
    )
    for min_share in (0.02, 0):
        times = []
        for _ in range(5):
            start = time.perf_counter()
            certificate = audit(
                None,
                table.high_priced,
                sensitive_features=table[["race", "sex"]],
                constraints=disparate_impact(0.8, min_share=min_share, intersect="both"),
                pos_label=0,
                missing_groups="keep",
            )
            groups, audited = certificate.groups, time.perf_counter()
            certificate.to_html()
            times.append((audited - start, time.perf_counter() - start))
        rates = [
            (table.high_priced == 0).groupby([table[c] for c in by]).mean()
            for by in (["race"], ["sex"], ["race", "sex"])
        ]
        difference = np.abs(
            groups.impact_ratio.dropna() - np.concatenate([each / each.max() for each in rates])
        ).max()
        print_row(
            f"`min_share={min_share}`" if min_share else "all",
            len(certificate.comparisons),
            *(f"{each:.2f} s" for each in np.median(times, axis=0)),
            f"{difference:g}",
        )


def main() -> None:
    options = arguments(__doc__, 1000).parse_args()
    on_hmda(options.data_dir)
    seeds = range(options.trials)
    print_header("Wrong lists", ["Population", 'Any wrong "met" (95% interval)', 'Any wrong "violated"'])
    for name in cases(0):
        wrong = (
            Parallel(-1)(delayed(is_wrong)(name, verdict, seed) for seed in seeds)
            for verdict in ("met", "violated")
        )
        print_row(name, *(with_interval(pd.Series(each)) for each in wrong))
    print_header("Rows to decide", ["True gap", "Median forecast", "Middle half", "Decided with that many"])
    for gap in (0.01, 0.03, 0.08):
        found = pd.DataFrame(Parallel(-1)(delayed(forecast)(gap, seed) for seed in seeds[:400])).dropna()
        low, median, high = (
            f"{each:,.0f}" for each in np.quantile(found[0], [0.25, 0.5, 0.75], method="nearest")
        )
        print_row(gap, median, f"{low} to {high}", f"{found[1].mean():.0%}")


if __name__ == "__main__":
    main()
