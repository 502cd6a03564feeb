"""The panels of a study's figure. Each draws one problem's curves on the axes that it is given."""

import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ..guarantee.measures import MEASURES
from ..study.configuration import ACCURACY, MSE, Configuration, Quality
from ..study.results import quality_of
from ..study.rows_needed import GOAL
from ..study.summary import ENDS, FAVOURED
from .study_chart import SIZE, TOLERANCES, Axis, Chart, Curve, groups_of, short
from .style import MUTED, percent_tick
from .text import count, fitted

MARKER_SIZE = 3.6  # where there is room
_PREDICTED, _ACTUAL = FAVOURED
_LINEAR_UP_TO = 3
_MOST_GROUPS = 8
_CORNERS = (((0.03, 0.98), "left", "top"), ((1, 0.02), "right", "bottom"))  # which a frontier leaves empty
_BAR: dict[str, Any] = {"linewidth": 0.7, "alpha": 0.6}
_BAND: dict[str, Any] = {"linewidth": 0, "alpha": 0.13}
_DASHED: dict[str, Any] = {"linestyle": (0, (3, 1.5)), "markerfacecolor": "white"}
_DOTTED: dict[str, Any] = {"color": MUTED, "linewidth": 0.8, "linestyle": ":", "zorder": 1}


@dataclass(frozen=True, eq=False)
class Row:
    """One problem's points, as each of its panels gets them."""

    chart: Chart
    axis: Axis
    points: pd.DataFrame

    @cached_property
    def curves(self) -> list[tuple[Curve, pd.DataFrame]]:
        return [(self.chart.curves[number], own) for number, own in self.points.groupby("curve")]

    @property
    def quality(self) -> Quality:
        return quality_of(self.points["source"])

    @property
    def marker_size(self) -> float:
        if self.axis.is_crowded:
            return 2.2
        if len(self.axis.values) == 1 or len(self.curves) * len(self.axis.values) <= 30:
            return MARKER_SIZE
        return 2.8


class Caption(NamedTuple):
    title: str
    dotted: str = ""  # what its dotted line is
    key: str = ""  # to its markers
    note: str = ""
    has_own_x: bool = False


def has_infinite(points: pd.DataFrame, bounds: Sequence[str]) -> np.ndarray:
    return (points[[f"{name}_infinite" for name in bounds]].to_numpy() > 0).any(axis=1)


def _rate(column: str, title: str, axes: Axes, row: Row, ceiling: float = 1) -> Caption:
    _draw(axes, row, [column], "Every trial raised an error")
    axes.set_ylim(-0.04 * ceiling, 1.04 * ceiling)
    axes.yaxis.set_major_formatter(percent_tick)
    return Caption(title)


def _useful_rate(axes: Axes, row: Row) -> Caption:
    caption = _rate("useful_rate", "Useful rate", axes, row)
    axes.axhline(GOAL, **_DOTTED)
    for curve, own in row.curves:
        rows = own["rows_needed"].iloc[0]
        if row.axis.key == SIZE and not np.isnan(rows):
            axes.plot([rows, rows], [-0.04, GOAL], color=curve.colour, lw=0.7, ls=(0, (2, 2)), zorder=1)
    return caption._replace(dotted=f"{GOAL:.0%} goal")


def _violation_rate(axes: Axes, row: Row) -> Caption:
    deltas = row.points["delta"].dropna().unique()
    largest = max(deltas, default=0.05)
    ceiling = min(1, np.nanmax([1.5 * largest, row.points["violation_rate_high"].max()]))
    caption = _rate("violation_rate", "Violation rate", axes, row, ceiling)
    # A baseline that always violates would press the δ line, and all below it, into the axis.
    if ceiling > max(0.4, 8 * largest):
        axes.set_yscale("function", functions=(_signed_power(0.5), _signed_power(2)))
        axes.set_yticks([0, 0.05, 0.25, 0.5, 1], ["0%", "5%", "25%", "50%", "100%"])
        axes.set_ylim(-(0.04**2), 1.04**2)
        axes.set_ylabel("√ scale", fontsize=7, color=MUTED, labelpad=-2)
    _reference(axes, row, row.points["delta"])
    return caption._replace(dotted=f"δ = {largest:g}" if len(deltas) == 1 else "each δ")


def _quality(axes: Axes, row: Row) -> Caption:
    quality = row.quality
    against = [_held_against(each.configuration, quality) for each in row.points["source"]]
    levels = pd.DataFrame(against, row.points.index, ["name", "level"]).dropna()
    _draw(axes, row, [quality.column], "No model was returned")
    _fit_quality(axes, row.points, quality.column, quality.is_share, levels["level"])
    _reference(axes, row, levels["level"])
    # Narrow, to leave room for the dotted line's name.
    return Caption(textwrap.fill(quality.title, 12), " or ".join(levels["name"].unique()))


