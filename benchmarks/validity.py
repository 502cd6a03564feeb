"""The exact and the hedged test's sizes, and end-to-end violation rates on borderline populations."""

from collections.abc import Iterable
from dataclasses import replace

import pandas as pd
from as_saved import ORDERS, from_repeated_people, unfair_from_sorted
from borderline import (
    CLASSIFICATIONS,
    LOGS,
    REGRESSIONS,
    ROUTES,
    borderline,
    passes_audit,
    unfair_audit,
    worst_choice,
)
from exact_size import HYPOTHESES, passing_counts, size
from harness import arguments, print_header, print_row, study, with_interval
from hedged_size import NULLS, enumerated_size, passes
from joblib import Parallel, delayed

LENGTHS = (4, 8, 12, 16, 20)
COUNTS = [(10, 10), (30, 25), (60, 60), (5, 200), (200, 12)]


def main() -> None:
    parser = arguments(__doc__, 2000)
    parser.add_argument(
        "--only", nargs="+", metavar="POPULATION", help="these rows of the table, and nothing else"
    )
    parser.add_argument(
        "--as-saved", action="store_true", help="sorted files and repeated people, and nothing else"
    )
    options = parser.parse_args()
    if options.as_saved:
        as_saved(options.trials)
        return
    if options.only:
        populations(options.only, options.trials)
        return
    sizes(options.trials)
    populations(CLASSIFICATIONS | ROUTES | REGRESSIONS, options.trials)
    choices_and_people(options.trials)
    logs(options.trials)
    as_saved(options.trials)


def sizes(trials: int) -> None:
    print_header("Largest size at δ = 0.05", ["Hypotheses", *(f"n = {n1}, {n0}" for n1, n0 in COUNTS)])
    for name, hypotheses in HYPOTHESES.items():
        found = [max(size(passing_counts(*p, *counts, 0.05), *p) for p in hypotheses) for counts in COUNTS]
        print_row(name, *(f"{each:.4f}" for each in found))
    levels, spreads = (0.2, 0.35, 0.5, 0.7, 0.9), (None, 0.001, 0.4, 5)
    print_header("The hedged bet's largest size at δ = 0.05", [f"n = {n}" for n in LENGTHS])
    print_row(
        *(
            f"{max(enumerated_size(n, level, 0.05, each) for level in levels for each in spreads):.4f}"
            for n in LENGTHS
        )
    )
    print_header(
        f"False passes in {trials:,} audits", ["Values", "Rows", "`hedged` (95% interval)", "`t_test`"]
    )
    workers = Parallel(-1, batch_size=100)
    for name, null in NULLS.items():
        ours, theirs = (
            pd.Series(workers(delayed(passes)(name, trial, each) for trial in range(trials)))
            for each in ("hedged", "t_test")
        )
        print_row(name, f"{null.rows + null.other_rows:,}", with_interval(ours), f"{theirs.mean():.1%}")


def populations(names: Iterable[str], trials: int) -> None:
    columns = ["Population", "n", "Solutions", "Violations (95% interval)", "Unconstrained violates"]
    print_header(f"`tight` at δ = 0.05, {trials:,} trials each", columns)
    for name in names:
        population, options, n = borderline(name)
        ours = study(population, options, n, trials)
        unconstrained = study(population, replace(options, variant="unconstrained"), n, trials)
        solutions, unfair = ours.solution_found.mean(), unconstrained.violation.mean()
        print_row(name, f"{n:,}", f"{solutions:.0%}", with_interval(ours.violation), f"{unfair:.0%}")


def choices_and_people(trials: int) -> None:
    problem, workers = borderline("a trained model"), Parallel(-1, batch_size=100)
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


def logs(trials: int) -> None:
    print_header("Audits of logs that are just over the line", ["Log", "Passed (95% interval)"])
    for name in LOGS:
        passed = Parallel(-1, batch_size=100)(delayed(passes_audit)(name, each) for each in range(trials))
        print_row(name, with_interval(pd.Series(passed)))


def as_saved(trials: int) -> None:
    workers = Parallel(-1, batch_size=50)
    print_header(
        f"Sorted files, {trials:,} trials each at one seed", ["Sorted by", "Violations (95% interval)"]
    )
    for order in ORDERS:
        unfair = workers(delayed(unfair_from_sorted)(order, each) for each in range(trials))
        print_row(order, with_interval(pd.Series(unfair)))
    print_header("Training on six rows a person", ["`cluster`", "Refused", "Violations (95% interval)"])
    for name, cluster in (("not given", None), ("the ids", True), ("`False`, which is untrue", False)):
        found = pd.Series(
            workers(delayed(from_repeated_people)(each, cluster=cluster) for each in range(trials))
        )
        print_row(name, f"{(found == 'refused').mean():.0%}", with_interval(found == "unfair"))


if __name__ == "__main__":
    main()
