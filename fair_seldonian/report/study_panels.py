"""The panels of the study figure. Each draws one row's lines, and returns its caption."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ..study.rows_needed import GOAL
from ..study.summary import FAVOURED
from .drawing import MUTED
from .study_axis import short
from .study_chart import SIZE, TOLERANCES
from .study_marks import Row, stroke


class Caption(NamedTuple):
    title: str
    dotted: str = ""  # what its dotted line is
    key: str = ""  # to its markers


Panel = Callable[[Axes, Row], Caption]

PREDICTED, ACTUAL = FAVOURED
_QUALITIES = {"accuracy": "Accuracy", "cost": "Cost", "changed": "Decisions changed", "mse": "MSE"}
_LINEAR_UP_TO = 3
_INWARD = (((3, -3), "left", "top"), ((-3, 3), "right", "bottom"))  # from the left end, and from the right
_DOTTED: dict[str, Any] = {"color": MUTED, "linewidth": 0.8, "linestyle": ":", "zorder": 1}


def solution_rate(axes: Axes, row: Row) -> Caption:
    _rate(axes, row, "solution_rate", ceiling=1)
    return Caption("Solution rate")


def useful_rate(axes: Axes, row: Row) -> Caption:
    _rate(axes, row, "useful_rate", ceiling=1)
    axes.axhline(GOAL, **_DOTTED)
    for each in row.marks if row.axis.key == SIZE else ():
        if not np.isnan(rows := each.points["rows_needed"].iloc[0]):
            axes.plot([rows, rows], [-0.04, GOAL], color=each.line.colour, lw=0.7, ls=(0, (2, 2)), zorder=1)
    return Caption("Useful rate", f"{GOAL:.0%} goal")


def violation_rate(axes: Axes, row: Row) -> Caption:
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
    return Caption("Violation rate", f"δ = {largest:g}" if len(deltas) == 1 else "each δ")


def _quality(row: Row) -> str:
    """The objective's column, if all the lines share it."""
    return (
        row.points["loss"].iloc[0]
        if row.points["loss"].nunique(dropna=False) == row.points["loss"].nunique() == 1
        else "accuracy"
    )


def accuracy(axes: Axes, row: Row) -> Caption:
    if (column := _quality(row)) == "mse":
        _draw(axes, row, [column], "No model was returned")
        _fit_quality(axes, row.points, column, row.points["constant"].dropna())
        _reference(axes, row, "constant")
        return Caption(_QUALITIES[column], "a constant")
    if column != "accuracy":
        _draw(axes, row, [column], "No model was returned")
        _fit_quality(axes, row.points, column, row.points["reference_cost"].dropna())
        _reference(axes, row, "reference_cost")
        return Caption(_QUALITIES[column], " or ".join(row.points["reference"].unique()))
    _draw(axes, row, ["accuracy"], "No model was returned")
    _fit_quality(axes, row.points, "accuracy", row.points["majority"].dropna())
    _reference(axes, row, "majority")
    return Caption("Accuracy", "majority class" if row.points["majority"].notna().any() else "")


def both_bounds(axes: Axes, row: Row) -> Caption:
    _signed(axes, row, FAVOURED, FAVOURED, "No finite bound")
    return Caption("Bounds", key="○ predicted  ● actual")


def predicted_bound(axes: Axes, row: Row) -> Caption:
    _signed(axes, row, [PREDICTED], FAVOURED, "No finite bound")
    return Caption("Predicted bound on g")


def actual_bound(axes: Axes, row: Row) -> Caption:
    _signed(axes, row, [ACTUAL], FAVOURED, "No finite bound")
    return Caption("Actual bound on g")


def true_g(axes: Axes, row: Row) -> Caption:
    _signed(axes, row, ["true_g"], ["true_g"], "No model with a finite g")
    return Caption("True g of returned models")


def frontier(axes: Axes, row: Row) -> Caption:
    """Accuracy against the true gap, joined along the tolerance. If x is another key, at one of its values."""
    quality = _quality(row)
    points = row.points.dropna(subset=["true_gap", quality]).sort_values("tolerance")
    label = "True ratio" if row.points["is_ratio"].any() else "True gap"
    if row.axis.key not in TOLERANCES and points["x"].notna().any():
        place = points["x"].value_counts().sort_index(ascending=False).idxmax()  # the last of the fullest
        points = points[points["x"].fillna(place) == place]
        label += f" at {row.axis.key.rpartition('.')[2]} = {short(place)}"
        for _, joined in points.groupby(["frontier", "n"]):
            axes.plot(joined["true_gap"], joined[quality], color=MUTED, linewidth=0.6, zorder=1)
    for each in row.marks:
        own, colour = points[points.index.isin(each.points.index)], each.line.colour
        x, y = (own[name].to_numpy(dtype=float) for name in ("true_gap", quality))
        axes.vlines(x, own[f"{quality}_low"], own[f"{quality}_high"], colour, lw=0.7, alpha=0.6)
        axes.hlines(y, own["true_gap_low"], own["true_gap_high"], colour, lw=0.7, alpha=0.6)
        axes.add_line(stroke(each.line, x, y, max(each.size, 2.8)))
    # Against another key, the legend has the tolerances.
    if row.axis.key in TOLERANCES and len(labelled := points.dropna(subset="tolerance")):
        _label_ends(axes, labelled, quality)
    if points.empty:
        _say(axes, "No model was returned")
    else:
        axes.set_xlim(*_limits(points, ["true_gap"], _means(points, ["true_gap"], [])))
    axes.set_xlabel(label)
    axes.locator_params(axis="x", nbins=3)
    _fit_quality(axes, points, quality, [])
    return Caption(f"{_QUALITIES[quality]} frontier")


