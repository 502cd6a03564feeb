"""The rows that the hedged test needs beside a z test, and those of summed gaps and of equivalent wordings."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
from harness import arguments, print_header, print_row, rows_for, study, with_interval
from joblib import Parallel, delayed
from scipy.special import ndtri
from tables import load, population

from fair_seldonian import parse_constraint
from fair_seldonian.data.sample import Sample
from fair_seldonian.guarantee.rules import hypothesis_tests
from fair_seldonian.guarantee.safety import Claim, Edition
from fair_seldonian.options import Options
from fair_seldonian.stages import make_claim

SUMMED_GAPS = "abs(TPR(Female) - TPR(Male)) + abs(FPR(Female) - FPR(Male)) <= 0.35"
WORDINGS = {
    "abs(PR(Female) - PR(Male)) <= 0.1": "(PR(Female) - PR(Male))^2 <= 0.01",
    "PR(Female) >= 0.8 * PR(Male); PR(Male) >= 0.8 * PR(Female)": (
        "min(PR(Female), PR(Male)) / max(PR(Female), PR(Male)) >= 0.8"
    ),
    "abs(PR(Female) - PR(Male)) <= 0.0964": "abs(PR(Female) - PR) <= 0.05",  # men are 51.9% of the rows
}
Z_ROWS = 4000  # the limit is set where a z test has 80% power with these
POWER_TRIALS = 4000


def power(table: Sample, outputs: np.ndarray, claim: Claim, n: int, trials: range) -> int:
    """Passes of the one hypothesis, with no foreseen spread, as in an audit."""
    (test,), passed = hypothesis_tests(claim, *claim.rule.for_one_model(claim).sequences), 0
    for trial in trials:
        rows = np.random.default_rng([n, trial]).integers(len(table), size=n)
        passed += test.leading_passes(table.take(rows).statistics([outputs[rows]], claim))
    return passed


def against_a_z_test(name: str, table: Sample, outputs: np.ndarray, sum_: str, **options: object) -> None:
    def claim_at(limit: float, **more: object) -> Claim:
        return make_claim(table, Options(f"{sum_} <= {limit}", **options, **more))

    (test,) = hypothesis_tests(claim := claim_at(0), *claim.rule.for_one_model(claim).sequences)
    whole = table.statistics([outputs], claim)
    error = float(test.blocks.error(whole)[0]) * math.sqrt(len(table) / Z_ROWS)
    limit = float(test.blocks.estimate(whole)[0]) + error * (ndtri(0.95) + ndtri(0.8))

    def needed(claim: Claim) -> float:
        def rate(n: int) -> float:
            parts = (delayed(power)(table, outputs, claim, n, range(at, POWER_TRIALS, 2)) for at in range(2))
            return sum(Parallel(2)(parts)) / POWER_TRIALS

        return rows_for(rate, Z_ROWS, 6) / Z_ROWS

    union = claim_at(limit, inequality="exact" if table.classes else "t_test")
    print_row(
        name,
        f"{needed(claim_at(limit)):.2f}",
        f"{needed(replace(union, edition=Edition(bets_on_blocks=False))):.2f}",
    )


def main() -> None:
    options = arguments(__doc__, 200).parse_args()
    X, y, sex = load(options.data_dir, "gpa")
    gpa, scores = pd.read_csv(options.data_dir / "gpa_regression.csv.gz").gpa, np.c_[np.ones(len(X)), X]
    predicted = (scores @ np.linalg.lstsq(scores, gpa)[0]).clip(0, 4)
    print_header(
        f"Rows for 80% power, over a z test's {Z_ROWS:,}", ["Hypothesis", "Hedged bet", "Union bound"]
    )
    four = "TPR(Male) - TPR(Female) + FPR(Male) - FPR(Female)"
    against_a_z_test("four binomials", Options().read(None, y, sex), predicted > np.median(predicted), four)
    errors = Options(y_range=(0, 4)).read(None, gpa, sex)
    against_a_z_test("GPA's errors", errors, predicted, "ME(Male) - ME(Female)", y_range=(0, 4))

    table = population(options.data_dir, "gpa")
    print_header("Equalized odds' summed gaps", ["n", "Solutions (95% interval)", "Accuracy", "Violations"])
    for n in (800, 1000, 1200):
        results = study(table, Options(SUMMED_GAPS), n, options.trials)
        print_row(
            f"{n:,}",
            with_interval(results.solution_found),
            f"{results.accuracy.mean():.3f}",
            f"{results.violation.mean():.1%}",
        )

    def solutions(text: str) -> Callable[[int], float]:
        return lambda n: study(table, Options(text), n, options.trials).solution_found.mean()

    print_header("Rows for 80% solutions", ["Wording", "Rows", "As two groups' comparison", "Rows"])
    for plain, other in WORDINGS.items():
        cells = (
            (f"`{parse_constraint(text)}`", f"{rows_for(solutions(text), 500):,.0f}")
            for text in (other, plain)
        )
        print_row(*(cell for pair in cells for cell in pair))


if __name__ == "__main__":
    main()
