"""The study figure: six panels for one problem, or a row of four for each of several. Draw inside `plot_style`."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..study.summary import BOUNDS, CONFIDENCE, FAVOURED
from . import study_panels as panels
from .drawing import MUTED
from .study_axis import Axis
from .study_chart import SIZE, Chart
from .study_marks import Row, stroke
from .study_sheet import Sheet
from .text import count, fitted, fitted_labels
from .verdict import ONLY_A_DIAGNOSTIC

_TALL, _SHORT = 1.55, 1.0  # inches, of a panel among six and of one in a row
_MOST_OVERLAID = 3  # past this many lines, the two bounds get a panel each
_INFINITE = [f"{name}_infinite" for name in FAVOURED]
_NO_POINTS = np.array([])


def study_figure(chart: Chart, spelled: Callable[[str], str] = str) -> Figure:
    """`spelled` prepares users' text for the fonts."""
    axis = Axis(spelled(chart.x), np.unique(chart.points["x"].dropna()))
    sheet, notes = Sheet(), _notes(chart, axis)
    sheet.write(fitted(spelled(chart.title), width=72, lines=2), 10, weight="bold")
    if len(chart.rows) == 1:
        notes += _draw_six(sheet, chart, axis)
    else:
        notes += _draw_rows(sheet, chart, axis, fitted_labels(list(map(spelled, chart.rows)), width=84))
    is_across = chart.points["x"].isna().groupby(chart.points["line"]).all()
    sheet.add_legend(
        [
            stroke(chart.lines[at], _NO_POINTS, _NO_POINTS, 0 if across else 3.6)
            for at, across in is_across.items()
        ],
        fitted_labels([spelled(chart.lines[at].label) for at in is_across.index], width=48, lines=2),
    )
    sheet.write("\n".join(notes), 7, color=MUTED, linespacing=1.4)
    return sheet.finished()


def _draw_six(sheet: Sheet, chart: Chart, axis: Axis) -> list[str]:
    """Returns the notes on its bounds."""
    points, notes = _with_bounds(chart.points)
    row = Row.of(points, chart.lines, axis)
    is_few = points.dropna(subset=list(FAVOURED), how="all")["line"].nunique() <= _MOST_OVERLAID
    if _has_frontier(row):
        last = panels.both_bounds if is_few else panels.actual_bound, panels.frontier
    else:
        last = (
            (panels.both_bounds, panels.true_g) if is_few else (panels.predicted_bound, panels.actual_bound)
        )
    chosen = (panels.solution_rate, panels.useful_rate, panels.violation_rate, panels.accuracy, *last)
    places = [
        axes for is_last in (False, True) for axes in sheet.add_panels(3, _TALL, has_axis_labels=is_last)
    ]
    for letter, axes, panel in zip("abcdef", places, chosen, strict=True):
        caption = _draw_panel(axes, panel, row, f"({letter}) ")
        # Beside the title, where no data can run into it.
        key = f"···· {caption.dotted}" if caption.dotted else caption.key
        axes.set_title(key, loc="right", y=1, fontsize=7, color=MUTED)
    return notes


def _draw_rows(sheet: Sheet, chart: Chart, axis: Axis, titles: list[str]) -> list[str]:
    """Returns the note on its dotted lines."""
    dotted = []
    rows = {number: Row.of(own, chart.lines, axis) for number, own in chart.points.groupby("row")}
    for number, row in rows.items():
        sheet.head_row(titles[number])
        last = panels.frontier if _has_frontier(row) else panels.accuracy
        places = sheet.add_panels(4, _SHORT, has_axis_labels=number == max(rows) or _has_frontier(row))
        chosen = (panels.solution_rate, panels.useful_rate, panels.violation_rate, last)
        dotted += [_draw_panel(axes, panel, row).dotted for axes, panel in zip(places, chosen, strict=True)]
    return [f"Dotted lines: {', '.join(dict.fromkeys(filter(None, dotted)))}."]


def _draw_panel(axes: Axes, panel: panels.Panel, row: Row, letter: str = "") -> panels.Caption:
    axes.grid(axis="y")
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    caption = panel(axes, row)
    axes.set_title(letter + caption.title, y=1)  # with `y`, Matplotlib need not measure the panel to place it
    return caption


def _has_frontier(row: Row) -> bool:
    return row.points["tolerance"].nunique() > 1


def _with_bounds(points: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Studies of format 1 did not record `tight`'s favoured model, so the returned one stands in."""
    points, notes = points.copy(), []
    favoured, returned = (
        points[list(names)].notna().any(axis=1)
        | (points[[f"{name}_infinite" for name in names]] > 0).any(axis=1)
        for names in (FAVOURED, BOUNDS)
    )
    if favoured.any():
        notes.append(
            "Bounds are those of the model that the candidate rows favoured, not of the one returned."
        )
    if (is_older := returned & ~favoured).any():
        for column in (name + end for name in BOUNDS for end in ("", "_low", "_high", "_infinite")):
            points[f"favoured_{column}"] = points[f"favoured_{column}"].mask(is_older, points[column])
        notes.append(
            "An older study of tight has only the returned model's bounds, and a pass puts the actual one near 0."
        )
    if points["is_tight"].any():
        notes.append(ONLY_A_DIAGNOSTIC)
    if (points[_INFINITE] > 0).any(axis=None):
        notes.append("▲ Some bounds were infinite here. The mean is over the finite ones, if any.")
    return points, notes


def _notes(chart: Chart, axis: Axis) -> list[str]:
    """What a reader of the figure alone must know."""
    points = chart.points
    fewest, most = points["trials"].min(), points["trials"].max()
    trials = count(most) if fewest == most else f"{count(fewest)} to {count(most)}"
    has_bands = axis.is_crowded or points["x"].isna().any()
    notes = [
        f"Trials per point: {trials}. Bars{' and bands' * bool(has_bands)} are {CONFIDENCE:.0%} intervals, exact for rates."
    ]
    if len(chart.lines) > 1 and not axis.is_crowded:
        notes[0] += " Points at the same x are set side by side."
    if chart.x == SIZE and points["rows_needed"].notna().any():
        notes.append("A dashed line drops from the useful rate's goal to the rows needed.")
    if points["x"].isna().any():
        notes.append("A line without markers has no value on the x axis, and is drawn across.")
    if errors := points["errors"].sum():
        notes.append(
            f"{count(errors)} of {count(points['trials'].sum())} trials raised an error and are left out."
        )
    return [*notes, *chart.remarks]
