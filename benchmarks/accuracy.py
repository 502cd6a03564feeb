"""What the guarantee costs in accuracy, and how much of that cost is the search's."""

from pathlib import Path

import numpy as np
from harness import arguments, print_header, print_row, study
from joblib import Parallel, delayed
from scipy import optimize, special
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import train_test_split
from tables import load, population

from fair_seldonian import SeldonianClassifier, demographic_parity
from fair_seldonian.data.encoder import Encoder
from fair_seldonian.options import Options
from fair_seldonian.selection.linear_models import fit_logistic
from fair_seldonian.stages import judge
from fair_seldonian.study.trial import select_trial, split_trial

COMPAS_ROWS = 4000
HELD_OUT_SEEDS = 5
LIMIT_SHIFTS = (-0.08, -0.05, -0.025, 0.0, 0.025, 0.06)


def converged_fit(matrix: np.ndarray, labels: np.ndarray, costs: np.ndarray, limit: float) -> np.ndarray:
    """Log loss under a smoothed gap of at most `limit`, by SLSQP, as the smoothing is sharpened."""

    def loss(weights: np.ndarray) -> float:
        score = matrix @ weights
        return float((np.logaddexp(0, score) - labels * score).sum() + weights[1:] @ weights[1:] / 2) / len(
            labels
        )

    def room(weights: np.ndarray, sharpness: float) -> float:
        score = matrix @ weights
        return limit - float(costs @ special.expit(sharpness * score / score.std()))

    weights = fit_logistic(matrix, labels)[0]
    for sharpness in (2, 4, 8, 16, 32):
        constraint = {"type": "ineq", "fun": room, "args": (sharpness,)}
        options = {"maxiter": 500, "ftol": 1e-10}
        weights = optimize.minimize(loss, weights, method="SLSQP", constraints=constraint, options=options).x
    return weights


def compare_searches(folder: Path, trial: int) -> list[float] | None:
    """Our model's true gap and held-out accuracy, and a converged fit's accuracy at the same true gap."""
    table, settings = population(folder, "compas"), Options(demographic_parity(0.1))
    sample, split = table.sample, split_trial(table, settings, COMPAS_ROWS, trial)
    verdict, _, model, *_ = judge(sample, split.rows, select_trial(table, settings, split).choice)
    if not verdict.passed:
        return None
    rows = sample.take(split.rows.candidate)
    encoder, held_out = Encoder.fit(rows.features), table.trial_weights(COMPAS_ROWS, split.drawn).held_out

    def costs(stratum: np.ndarray) -> np.ndarray:
        return (stratum == 0) / (stratum == 0).sum() - (stratum == 1) / (stratum == 1).sum()

    def gap_and_accuracy(decisions: np.ndarray) -> tuple[float, float]:
        return costs(sample.stratum) @ decisions, np.average(decisions == sample.labels, weights=held_out)

    gap, accuracy = gap_and_accuracy(model.score(sample.features) > 0)
    matrix, whole = encoder.matrix(rows.features), encoder.matrix(sample.features)
    fits = [converged_fit(matrix, rows.labels, costs(rows.stratum), gap + shift) for shift in LIMIT_SHIFTS]
    frontier = np.array(sorted(gap_and_accuracy(whole @ weights > 0) for weights in fits))
    return [gap, accuracy, np.interp(gap, *frontier.T)]


def main() -> None:
    options = arguments(__doc__, 200).parse_args()
    adult, compas = population(options.data_dir, "adult"), population(options.data_dir, "compas")
    print_header("Adult, demographic parity 0.05", ["Model", "Rows", "Certified", "Accuracy"])
    results = study(adult, Options(demographic_parity(0.05)), len(adult.sample), options.trials)
    print_row(
        "logistic",
        f"{len(adult.sample):,}",
        f"{results.solution_found.mean():.0%}",
        f"{results.accuracy.mean():.4f}",
    )
    scores = []
    for seed in range(HELD_OUT_SEEDS):
        X, X_test, y, y_test, sex, _ = train_test_split(
            *load(options.data_dir, "adult"), test_size=0.2, random_state=seed
        )
        model = SeldonianClassifier(demographic_parity(0.05), estimator=HistGradientBoostingClassifier())
        if model.fit(X, y, sensitive_features=sex).solution_found_:
            scores.append(model.score(X_test, y_test))
    spread = f"{np.mean(scores):.4f} ({min(scores):.4f} to {max(scores):.4f})"
    print_row("boosting, on a held-out fifth", f"{len(X):,}", f"{len(scores)} of {HELD_OUT_SEEDS}", spread)

    print_header(
        f"COMPAS, demographic parity 0.1, n = {COMPAS_ROWS:,}",
        ["Model", "Accuracy", "True gap", "Violations"],
    )
    pairs = Parallel(-1)(
        delayed(compare_searches)(options.data_dir, trial) for trial in range(options.trials)
    )
    gaps, ours, converged = np.array([pair for pair in pairs if pair is not None]).T
    print_row(
        "`tight`",
        f"{ours.mean():.3f}",
        f"{gaps.mean():.3f}",
        f"{(abs(gaps) > 0.1).sum() / options.trials:.1%}",
    )
    print_row("converged fit, read at the same true gap", f"{converged.mean():.3f}", f"{gaps.mean():.3f}", "")
    for name, settings in (
        ("`tight`, `candidate_ratio=auto`", Options(demographic_parity(0.1), candidate_ratio="auto")),
        ("Fairlearn at 0.1", Options(demographic_parity(0.1), variant="fairlearn")),
        (
            "Fairlearn, asked for `tight`'s true gap",
            Options(demographic_parity(gaps.mean()), variant="fairlearn"),
        ),
    ):
        results = study(compas, settings, COMPAS_ROWS, options.trials)
        gap = results.true_g + settings.constraints.tolerance
        print_row(name, f"{results.accuracy.mean():.3f}", f"{gap.mean():.3f}", f"{(gap > 0.1).mean():.1%}")


if __name__ == "__main__":
    main()
