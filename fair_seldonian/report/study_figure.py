"""The study figure: six panels for one problem, or a row of four for each of several."""

import re
import textwrap
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator

from ..study.configuration import ACCURACY, CHANGED, COST, MSE, Quality
from ..study.results import StudyResults
from ..study.rows_needed import GOAL
from ..study.summary import BOUNDS, CONFIDENCE, ENDS, FAVOURED
from .study_chart import MARKER_SIZE, SIZE, TOLERANCES, Axis, Chart, Row, chart_of, short, stroke
from .style import DPI, MUTED, WIDTH, add_legend, fonts_for, grow_to_hold, laid_out, plot_style, rendered
from .text import count, fitted, fitted_labels
from .verdict import ONLY_A_DIAGNOSTIC

_PREDICTED, _ACTUAL = FAVOURED
_HELD_AGAINST = {ACCURACY: "majority", COST: "reference", CHANGED: "reference", MSE: "constant"}
_MOST_OVERLAID = 3  # past this many curves, the two bounds get a panel each
_LINEAR_UP_TO = 3
_INWARD = (((3, -3), "left", "top"), ((-3, 3), "right", "bottom"))  # from the left end, and from the right
_DOTTED: dict[str, Any] = {"color": MUTED, "linewidth": 0.8, "linestyle": ":", "zorder": 1}


class Caption(NamedTuple):
    title: str
    dotted: str = ""  # what its dotted line is
    key: str = ""  # to its markers


DrawPanel = Callable[[Axes, Row], Caption]  # draws one row's curves


def rendered_study(results: StudyResults, x: str | None) -> tuple[bytes, bytes, str]:
    """The PNG, the PDF, and the characters that no installed font has."""
    chart = chart_of(results.series, x)
    fonts = fonts_for([chart.title, chart.x, *chart.rows, *(curve.label for curve in chart.curves)])
    with plot_style(fonts):
        figure = study_figure(chart, fonts.spelled)
        return rendered(figure, "png"), rendered(figure, "pdf"), fonts.lacking


def study_figure(chart: Chart, spelled: Callable[[str], str] = str) -> Figure:
    """Draw inside `plot_style`. `spelled` prepares users' text for the fonts."""
    layout = ConstrainedLayoutEngine(w_pad=0.06, h_pad=0.05, hspace=0)
    figure = Figure(layout=layout, dpi=DPI)  # text is measured as the PNG will set it
    # The panels have a subfigure, since a legend and notes under the same figure would be given the same room.
    body = figure.add_subfigure(figure.add_gridspec()[0])
    values = np.unique(chart.points["x"].dropna())
    if len(chart.rows) == 1:
        figure.set_size_inches(WIDTH, 4.5)
        axis = Axis(spelled(chart.x), values, room=27)
        panel_notes = _draw_six(body, chart, axis)
    else:
        figure.set_size_inches(WIDTH, 1.8 * len(chart.rows) + 0.4)
        axis = Axis(spelled(chart.x), values, room=18)
        panel_notes = _draw_rows(body, chart, axis, fitted_labels(list(map(spelled, chart.rows)), width=84))

    title = figure.suptitle(fitted(spelled(chart.title), width=72, lines=2), size=10, weight="bold")
    _shrink_to_fit(title, figure)
    grow_to_hold(figure, title)
    _add_curves_legend(body, chart, spelled)
    notes = "\n".join(_notes(chart, axis) + panel_notes)
    grow_to_hold(figure, figure.supxlabel(notes, size=7, color=MUTED, linespacing=1.4, wrap=True))
    return laid_out(figure)


