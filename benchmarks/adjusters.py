"""Adjusting a trained booster on Adult, beside OxonFair on the same rows."""

import json
import subprocess
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from harness import arguments, print_header, print_row, with_interval
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import GroupKFold, cross_val_predict
from tables import load

from fair_seldonian import SeldonianClassifier, demographic_parity

TOLERANCE, TRAINED, SIZES = 0.05, 20_000, (3000, 12_000)


def main() -> None:
    parser = arguments(__doc__, 100)
    parser.add_argument("--peer-python", required=True, help="of an environment that has oxonfair")
    options = parser.parse_args()
    X, y, sex = load(options.data_dir, "adult")
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    y, is_male = y.to_numpy(), (sex == "Male").to_numpy().astype(int)
    trained, rest = np.split(np.random.default_rng(0).permutation(len(X)), [TRAINED])
    booster = HistGradientBoostingClassifier(random_state=0)
    bank = clone(booster).fit(X.iloc[trained], y[trained])
    X, y, is_male = X.iloc[rest], y[rest], is_male[rest]
    features, log_odds, own = X, bank.decision_function(X), bank.predict(X)
    X = X.assign(score=bank.predict_proba(X)[:, 1])

    def judged(decisions: np.ndarray, seconds: float) -> dict[str, float]:
        gap = abs(decisions[is_male == 1].mean() - decisions[is_male == 0].mean())
        figures = {"accuracy": (decisions == y).mean(), "changed": (decisions != own).mean()}
        return figures | {"violation": gap > TOLERANCE, "seconds": seconds}

    def ours(drawn: np.ndarray, reads_groups: bool) -> dict[str, float]:
        model = SeldonianClassifier(
            demographic_parity(TOLERANCE), score_column="score", use_sensitive=reads_groups
        )
        started = time.perf_counter()
        model.fit(X.iloc[drawn], y[drawn], is_male[drawn], cluster=False)
        seconds = time.perf_counter() - started
        return judged(model.predict(X, is_male), seconds) if model.solution_found_ else {"violation": False}

    def theirs(drawn: np.ndarray, reads_groups: bool) -> dict[str, float]:
        """It takes a model of the group too: a booster on the same rows, whose scores for those are held out."""
        started = time.perf_counter()
        of_all, of_drawn = np.eye(2)[is_male], np.eye(2)[is_male[drawn]]
        if not reads_groups:
            rows = features.iloc[drawn], is_male[drawn]
            # A row that was drawn twice stays in one fold.
            of_drawn = cross_val_predict(
                booster, *rows, groups=drawn, cv=GroupKFold(3), method="predict_proba"
            )
            of_sex = clone(booster).fit(*rows)
        seconds = time.perf_counter() - started
        if not reads_groups:
            of_all = of_sex.predict_proba(features)
        scores = {"scores": np.c_[log_odds, of_all], "own_scores": np.c_[log_odds[drawn], of_drawn]}
        np.savez(sample := Path(folder) / "sample.npz", y=y, groups=is_male, drawn=drawn, **scores)
        request = {"sample": str(sample), "tolerance": TOLERANCE, "reads_groups": reads_groups}
        print(json.dumps(request), file=peer.stdin, flush=True)
        answer = json.loads(peer.stdout.readline())
        return judged(np.array(answer["decisions"]), seconds + answer["seconds"])

    print_header(
        f"Parity {TOLERANCE}, {options.trials} samples; the booster alone has accuracy {(own == y).mean():.4f}",
        ["Reads the group", "Rows", "Adjuster", "Solutions", "Accuracy", "Violations", "Changed", "Seconds"],
    )
    command = [options.peer_python, "-P", str(Path(__file__).with_name("peer_adjust.py"))]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as peer,
        warnings.catch_warnings(action="ignore"),
    ):
        for reads_groups in (False, True):
            for n in SIZES:
                samples = (
                    np.random.default_rng([n, at]).integers(len(X), size=n) for at in range(options.trials)
                )
                pairs = [(ours(each, reads_groups), theirs(each, reads_groups)) for each in samples]
                for name, rows in zip(("Fair-Seldonian", "OxonFair"), zip(*pairs, strict=True), strict=True):
                    found = pd.DataFrame(rows)
                    print_row(
                        "yes" if reads_groups else "no",
                        f"{n:,}",
                        name,
                        f"{found.accuracy.notna().mean():.0%}",
                        f"{found.accuracy.mean():.4f}",
                        with_interval(found.violation),
                        f"{found.changed.mean():.1%}",
                        f"{found.seconds.median():.2f}",
                    )


if __name__ == "__main__":
    main()