def _label_ends(axes: Axes, points: pd.DataFrame, quality: str) -> None:
    """The longest line's, with their tolerances. Labels on every point and line would run together."""
    line = max((own for _, own in points.groupby("line")), key=lambda own: np.ptp(own["true_gap"]))
    ends = line.loc[list(dict.fromkeys([line["true_gap"].idxmin(), line["true_gap"].idxmax()]))]
    for end, (offset, side, level) in zip(ends.itertuples(), _INWARD, strict=False):
        text = f"{'ratio' if end.is_ratio else 'ε ='} {short(end.tolerance)}"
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
    if means.abs().max() <= _LINEAR_UP_TO or _quality(row) == "mse":
        axes.set_ylim(*_limits(row.points, in_view, means))
        return
    # A ratio's bound on few rows can be in the hundreds, which would flatten all that happens near 0.
    axes.set_yscale("symlog", linthresh=0.1)
    axes.set_ylim(min(3 * means.min(), -0.1), max(3 * means.max(), 0.1))
    axes.yaxis.set_major_formatter(lambda value, _: f"{value:g}".replace("-", "−"))
    axes.set_ylabel("log scale beyond ±0.1", fontsize=7, color=MUTED, labelpad=0)


def _draw(axes: Axes, row: Row, columns: Sequence[str], if_empty: str) -> None:
    row.axis.apply(axes)
    shares = [f"{column}_infinite" for column in columns if column in FAVOURED]
    for each in row.marks:
        for column in columns:
            each.draw(axes, column, dashed=column == PREDICTED)
        if shares and len(infinite := each.x[(each.points[shares].to_numpy() > 0).any(axis=1)]):
            on_top, edge = np.full(len(infinite), 0.975), axes.get_xaxis_transform()
            axes.plot(infinite, on_top, "^", color=each.line.colour, ms=3.6, transform=edge)
    if row.points[list(columns)].isna().all(axis=None):
        _say(axes, if_empty)


def _say(axes: Axes, text: str) -> None:
    axes.text(0.5, 0.6, text, transform=axes.transAxes, ha="center", color=MUTED, style="italic", size=7)


def _reference(axes: Axes, row: Row, column: str) -> None:
    """A line at each level, or one through them all if the swept number sets the level."""
    levels, along = row.points[column].dropna().unique(), row.points[["x", column]].dropna().drop_duplicates()
    if row.axis.key != SIZE and len(levels) > 1 and len(along) > 1 and along["x"].is_unique:
        axes.plot(along["x"], along[column], **_DOTTED)
    else:
        for level in levels:
            axes.axhline(level, **_DOTTED)


def _fit_quality(axes: Axes, points: pd.DataFrame, column: str, references: Sequence[float]) -> None:
    if column not in ("cost", "mse"):
        axes.yaxis.set_major_formatter(lambda value, _: f"{100 * value:g}%" if 0 <= value <= 1 else "")
    axes.set_ylim(*_limits(points, [column], _means(points, [column], references)))


def _means(points: pd.DataFrame, columns: Sequence[str], references: Sequence[float]) -> pd.Series:
    return pd.Series(
        [*points[list(columns)].to_numpy(dtype=float).ravel(), *references], dtype=float
    ).dropna()


def _limits(points: pd.DataFrame, columns: Sequence[str], means: pd.Series) -> tuple[float, float]:
    """They show every mean. The vast interval of a mean of two may run off the panel."""
    if means.empty:
        return 0, 1
    ends = points[[column + end for column in columns for end in ("_low", "_high")]].to_numpy(dtype=float)
    span = max(means.max() - means.min(), 0.01) if means.nunique() > 1 else 0.4
    low = max(np.nanmin(ends, initial=means.min()), means.min() - span / 2)
    high = min(np.nanmax(ends, initial=means.max()), means.max() + span / 2)
    return low - 0.12 * span, high + 0.12 * span
