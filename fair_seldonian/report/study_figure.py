"""The study figure: six panels against n, as wide as a two-column page. Draw inside `plot_style`."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from ..study.summary import BOUNDS, CONFIDENCE
from .drawing import MUTED
from .study_series import Series, series_of, set_size_axis
from .text import count, fitted, fitted_labels

_WIDTH, _PANELS_HEIGHT, _TEXT_LINE = 7.2, 4.4, 0.15  # inches
_LEGEND_CHARACTERS = 112
_MOST_OVERLAID = 3  # past this many configurations, the two bounds get a panel each
_NO_POINTS = np.array([])


def study_figure(
    summary: pd.DataFrame, *, deltas: Sequence[float], majority_accuracy: float | None, title: str
) -> Figure:
    series = series_of(summary)
    labels = fitted_labels([each.label for each in series], width=50, lines=2)
    columns = _legend_columns(labels)
    title, notes = fitted(title, width=80, lines=2), _notes(summary)
    legend_lines = math.ceil(len(labels) / columns) * max(label.count("\n") + 1.2 for label in labels)
    text_lines = legend_lines + title.count("\n") + len(notes) + 2
    figure = Figure(figsize=(_WIDTH, _PANELS_HEIGHT + _TEXT_LINE * text_lines), layout="constrained")
    figure.suptitle(title, fontsize=10, fontweight="bold")
    figure.supxlabel("\n".join(notes), fontsize=7, color=MUTED, linespacing=1.4)

    panels, key = figure.subfigures(2, 1, height_ratios=[_PANELS_HEIGHT, _TEXT_LINE * (legend_lines + 0.5)])
    # Handles and labels are given outright: left to itself, a legend drops labels that start with "_".
    handles = [each.line(_NO_POINTS, _NO_POINTS) for each in series]
    key.legend(handles, labels, loc="center", ncols=columns, columnspacing=1.6, borderaxespad=0)

    top, bottom = panels.subplots(2, 3)
    for axes in (*top, *bottom):
        set_size_axis(axes, np.unique(summary["n"]))
        axes.grid(axis="y")
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    for axes in bottom:
        axes.set_xlabel("Rows, n (log scale)")

    _rate_panel(top[0], series, "solution_rate", "(a) Solution rate", ceiling=1)
    _rate_panel(top[1], series, "useful_rate", "(b) Useful rate", ceiling=1)
    ceiling = min(1, np.nanmax([1.5 * max(deltas), summary["violation_rate_high"].max()]))
    _rate_panel(top[2], series, "violation_rate", "(c) Violation rate", ceiling)
    _reference_lines(top[2], deltas, "δ = " + fitted(", ".join(f"{delta:g}" for delta in deltas), 22))
    _accuracy_panel(bottom[0], series, summary, majority_accuracy)
    _bound_panels(bottom[1], bottom[2], series, summary)
    return figure


def _legend_columns(labels: list[str]) -> int:
    longest = max(len(line) for label in labels for line in label.split("\n"))
    rows = math.ceil(len(labels) / max(1, _LEGEND_CHARACTERS // (longest + 8)))
    return math.ceil(len(labels) / rows)


def _notes(summary: pd.DataFrame) -> list[str]:
    """What a reader of the figure alone must know."""
    fewest, most = summary["trials"].min(), summary["trials"].max()
    trials = count(most) if fewest == most else f"{count(fewest)} to {count(most)}"
    notes = [f"Trials per point: {trials}. Bars are {CONFIDENCE:.0%} intervals, exact for rates."]
    if summary["algorithm"].nunique() > 1:
        notes[0] += " Points at the same n are set side by side."
    if (summary[[f"{name}_infinite" for name in BOUNDS]] > 0).any(axis=None):
        notes.append("▲ Some bounds were infinite at this n. The mean is over the finite ones, if any.")
    if errors := summary["errors"].sum():
        total = summary["trials"].sum()
        notes.append(f"{count(errors)} of {count(total)} trials raised an error and are left out.")
    return notes


def _rate_panel(axes: Axes, series: list[Series], column: str, title: str, ceiling: float) -> None:
    _draw(axes, series, [column], title, "Every trial raised an error")
    axes.set_ylim(-0.04 * ceiling, 1.04 * ceiling)
    axes.yaxis.set_major_formatter(lambda value, _: f"{100 * value:g}%")


def _accuracy_panel(axes: Axes, series: list[Series], summary: pd.DataFrame, majority: float | None) -> None:
    _draw(axes, series, ["accuracy"], "(d) Accuracy when returned", "No model was returned")
    axes.yaxis.set_major_formatter(lambda value, _: f"{100 * value:g}%" if 0 <= value <= 1 else "")
    _fit_vertical(axes, summary, ["accuracy"], majority)
    if majority is not None:
        _reference_lines(axes, [majority], "majority class", below=True)


def _bound_panels(left: Axes, right: Axes, series: list[Series], summary: pd.DataFrame) -> None:
    if sum(each.rows[list(BOUNDS)].notna().any(axis=None) for each in series) > _MOST_OVERLAID:
        _draw(left, series, ["predicted_bound"], "(e) Predicted bound on g", "No finite bound")
        _draw(right, series, ["actual_bound"], "(f) Actual bound on g", "No finite bound")
        _fit_vertical(right, summary, BOUNDS, 0)
    else:
        if _draw(left, series, BOUNDS, "(e) Upper bound on g", "No finite bound"):
            dashed = Line2D([], [], color=MUTED, lw=1.1, ls=(0, (3, 1.5)), marker="o", ms=3.6, mfc="white")
            solid = Line2D([], [], color=MUTED, lw=1.1, marker="o", ms=3.6)
            left.legend(
                [dashed, solid], ["predicted", "actual"], fontsize=7, labelspacing=0.2, handlelength=2.6
            )
        _draw(right, series, ["true_g"], "(f) True g when returned", "No model with a finite g")
        _fit_vertical(right, summary, ["true_g"], 0)
    _fit_vertical(left, summary, BOUNDS, 0)
    for axes in (left, right):
        axes.axhline(0, color=MUTED, linewidth=0.8, linestyle=":", zorder=1)


def _draw(axes: Axes, series: list[Series], columns: Sequence[str], title: str, if_empty: str) -> bool:
    """Returns whether there was anything to draw."""
    axes.set_title(title)
    for each in series:
        for column in columns:
            each.draw(axes, column, dashed=column == "predicted_bound")
        shares = each.rows[[f"{column}_infinite" for column in columns if column in BOUNDS]]
        infinite = each.x[(shares > 0).any(axis=1).to_numpy()]
        if len(infinite):
            on_top = np.full(len(infinite), 0.975)
            axes.plot(infinite, on_top, "^", color=each.colour, ms=3.6, transform=axes.get_xaxis_transform())
    has_points = any(each.rows[list(columns)].notna().any(axis=None) for each in series)
    if not has_points:
        axes.text(0.5, 0.8, if_empty, transform=axes.transAxes, ha="center", color=MUTED, style="italic")
    return has_points


def _fit_vertical(axes: Axes, summary: pd.DataFrame, columns: Sequence[str], reference: float | None) -> None:
    """Show every mean and the reference line. The vast interval of a mean of two may run off the panel."""
    means = pd.Series(
        [*summary[list(columns)].to_numpy(dtype=float).ravel(), reference], dtype=float
    ).dropna()
    if means.empty:
        axes.set_ylim(0, 1)
        return
    ends = summary[[column + end for column in columns for end in ("_low", "_high")]].to_numpy(dtype=float)
    span = max(means.max() - means.min(), 0.01)
    low = max(np.nanmin(ends, initial=means.min()), means.min() - span / 2)
    high = min(np.nanmax(ends, initial=means.max()), means.max() + span / 2)
    axes.set_ylim(low - 0.12 * span, high + 0.12 * span)


def _reference_lines(axes: Axes, levels: Sequence[float], label: str, *, below: bool = False) -> None:
    for level in levels:
        axes.axhline(level, color=MUTED, linewidth=0.8, linestyle=":", zorder=1)
    axes.annotate(
        label,
        (1, max(levels)),
        xycoords=axes.get_yaxis_transform(),
        xytext=(-1, -2 if below else 2),
        textcoords="offset points",
        ha="right",
        va="top" if below else "bottom",
        fontsize=7,
        color=MUTED,
    )
