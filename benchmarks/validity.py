"""The exact test's size, and end-to-end violation rates on tempting populations."""

from dataclasses import replace

import pandas as pd
from exact_size import PIECES, passing_counts, size
from harness import arguments, print_header, print_row, study, with_interval
from joblib import Parallel, delayed
from tempting import ROUTES, TEMPTATIONS, tempting, unfair_audit, worst_choice

COUNTS = [(10, 10), (30, 25), (60, 60), (5, 200), (200, 12)]


def main() -> None:
    trials = arguments(__doc__, 2000).parse_args().trials
    print_header("Largest size at δ = 0.05", ["Pieces", *(f"n = {n1}, {n0}" for n1, n0 in COUNTS)])
    for name, pieces in PIECES.items():
        sizes = [max(size(passing_counts(*p, *counts, 0.05), *p) for p in pieces) for counts in COUNTS]
        print_row(name, *(f"{each:.4f}" for each in sizes))
    columns = ["Population", "n", "Solutions", "Violations (95% interval)", "Unconstrained violates"]
    print_header(f"`tight` at δ = 0.05, {trials:,} trials each", columns)
    for name in TEMPTATIONS | ROUTES:
        population, settings, n = tempting(name)
        ours = study(population, settings, n, trials)
        unconstrained = study(population, replace(settings, variant="unconstrained"), n, trials)
        solutions, tempted = ours.solution_found.mean(), unconstrained.violation.mean()
        print_row(name, f"{n:,}", f"{solutions:.0%}", with_interval(ours.violation), f"{tempted:.0%}")
    problem, workers = tempting("a trained model"), Parallel(-1, batch_size=100)
    found, unfair = pd.DataFrame(
        workers(delayed(worst_choice)(*problem, each) for each in range(trials))
    ).T.to_numpy()
    print_row(
        "the worst certified alternative",
        f"{problem[2]:,}",
        f"{found.mean():.0%}",
        with_interval(pd.Series(unfair)),
        "",
    )
    print_header("Audits of unfair decisions, twelve rows a person", ["Counted by", "Passed (95% interval)"])
    for name in ("row", "person"):
        passed = workers(delayed(unfair_audit)(each, by_person=name == "person") for each in range(trials))
        print_row(name, with_interval(pd.Series(passed)))


if __name__ == "__main__":
    main()