def _held_against(job: Configuration, quality: Quality) -> tuple[str, float | None]:
    reference = job.reference_model or {}
    if quality == ACCURACY:
        return "majority class", job.majority_accuracy
    if quality == MSE:
        return "a constant", reference["blind_cost"]
    return "given rule" if reference["is_given"] else "no constraint", reference["cost"]


def _test_quality(axes: Axes, row: Row) -> Caption:
    column = f"test_{row.quality.column}"
    _draw(axes, row, [column], "No model was returned")
    _fit_quality(axes, row.points, column, row.quality.is_share)
    return Caption(f"{row.quality.title} on the test table")


def _bounds(columns: Sequence[str], title: str, axes: Axes, row: Row, key: str = "") -> Caption:
    _draw(axes, row, columns, "No finite bound")
    _fit_around_zero(axes, row, FAVOURED)
    if row.points["is_tight"].any() and not key:  # it may return another model than the one that is drawn
        title += ", favoured model"
    return Caption(title, key=key)


def _g(column: str, title: str, axes: Axes, row: Row) -> Caption:
    _draw(axes, row, [column], "No model with a finite g")
    _fit_around_zero(axes, row, [column])
    return Caption(title)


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
    for number, own in points.groupby("curve"):
        curve, x, y = row.chart.curves[number], own["true_gap"], own[quality]
        axes.vlines(x, own[f"{quality}_low"], own[f"{quality}_high"], curve.colour, **_BAR)
        axes.hlines(y, own["true_gap_low"], own["true_gap_high"], curve.colour, **_BAR)
        axes.plot(x, y, markersize=max(row.marker_size, 2.8), **curve.style)
    # Against another key, the legend has the tolerances.
    if row.axis.key in TOLERANCES and points["tolerance"].notna().any():
        _label_ends(axes, points.dropna(subset="tolerance"), quality)
    if points.empty:
        _say(axes, "No model was returned")
    else:
        axes.set_xlim(*_limits(points, ["true_gap"]))
    axes.set_xlabel(label)
    axes.locator_params(axis="x", nbins=3)
    _fit_quality(axes, points, quality, row.quality.is_share)
    return Caption(f"{row.quality.title} frontier", has_own_x=True)


def _label_ends(axes: Axes, points: pd.DataFrame, quality: str) -> None:
    """The longest curve's, with their tolerances. Labels on every point and curve would run together."""
    longest = max((own for _, own in points.groupby("curve")), key=lambda own: np.ptp(own["true_gap"]))
    ends = longest.loc[list(dict.fromkeys([longest["true_gap"].idxmin(), longest["true_gap"].idxmax()]))]
    for end, (corner, side, level) in zip(ends.itertuples(), _CORNERS, strict=False):
        text = f"ε = {short(end.tolerance)}"
        if end.is_ratio:
            text = f"ratio {short(end.tolerance)}"
        style: dict[str, Any] = {"ha": side, "va": level, "size": 6, "color": MUTED}
        style["arrowprops"] = {"arrowstyle": "-", "color": MUTED, "linewidth": 0.4, "shrinkA": 0}
        place = (end.true_gap, getattr(end, quality))
        axes.annotate(text, place, corner, textcoords="axes fraction", **style)


def _signed_power(exponent: float) -> Callable[[np.ndarray], np.ndarray]:
    return lambda values: np.sign(values) * np.abs(values) ** exponent


def _fit_around_zero(axes: Axes, row: Row, columns: Sequence[str]) -> None:
    axes.axhline(0, **_DOTTED)
    means = _means(row.points, columns, [0])
    if means.abs().max() <= _LINEAR_UP_TO or row.quality.has_label_units:
        axes.set_ylim(*_limits(row.points, columns, [0]))
        return
    # A ratio's bound on few rows can be in the hundreds, which would flatten all that happens near 0.
    axes.set_yscale("symlog", linthresh=0.1)
    axes.set_ylim(min(3 * means.min(), -0.1), max(3 * means.max(), 0.1))
    axes.yaxis.set_major_formatter(lambda value, _: f"{value:g}".replace("-", "−"))
    axes.set_ylabel("log scale beyond ±0.1", fontsize=7, color=MUTED, labelpad=0)


def _draw(axes: Axes, row: Row, columns: Sequence[str], if_empty: str) -> None:
    row.axis.apply(axes)
    bounds = [column for column in columns if column in FAVOURED]
    for at, (curve, own) in enumerate(row.curves):
        x = row.axis.aside(own["x"].to_numpy(dtype=float), at, len(row.curves))
        for column in columns:
            y, low, high = (own[column + end].to_numpy(dtype=float) for end in ENDS)
            style = curve.style | (_DASHED if column == _PREDICTED else {})
            if np.isnan(x).all():  # it lacks the key, and runs across
                axes.axhspan(low[0], high[0], color=curve.colour, **_BAND)
                axes.axhline(y[0], markersize=0, **style)
                continue
            if row.axis.is_crowded and len(own) > 6:  # bars would run together
                axes.fill_between(x, low, high, color=curve.colour, **_BAND)
            else:
                axes.vlines(x, low, high, curve.colour, **_BAR)
            axes.plot(x, y, markersize=row.marker_size, **style)
        for place in x[has_infinite(own, bounds)]:
            axes.plot(
                place, 0.975, "^", color=curve.colour, ms=MARKER_SIZE, transform=axes.get_xaxis_transform()
            )
    if row.points[list(columns)].isna().all(axis=None):
        _say(axes, if_empty)


