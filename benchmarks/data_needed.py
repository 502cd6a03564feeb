"""The rows that each variant needs for a useful rate of 80%, and how well `plan` foretells them."""

import math
from pathlib import Path

import numpy as np
import pandas as pd
from harness import arguments, print_header, print_row, study, with_interval
from matplotlib.figure import Figure
from tables import TASKS, Task, population

from fair_seldonian.flows.config.schema import StudyConfig
from fair_seldonian.options import Options
from fair_seldonian.plan import plan_from_pilot, plan_from_shares
from fair_seldonian.study.population import ClassificationPopulation
from fair_seldonian.study.rows_needed import RowsNeeded, UsefulCounts, search_sizes
from fair_seldonian.variants import VARIANTS

PILOT_ROWS = 2000


def rows_needed(table: ClassificationPopulation, settings: Options, trials: int) -> RowsNeeded:
    """As `study.sizes=auto` finds them."""

    def scouted(n: int, scouts: range) -> float:
        return study(table, settings, n, len(scouts), scouts.start).useful.mean()

    sizes = search_sizes(scouted, trials, StudyConfig().max_size)
    return UsefulCounts.of(pd.concat(study(table, settings, n, trials) for n in sizes)).rows_needed()


def planned_rows(table: ClassificationPopulation, task: Task) -> tuple[int | None, list[int]]:
    """From the groups' shares and base rates, and from each of five pilots."""
    sample, settings = table.sample, Options(task.constraint)
    members = {values[0]: sample.stratum == at for at, values in enumerate(sample.strata.values)}
    shares = {group: rows.mean() for group, rows in members.items()}
    base_rates = {group: sample.labels[rows].mean() for group, rows in members.items()}
    from_shares = plan_from_shares(shares, settings, base_rate=base_rates, accuracy=table.reference_accuracy)
    pilots = [np.random.default_rng(seed).choice(len(sample), PILOT_ROWS, replace=False) for seed in range(5)]
    return from_shares.rows, [plan_from_pilot(sample.take(rows), settings).rows or 0 for rows in pilots]


def draw(needed: dict[str, list[int]], path: Path) -> None:
    figure = Figure(figsize=(8, 3.1), layout="constrained")
    axes, places = figure.subplots(), np.arange(len(TASKS))
    axes.hlines(places, needed["tight"], needed["base"], color="0.85", zorder=0)
    for name, colour, marker in (("tight", "#0072B2", "o"), ("opt", "#E69F00", "s"), ("base", "0.35", "D")):
        axes.scatter(needed[name], places, color=colour, marker=marker, label=name)
    for place, few, many in zip(places, needed["tight"], needed["base"], strict=True):
        for rows, offset, side in ((few, -7, "right"), (many, 7, "left")):
            axes.annotate(
                rounded(rows), (rows, place), (offset, 0), textcoords="offset points", ha=side, va="center"
            )
    axes.set(
        xscale="log", xlim=(400, 250_000), xlabel="Rows needed for a useful, certified model in 80% of trials"
    )
    axes.set_yticks(places, [task.name for task in TASKS])
    axes.set_ylim(len(TASKS) - 0.5, -0.5)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper right", ncols=3, frameon=False)
    figure.savefig(path, dpi=130)


def rounded(rows: float) -> str:
    return f"{float(f'{rows:.2g}'):,.0f}"


def main() -> None:
    parser = arguments(__doc__, 200)
    parser.add_argument("--search-trials", type=int, default=100)
    parser.add_argument("--plot", type=Path, default=Path("docs/rows-needed.png"))
    options = parser.parse_args()
    tables = [population(options.data_dir, task.table) for task in TASKS]
    print_header(
        "`tight` with default settings", ["Task", "n", "Useful (95% interval)", "Violations", "Accuracy"]
    )
    for task, table in zip(TASKS, tables, strict=True):
        results = study(table, Options(task.constraint), task.rows, options.trials)
        figures = (f"{results.violation.mean():.1%}", f"{results.accuracy.mean():.3f}")
        print_row(task.name, f"{task.rows:,}", with_interval(results.useful), *figures)

    configurations: dict[str, dict[str, object]] = {name: {"variant": name} for name in VARIANTS}
    configurations |= {f"tight, ratio {ratio}": {"candidate_ratio": ratio} for ratio in (0.1, 0.2, "auto")}
    print_header(
        "Rows for a useful rate of 80%", ["Variant", *(task.name for task in TASKS), "`base` ÷ this"]
    )
    needed: dict[str, list[int]] = {}
    for name, choices in configurations.items():
        found = [
            rows_needed(table, Options(task.constraint, **choices), options.search_trials)
            for task, table in zip(TASKS, tables, strict=True)
        ]
        needed[name] = [round(each.estimate) for each in found]
        saving = math.exp(np.log(np.divide(needed["base"], needed[name])).mean())
        cells = (f"{rounded(each.estimate)} ({each.low:,.0f} to {each.high:,.0f})" for each in found)
        print_row(f"`{name}`", *cells, f"{saving:.1f}")
    draw(needed, options.plot)

    print_header("`plan`", ["Task", "Measured", "From shares", f"From five pilots of {PILOT_ROWS:,} rows"])
    for task, table, measured in zip(TASKS, tables, needed["tight"], strict=True):
        from_shares, from_pilots = planned_rows(table, task)
        print_row(
            task.name, rounded(measured), f"{from_shares:,}", f"{min(from_pilots):,} to {max(from_pilots):,}"
        )


if __name__ == "__main__":
    main()
