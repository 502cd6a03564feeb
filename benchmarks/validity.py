"""The exact test's size, and end-to-end violation rates on tempting populations."""

from exact_size import PIECES, passing_counts, size
from harness import arguments, print_header, print_row, study, with_interval
from tempting import TEMPTATIONS, tempting

from fair_seldonian.settings import Settings

COUNTS = [(10, 10), (30, 25), (60, 60), (5, 200), (200, 12)]


def main() -> None:
    trials = arguments(__doc__, 2000).parse_args().trials
    print_header("Largest size at δ = 0.05", ["Pieces", *(f"n = {n1}, {n0}" for n1, n0 in COUNTS)])
    for name, pieces in PIECES.items():
        sizes = [max(size(passing_counts(*p, *counts, 0.05), *p) for p in pieces) for counts in COUNTS]
        print_row(name, *(f"{each:.4f}" for each in sizes))
    columns = ["Population", "n", "Solutions", "Violations (95% interval)", "Unconstrained violates"]
    print_header(f"`tight` at δ = 0.05, {trials:,} trials each", columns)
    for name in TEMPTATIONS:
        population, constraint, n = tempting(name)
        ours = study(population, Settings(constraint), n, trials)
        unconstrained = study(population, Settings(constraint, variant="unconstrained"), n, trials)
        solutions, tempted = ours.solution_found.mean(), unconstrained.violation.mean()
        print_row(name, f"{n:,}", f"{solutions:.0%}", with_interval(ours.violation), f"{tempted:.0%}")


if __name__ == "__main__":
    main()