def _say(axes: Axes, text: str) -> None:
    axes.text(0.5, 0.6, text, transform=axes.transAxes, ha="center", color=MUTED, style="italic", size=7)


def _reference(axes: Axes, row: Row, levels: pd.Series) -> None:
    """A line at each level, or one through them all if the swept number sets the level."""
    along = row.points[["x"]].assign(level=levels).dropna().drop_duplicates()
    if row.axis.key != SIZE and levels.nunique() > 1 and len(along) > 1 and along["x"].is_unique:
        axes.plot(along["x"], along["level"], **_DOTTED)
    else:
        for level in levels.dropna().unique():
            axes.axhline(level, **_DOTTED)


def _fit_quality(
    axes: Axes, points: pd.DataFrame, column: str, is_share: bool, levels: Sequence[float] = ()
) -> None:
    if is_share:
        axes.yaxis.set_major_formatter(lambda value, _: f"{100 * value:g}%" if 0 <= value <= 1 else "")
    axes.set_ylim(*_limits(points, [column], levels))


def _means(points: pd.DataFrame, columns: Sequence[str], levels: Sequence[float]) -> pd.Series:
    return pd.Series([*points[list(columns)].to_numpy(dtype=float).ravel(), *levels], dtype=float).dropna()


def _limits(
    points: pd.DataFrame, columns: Sequence[str], levels: Sequence[float] = ()
) -> tuple[float, float]:
    """They show every mean and level. The vast interval of a mean of two may run off the panel."""
    means = _means(points, columns, levels)
    if means.empty:
        return 0, 1
    ends = points[[column + end for column in columns for end in ("_low", "_high")]].to_numpy(dtype=float)
    span = 0.4
    if means.nunique() > 1:
        span = max(means.max() - means.min(), 0.01)
    low = max(np.nanmin(ends, initial=means.min()), means.min() - span / 2)
    high = min(np.nanmax(ends, initial=means.max()), means.max() + span / 2)
    return low - 0.12 * span, high + 0.12 * span


def _by_group(measure: str, axes: Axes, row: Row) -> Caption:
    """Each curve's last point, as bars."""
    groups, width = groups_of(row.points, measure)[:_MOST_GROUPS], 0.8 / len(row.curves)
    last = row.points.groupby("curve").tail(1).sort_values("curve")
    for at, point in enumerate(last.itertuples()):
        trials, colour = point.source.trials, row.chart.curves[point.curve].colour
        values = trials[trials["n"] == point.n].reindex(columns=[f"{measure}({name})" for name in groups])
        x = np.arange(len(groups)) - 0.4 + (at + 0.5) * width
        axes.bar(x, values.mean(), width, yerr=values.std(), color=colour, error_kw={"lw": 0.7})
        for place in x[values.isna().all()]:
            axes.text(place, 0, " no model", rotation=90, ha="center", va="bottom", size=6, color=colour)
    axes.axhline(0, color=MUTED, linewidth=0.6)
    names = [row.chart.fonts.spelled(row.chart.settings.renamed(name)) for name in groups]
    room = max(row.axis.room // len(groups), 4)
    axes.set_xticks(range(len(groups)), [fitted(name, room, lines=3) for name in names])
    axes.set_xlim(-0.5, len(groups) - 0.5)
    place = "each line's last point"
    if last["x"].nunique() == 1:
        shown = count if row.axis.key == SIZE else short
        place = f"{row.axis.key} = {shown(last['x'].max())}"
    note = f"Bars by group are the returned models' mean ± one standard deviation, at {place}."
    return Caption(MEASURES[measure].title.capitalize(), note=note, has_own_x=True)


PANELS: dict[str, Callable[[Axes, Row], Caption]] = {
    "solution_rate": partial(_rate, "solution_rate", "Solution rate"),
    "useful_rate": _useful_rate,
    "violation_rate": _violation_rate,
    "accuracy": _quality,
    "bounds": partial(_bounds, FAVOURED, "Bounds", key="○ predicted  ● actual"),
    "predicted_bound": partial(_bounds, [_PREDICTED], "Predicted bound on g"),
    "actual_bound": partial(_bounds, [_ACTUAL], "Actual bound on g"),
    "true_g": partial(_g, "true_g", "True g of returned models"),
    "frontier": _frontier,
    "test_accuracy": _test_quality,
    "test_violation_rate": partial(_rate, "test_violation_rate", "Violations on the test table"),
    "test_g": partial(_g, "test_g", "g on the test table"),
    **{name: partial(_by_group, name) for name in MEASURES},
}