def _draw_six(body: SubFigure, chart: Chart, axis: Axis) -> list[str]:
    """Returns the notes on its bounds."""
    points, notes = _with_bounds(chart.points)
    row = Row.of(points, chart.curves, axis)
    is_few = points.dropna(subset=list(FAVOURED), how="all")["curve"].nunique() <= _MOST_OVERLAID
    panels: list[DrawPanel] = [_solution_rate, _useful_rate, _violation_rate, _quality]
    if row.has_frontier and is_few:
        panels += [_both_bounds, _frontier]
    elif row.has_frontier:
        panels += [_actual_bound, _frontier]
    elif is_few:
        panels += [_both_bounds, _true_g]
    else:
        panels += [_predicted_bound, _actual_bound]
    places = body.subplots(2, 3)
    for letter, axes, panel in zip("abcdef", places.flat, panels, strict=True):
        caption = _draw_panel(axes, panel, row, f"({letter}) ")
        key = caption.key
        if caption.dotted:
            key = f"···· {caption.dotted}"
        # Beside the title, where no data can run into it.
        axes.set_title(key, loc="right", fontsize=7, color=MUTED)
    for axes in places[0]:
        axes.xaxis.label.set_visible(False)
    return notes


def _draw_rows(body: SubFigure, chart: Chart, axis: Axis, headings: list[str]) -> list[str]:
    """Returns the note on its dotted lines."""
    rows = {number: Row.of(own, chart.curves, axis) for number, own in chart.points.groupby("row")}
    # One grid keeps the columns in line. A heading is the title of empty axes with next to no height.
    grid = body.add_gridspec(2 * len(rows), 4, height_ratios=[0.001, 1] * len(rows))
    dotted = []
    for at, (number, row) in enumerate(rows.items()):
        banner = body.add_subplot(grid[2 * at, :])
        banner.set_axis_off()
        _shrink_to_fit(banner.set_title(headings[number], pad=-2, weight="bold"), body.figure)
        last = _frontier if row.has_frontier else _quality
        for column, panel in enumerate((_solution_rate, _useful_rate, _violation_rate, last)):
            axes = body.add_subplot(grid[2 * at + 1, column])
            dotted.append(_draw_panel(axes, panel, row).dotted)
            axes.xaxis.label.set_visible(number == max(rows) or row.has_frontier)
    return [f"Dotted lines: {', '.join(dict.fromkeys(filter(None, dotted)))}."]


def _draw_panel(axes: Axes, panel: DrawPanel, row: Row, letter: str = "") -> Caption:
    axes.grid(axis="y")
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    caption = panel(axes, row)
    axes.set_title(letter + caption.title, wrap=True)
    axes.set_xlabel(_wrapped(axes.get_xlabel(), row.axis.room + 3))  # the layout leaves its width out
    return caption


def _wrapped(label: str, width: int) -> str:
    """A long key is broken after a dot or an underscore."""
    if len(label) <= width:
        return label
    spaced = re.sub(r"(?<=[._])(?=\D)", " ", label)
    return re.sub(r"(?<=[._]) ", "", fitted(spaced, width, lines=4))


def _shrink_to_fit(text: Text, figure: Figure) -> None:
    """Matplotlib wraps only at spaces, which a name need not have."""
    room = 0.9 * figure.bbox.width
    width = text.get_window_extent().width
    if width > room:
        text.set_fontsize(float(text.get_fontsize()) * room / width)


def _add_curves_legend(body: SubFigure, chart: Chart, spelled: Callable[[str], str]) -> None:
    handles = []
    labels = []
    for number, x in chart.points.groupby("curve")["x"]:
        handle = stroke(chart.curves[number], np.array([]), np.array([]), MARKER_SIZE)
        if x.isna().all():  # it runs across
            handle.set_markersize(0)
        handles.append(handle)
        labels.append(spelled(chart.curves[number].label))
    add_legend(body, handles, fitted_labels(labels, width=48, lines=2))


