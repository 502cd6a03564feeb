"""How often a model of several classes, or one for a shifted population, is returned and is fair."""

import pandas as pd
from harness import arguments, print_header, print_row, study, with_interval

from fair_seldonian import demographic_parity
from fair_seldonian.options import Options
from fair_seldonian.study.population import population_of

LEAST_ACCURACY = 0.49


def main() -> None:
    options = arguments(__doc__, 400).parse_args()
    gpa, adult = (pd.read_csv(options.data_dir / f"{name}.csv.gz") for name in ("gpa_regression", "adult"))
    adult = adult[adult.race.isin(["White", "Black"])].reset_index(drop=True)
    grade = pd.cut(gpa.pop("gpa"), [0, 2, 3, 5], right=False, labels=["low", "mid", "high"])
    shifted = Options(
        demographic_parity(0.05, ["White", "Black"]),
        pos_label=">50K",
        target_shares={"Female": 0.15, "Male": 0.85},
    )
    problems = {
        "GPA in three classes": (Options(demographic_parity(0.05)), 5000, (gpa, grade, gpa.sex)),
        "Adult under a shift": (shifted, 10_000, (adult, adult.pop("income"), adult[["race", "sex"]])),
    }
    fair = f"Fair, with an accuracy over {LEAST_ACCURACY}"
    print_header(f"{options.trials} trials", ["Problem", "Rows", "Solutions", "Violations", fair, "Accuracy"])
    for name, (settings, n, columns) in problems.items():
        trials = study(population_of(settings.read(*columns)), settings, n, options.trials)
        found, violated = trials.solution_found, trials.true_g > 0
        rates = map(with_interval, (found, violated, found & ~violated & (trials.accuracy > LEAST_ACCURACY)))
        print_row(name, f"{n:,}", *rates, f"{trials.accuracy.mean():.3f}")


if __name__ == "__main__":
    main()