def _with_bounds(points: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Where the favoured model's bounds are not recorded, the returned one's stand in."""
    points = points.copy()
    notes = []
    has_favoured = _has_bounds(points, FAVOURED)
    if has_favoured.any():
        notes.append(
            "Bounds are those of the model that the candidate rows favoured, not of the one returned."
        )
    stands_in = _has_bounds(points, BOUNDS) & ~has_favoured
    if stands_in.any():
        for column in (name + end for name in BOUNDS for end in (*ENDS, "_infinite")):
            points[f"favoured_{column}"] = points[f"favoured_{column}"].mask(stands_in, points[column])
        notes.append(
            "One study of tight or more has only the returned model's bounds, and a pass puts the actual one near 0."
        )
    if points["is_tight"].any():
        notes.append(ONLY_A_DIAGNOSTIC)
    if _has_infinite(points, FAVOURED).any():
        notes.append("▲ Some bounds were infinite here. The mean is over the finite ones, if any.")
    return points, notes


def _has_bounds(points: pd.DataFrame, bounds: Sequence[str]) -> np.ndarray:
    return points[list(bounds)].notna().any(axis=1).to_numpy() | _has_infinite(points, bounds)


def _has_infinite(points: pd.DataFrame, bounds: Sequence[str]) -> np.ndarray:
    return (points[[f"{name}_infinite" for name in bounds]].to_numpy() > 0).any(axis=1)


def _notes(chart: Chart, axis: Axis) -> list[str]:
    """What a reader of the figure alone must know."""
    points = chart.points
    fewest, most = points["trials"].min(), points["trials"].max()
    trials = count(fewest)
    if most > fewest:
        trials += f" to {count(most)}"
    marks = "Bars"
    if axis.is_crowded or points["x"].isna().any():
        marks = "Bars and bands"
    notes = [f"Trials per point: {trials}. {marks} are {CONFIDENCE:.0%} intervals, exact for rates."]
    if len(chart.curves) > 1 and not axis.is_crowded:
        notes[0] += " Points at the same x are set side by side."
    if chart.x == SIZE and points["rows_needed"].notna().any():
        notes.append("A dashed line drops from the useful rate's goal to the rows needed.")
    if points["x"].isna().any():
        notes.append("A line without markers has no value on the x axis, and is drawn across.")
    errors = points["errors"].sum()
    if errors:
        notes.append(
            f"{count(errors)} of {count(points['trials'].sum())} trials raised an error and are left out."
        )
    return [*notes, *chart.remarks]


def _solution_rate(axes: Axes, row: Row) -> Caption:
    _rate(axes, row, "solution_rate", ceiling=1)
    return Caption("Solution rate")


def _useful_rate(axes: Axes, row: Row) -> Caption:
    _rate(axes, row, "useful_rate", ceiling=1)
    axes.axhline(GOAL, **_DOTTED)
    for each in row.marks:
        rows = each.points["rows_needed"].iloc[0]
        if row.axis.key == SIZE and not np.isnan(rows):
            axes.plot([rows, rows], [-0.04, GOAL], color=each.curve.colour, lw=0.7, ls=(0, (2, 2)), zorder=1)
    return Caption("Useful rate", f"{GOAL:.0%} goal")


def _violation_rate(axes: Axes, row: Row) -> Caption:
    deltas = row.points["delta"].dropna().unique()
    largest = max(deltas, default=0.05)
    ceiling = min(1, np.nanmax([1.5 * largest, row.points["violation_rate_high"].max()]))
    # A baseline that always violates would press the δ line, and all below it, into the axis.
    if ceiling > max(0.4, 8 * largest):
        axes.set_yscale("function", functions=(_signed_power(0.5), _signed_power(2)))
        _rate(axes, row, "violation_rate", ceiling=1)
        axes.set_yticks([0, 0.05, 0.25, 0.5, 1])
        axes.set_ylim(-(0.04**2), 1.04**2)
        axes.set_ylabel("square-root scale", fontsize=7, color=MUTED, labelpad=-2)
    else:
        _rate(axes, row, "violation_rate", ceiling)
    _reference(axes, row, "delta")
    if len(deltas) == 1:
        return Caption("Violation rate", f"δ = {largest:g}")
    return Caption("Violation rate", "each δ")


def _quality(axes: Axes, row: Row) -> Caption:
    level = _HELD_AGAINST[row.quality]
    with_level = row.points.dropna(subset=level)
    _draw(axes, row, [row.quality.column], "No model was returned")
    _fit_quality(axes, row.points, row.quality, with_level[level])
    _reference(axes, row, level)
    # Narrow, to leave room for the dotted line's name.
    return Caption(textwrap.fill(row.quality.title, 12), " or ".join(with_level[f"{level}_name"].unique()))


def _both_bounds(axes: Axes, row: Row) -> Caption:
    _signed(axes, row, FAVOURED, FAVOURED, "No finite bound")
    return Caption("Bounds", key="○ predicted  ● actual")


def _predicted_bound(axes: Axes, row: Row) -> Caption:
    _signed(axes, row, [_PREDICTED], FAVOURED, "No finite bound")
    return Caption("Predicted bound on g")


def _actual_bound(axes: Axes, row: Row) -> Caption:
    _signed(axes, row, [_ACTUAL], FAVOURED, "No finite bound")
    return Caption("Actual bound on g")


def _true_g(axes: Axes, row: Row) -> Caption:
    _signed(axes, row, ["true_g"], ["true_g"], "No model with a finite g")
    return Caption("True g of returned models")


def _frontier(axes: Axes, row: Row) -> Caption:
    """Quality against the true gap, joined along the tolerance. If x is another key, at one of its values."""
    quality = row.quality.column
    points = row.points.dropna(subset=["true_gap", quality]).sort_values("tolerance")
    label = "True gap"
    if row.points["is_ratio"].any():
        label = "True ratio"
    if row.axis.key not in TOLERANCES and points["x"].notna().any():
        place = points["x"].value_counts().sort_index(ascending=False).idxmax()  # the last of the fullest
        points = points[points["x"].fillna(place) == place]
        label += f" at {row.axis.key.rpartition('.')[2]} = {short(place)}"
        for _, joined in points.groupby(["frontier", "n"]):
            axes.plot(joined["true_gap"], joined[quality], color=MUTED, linewidth=0.6, zorder=1)
    for each in row.marks:
        own = points[points.index.isin(each.points.index)]
        colour = each.curve.colour
        x, y = (own[name].to_numpy(dtype=float) for name in ("true_gap", quality))
        axes.vlines(x, own[f"{quality}_low"], own[f"{quality}_high"], colour, lw=0.7, alpha=0.6)
        axes.hlines(y, own["true_gap_low"], own["true_gap_high"], colour, lw=0.7, alpha=0.6)
        axes.add_line(stroke(each.curve, x, y, max(each.size, 2.8)))
    # Against another key, the legend has the tolerances.
    if row.axis.key in TOLERANCES and points["tolerance"].notna().any():
        _label_ends(axes, points.dropna(subset="tolerance"), quality)
    if points.empty:
        _say(axes, "No model was returned")
    else:
        axes.set_xlim(*_limits(points, ["true_gap"], _means(points, ["true_gap"], [])))
    axes.set_xlabel(label)
    axes.locator_params(axis="x", nbins=3)
    _fit_quality(axes, points, row.quality, [])
    return Caption(f"{row.quality.title} frontier")


def _label_ends(axes: Axes, points: pd.DataFrame, quality: str) -> None:
    """The longest curve's, with their tolerances. Labels on every point and curve would run together."""
    longest = max((own for _, own in points.groupby("curve")), key=lambda own: np.ptp(own["true_gap"]))
    ends = longest.loc[list(dict.fromkeys([longest["true_gap"].idxmin(), longest["true_gap"].idxmax()]))]
    for end, (offset, side, level) in zip(ends.itertuples(), _INWARD, strict=False):
        text = f"ε = {short(end.tolerance)}"
        if end.is_ratio:
            text = f"ratio {short(end.tolerance)}"
        style: dict[str, Any] = {"ha": side, "va": level, "size": 6, "color": MUTED}
        axes.annotate(
            text, (end.true_gap, getattr(end, quality)), offset, textcoords="offset points", **style
        )


def _rate(axes: Axes, row: Row, column: str, ceiling: float) -> None:
    _draw(axes, row, [column], "Every trial raised an error")
    axes.set_ylim(-0.04 * ceiling, 1.04 * ceiling)
    axes.yaxis.set_major_formatter(lambda value, _: f"{100 * value:g}%")


def _signed_power(exponent: float) -> Callable[[np.ndarray], np.ndarray]:
    return lambda values: np.sign(values) * np.abs(values) ** exponent


def _signed(axes: Axes, row: Row, drawn: Sequence[str], in_view: Sequence[str], if_empty: str) -> None:
    _draw(axes, row, drawn, if_empty)
    axes.axhline(0, **_DOTTED)
    means = _means(row.points, in_view, [0])
    if means.abs().max() <= _LINEAR_UP_TO or row.quality.has_label_units:
        axes.set_ylim(*_limits(row.points, in_view, means))
        return
    # A ratio's bound on few rows can be in the hundreds, which would flatten all that happens near 0.
    axes.set_yscale("symlog", linthresh=0.1)
    axes.set_ylim(min(3 * means.min(), -0.1), max(3 * means.max(), 0.1))
    axes.yaxis.set_major_formatter(lambda value, _: f"{value:g}".replace("-", "−"))
    axes.set_ylabel("log scale beyond ±0.1", fontsize=7, color=MUTED, labelpad=0)


def _draw(axes: Axes, row: Row, columns: Sequence[str], if_empty: str) -> None:
    row.axis.apply(axes)
    bounds = [column for column in columns if column in FAVOURED]
    for each in row.marks:
        for column in columns:
            each.draw(axes, column, dashed=column == _PREDICTED)
        infinite = each.x[_has_infinite(each.points, bounds)]
        if len(infinite):
            on_top = np.full(len(infinite), 0.975)
            edge = axes.get_xaxis_transform()
            axes.plot(infinite, on_top, "^", color=each.curve.colour, ms=MARKER_SIZE, transform=edge)
    if row.points[list(columns)].isna().all(axis=None):
        _say(axes, if_empty)


def _say(axes: Axes, text: str) -> None:
    axes.text(0.5, 0.6, text, transform=axes.transAxes, ha="center", color=MUTED, style="italic", size=7)


def _reference(axes: Axes, row: Row, column: str) -> None:
    """A line at each level, or one through them all if the swept number sets the level."""
    levels = row.points[column].dropna().unique()
    along = row.points[["x", column]].dropna().drop_duplicates()
    if row.axis.key != SIZE and len(levels) > 1 and len(along) > 1 and along["x"].is_unique:
        axes.plot(along["x"], along[column], **_DOTTED)
    else:
        for level in levels:
            axes.axhline(level, **_DOTTED)


def _fit_quality(axes: Axes, points: pd.DataFrame, quality: Quality, references: Sequence[float]) -> None:
    if quality.is_share:
        axes.yaxis.set_major_formatter(lambda value, _: f"{100 * value:g}%" if 0 <= value <= 1 else "")
    axes.set_ylim(*_limits(points, [quality.column], _means(points, [quality.column], references)))


def _means(points: pd.DataFrame, columns: Sequence[str], references: Sequence[float]) -> pd.Series:
    return pd.Series(
        [*points[list(columns)].to_numpy(dtype=float).ravel(), *references], dtype=float
    ).dropna()


def _limits(points: pd.DataFrame, columns: Sequence[str], means: pd.Series) -> tuple[float, float]:
    """They show every mean. The vast interval of a mean of two may run off the panel."""
    if means.empty:
        return 0, 1
    ends = points[[column + end for column in columns for end in ("_low", "_high")]].to_numpy(dtype=float)
    span = 0.4
    if means.nunique() > 1:
        span = max(means.max() - means.min(), 0.01)
    low = max(np.nanmin(ends, initial=means.min()), means.min() - span / 2)
    high = min(np.nanmax(ends, initial=means.max()), means.max() + span / 2)
    return low - 0.12 * span, high + 0.12 * span
