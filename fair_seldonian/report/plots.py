"""The plots of a certificate's page and of a monitor's. Draw them through `page_plots`."""

import math
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..monitor.dates import Timeline
from ..monitor.state import Breach
from ..study.summary import CONFIDENCE
from .settings import WIDTH
from .style import (
    INK,
    MUTED,
    Fonts,
    add_legend,
    colours,
    grow_to_hold,
    laid_out,
    percent_tick,
    plot_style,
    rendered,
)
from .text import data_uri, fitted, fitted_labels, percent, significant

_NARROW = 3.6  # inches. On a phone, a plot this wide has text of about the page's size
_GROUPS_ON_A_PAGE = 40
_MOST_NAMED_GROUPS = 10  # along the alternatives; past it, all are grey
_MOST_NAMED_LINES = 8  # in a monitor's panel; the rest are grey
_DECADES_SHOWN = 6  # of evidence, above the alarm's line and below 1
_TITLES = {
    "g": "g on the safety rows (the limit is 0)",
    "cost": "Cost for a row",
    "accuracy": "Accuracy",
    "mse": "Mean squared error",
}
_RATE = "#0072B2"
_CERTIFIED = "#cfe9d8"
_RETURNED = "#14663a"
_ALARM = "#a4261d"


class Plot(NamedTuple):
    """Drawn twice, since one that is shrunk to a phone's width cannot be read."""

    wide: str
    narrow: str


def page_plots(draw: Callable[[bool], list[Figure]], fonts: Fonts) -> list[Plot]:
    """`draw` is told whether to draw them narrow."""
    # A browser does not fit letters to pixels, so text that was measured that way would run off the edge.
    with plot_style(fonts), rc_context({"text.hinting": "none"}):
        return [
            Plot(*(data_uri(rendered(laid_out(figure), "svg"), "image/svg+xml") for figure in both))
            for both in zip(draw(False), draw(True), strict=True)
        ]


def _figure(narrow: bool, height: float) -> Figure:
    return Figure(figsize=(_NARROW if narrow else WIDTH, height), layout="constrained")


@dataclass(frozen=True)
class GroupRate:
    """The rate and its interval are NaN for a group with no rows to count."""

    group: str
    events: int | None  # None for a mean in units of its own
    rows: int
    rate: float
    low: float
    high: float


def rates_figures(rates: list[GroupRate], axis_label: str, narrow: bool = False) -> list[Figure]:
    """One measure in each group: a figure for each printed page of groups, all on the same scale."""
    lines = 2 if narrow or len(rates) <= _GROUPS_ON_A_PAGE // 2 else 1
    labels = fitted_labels([each.group for each in rates], width=20 if narrow else 48, lines=lines)
    ends = [end for each in rates for end in (each.low, each.high) if not math.isnan(end)] or [1.0]
    # From zero, so that the eye judges ratios and gaps at their true size.
    left = 1.1 * min(0, *ends)
    right = 1.1 * max(0, *ends) or 1e-9
    if rates[0].events is not None:
        right = min(right, 1)
    pages = [slice(start, start + _GROUPS_ON_A_PAGE) for start in range(0, len(rates), _GROUPS_ON_A_PAGE)]
    return [_rates_figure(rates[page], labels[page], axis_label, (left, right), narrow) for page in pages]


def _rates_figure(
    rates: list[GroupRate], labels: list[str], axis_label: str, limits: tuple[float, float], narrow: bool
) -> Figure:
    row_height = 0.32 if any("\n" in label for label in labels) else 0.2
    figure = _figure(narrow, 0.55 + row_height * (len(rates) + 0.4))
    axes = figure.subplots()
    places = range(len(rates))
    axes.hlines(places, [each.low for each in rates], [each.high for each in rates], _RATE, linewidth=1.2)
    axes.plot([each.rate for each in rates], places, "o", color=_RATE, markersize=4.5, clip_on=False)

    shown, tick = (significant, _amount_tick) if rates[0].events is None else (percent, percent_tick)
    axes.xaxis.set_major_formatter(tick)
    axes.set_xlim(*limits)
    axes.xaxis.set_major_locator(MaxNLocator(3 if narrow else 6, steps=[1, 2, 2.5, 5, 10]))
    intervals = f"descriptive {CONFIDENCE:.0%} intervals"
    axes.set_xlabel(f"With {intervals}" if narrow else f"{axis_label}, with {intervals}")
    axes.set_ylim(len(rates) - 0.3, -0.7)
    axes.set_yticks(places, labels)
    axes.tick_params(axis="y", length=0, pad=6)
    axes.grid(axis="x")
    beside = axes.secondary_yaxis("right")
    beside.set_ticks(places, [shown(each.rate) if each.rows else "unknown" for each in rates], ha="right")
    beside.tick_params(length=0, pad=40, labelsize=8, labelcolor=MUTED)
    beside.spines["right"].set_visible(False)
    return figure


def path_figure(table: pd.DataFrame, groups: dict[str, str], start: str, narrow: bool = False) -> Figure:
    """A classifier's alternatives. `groups` names the columns of their selection rates, and `start` the first row."""
    figure = _figure(narrow, 6 if narrow else 4.4)
    panels = figure.subplots(*((4, 1) if narrow else (2, 2)), sharex=True, squeeze=False)
    rates, gap, cost, accuracy = panels.flat
    x = table["changed"]
    named = []
    if len(groups) <= _MOST_NAMED_GROUPS:
        labels = fitted_labels(list(groups.values()), width=30)
        for column, label, colour in zip(groups, labels, colours(len(groups)), strict=True):
            named += rates.plot(x, table[column], color=colour, lw=1.2, label=label)
    else:
        rates.plot(x, table[list(groups)], color=MUTED, lw=0.5)
    named += rates.plot(x, table["selection_rate"], color=INK, lw=1, ls="--", label="all rows")
    rates.set_title("Selection rate")
    _mark_certified(rates, table["certified"], x)
    for axes, column in ((gap, "g"), (cost, "cost"), (accuracy, "accuracy")):
        _trace(axes, table, x, column, start)
    for axis in (rates.yaxis, accuracy.yaxis, cost.xaxis):
        axis.set_major_formatter(percent_tick)
    for axes in panels[-1]:
        axes.set_xlabel("Decisions changed")
    named += gap.get_legend_handles_labels()[0]
    add_legend(figure, named, [each.get_label() for each in named])
    return figure


def shift_figure(table: pd.DataFrame, start: str, narrow: bool = False) -> Figure:
    """The alternatives of a model with no one selection rate: a regressor, or a classifier of several classes."""
    figure = _figure(narrow, 3.8 if narrow else 2.6)
    gap, error = figure.subplots(*((2, 1) if narrow else (1, 2)))
    x, loss, label = "shift", "mse", "Mean shift of a prediction"
    if x not in table:
        x, loss, label = "changed", "accuracy", "Decisions changed"
        for axis in (gap.xaxis, error.xaxis, error.yaxis):
            axis.set_major_formatter(percent_tick)
    for axes, column in ((gap, "g"), (error, loss)):
        _trace(axes, table, table[x], column, start)
        axes.set_xlabel(label)
    add_legend(figure, *gap.get_legend_handles_labels())
    return figure


def _trace(axes: Axes, table: pd.DataFrame, x: pd.Series, column: str, start: str) -> None:
    axes.set_title(_TITLES[column])
    if column == "g":
        axes.axhline(0, color=MUTED, lw=0.8, ls=":")
    values = table[column].replace(np.inf, np.nan)
    returned = table["returned"]
    axes.plot(x, values, color=INK, lw=1.2)
    axes.plot(x[:1], values[:1], "o", mfc="white", color=INK, ms=5, label=start)
    if returned.any():
        axes.plot(x[returned], values[returned], "o", color=_RETURNED, ms=4, label="this model")
    if values.isna().all():
        reason = "Undefined" if column == "g" else "No labels"
        axes.text(0.5, 0.5, reason, transform=axes.transAxes, ha="center", color=MUTED)
        axes.set_yticks([])
    _mark_certified(axes, table["certified"], x)


def _mark_certified(axes: Axes, certified: pd.Series, x: pd.Series) -> None:
    label: str | None = "certified"
    failures_so_far = (~certified).cumsum()
    for _, span in x[certified].groupby(failures_so_far):
        axes.axvspan(span.min(), span.max(), color=_CERTIFIED, lw=3, zorder=0, label=label)
        label = None


class Panel(NamedTuple):
    title: str
    lines: dict[str, str]  # the history's columns and their names, the most important first
    is_share: bool
    limit: float | None = None


def monitor_figure(
    history: pd.DataFrame,
    panels: list[Panel],
    alpha: float,
    breaches: list[Breach],
    timeline: Timeline | None,
    narrow: bool = False,
) -> Figure:
    """The evidence is in the order of counting, and the panels in that of the batches' dates if they have any."""
    figure = _figure(narrow, 1.9 * (len(panels) + 1) + 0.5)
    every = figure.subplots(len(panels) + 1, squeeze=False)[:, 0]
    style: dict[str, Any] = {"linewidth": 1.1}
    if len(history) <= 60:
        style |= {"marker": "o", "markersize": 2.5}
    _draw_evidence(every[0], history, alpha, style)
    _draw_batches(every[0], history["batch"].tolist(), breaches)
    every[0].set_xlabel("Batch, in the order of counting")
    placed = history.iloc[[each - 1 for each in timeline.days]] if timeline else history
    for axes, panel in zip(every[1:], panels, strict=True):
        _draw_panel(axes, placed.assign(batch=range(1, len(placed) + 1)), panel, style)
        _draw_batches(axes, placed["batch"].tolist(), breaches)
        axes.set_xlabel("Batch, in the order of arrival (dates not known)")
        if timeline:
            days = [str(each) for each in timeline.days.values()]
            step = math.ceil(len(days) / (3 if narrow else 5))
            axes.set_xticks(range(1, len(days) + 1, step), days[::step])
            axes.set_xlabel(f"Batch, by the date in {fitted(timeline.source, 28)}")
    for axes in every:
        # Beside its panel, or on a phone below it and its labels.
        corner, pad = ((0, 0), 4.5) if narrow else ((1.01, 1), 0)
        legend = axes.legend(
            loc="upper left", bbox_to_anchor=corner, borderaxespad=pad, fontsize=7, labelspacing=0.3
        )
        if narrow:
            axes.set_title(textwrap.fill(axes.get_title("left"), 44))
            grow_to_hold(figure, legend)
    return figure


def _draw_batches(axes: Axes, numbers: list[int], breaches: list[Breach]) -> None:
    """The axis of these batches, with those of every breach shaded."""
    broken = {number for each in breaches for number in range(each.since, each.until + 1)}
    edges = np.flatnonzero(np.diff([0, *(each in broken for each in numbers), 0])) + 0.5
    for start, end in edges.reshape(-1, 2):
        axes.axvspan(start, end, color=_ALARM, alpha=0.1, lw=0)
    axes.set_xlim(0.5, len(numbers) + 0.5)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


def _draw_evidence(axes: Axes, history: pd.DataFrame, alpha: float, style: dict[str, Any]) -> None:
    threshold = -math.log10(alpha)
    shown = history["log10_evidence"].clip(-_DECADES_SHOWN, threshold + _DECADES_SHOWN)
    axes.plot(history["batch"], shown, color=INK, label="evidence", **style)
    axes.axhline(threshold, color=_ALARM, lw=0.9, ls="--", label=f"alarm at {1 / alpha:,.4g}")
    if history["alarm"].any():
        axes.fill([], [], color=_ALARM, alpha=0.1, lw=0, label="a breach, from its\nearliest likely start")
    title = "Evidence that a constraint is broken"
    if (shown != history["log10_evidence"]).any():
        title += " (cut off at the edge)"
    axes.set_title(title)
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.yaxis.set_major_formatter(_power_of_ten)


def _amount_tick(value: float, _position: float) -> str:
    return significant(value)


def _power_of_ten(power: float, _position: float) -> str:
    if abs(power) < 5:
        return f"{10**power:,.9g}"
    return f"{10**power:.0e}"


def _draw_panel(axes: Axes, history: pd.DataFrame, panel: Panel, style: dict[str, Any]) -> None:
    named = list(panel.lines)[:_MOST_NAMED_LINES]
    rest = list(panel.lines)[_MOST_NAMED_LINES:]
    for column in rest:
        axes.plot(history["batch"], history[column], color=MUTED, lw=0.4, alpha=0.5)
    # A name that starts with an underscore would be left out of the legend.
    labels = [f" {each}" for each in fitted_labels([panel.lines[column] for column in named], width=32)]
    for column, label, colour in zip(named, labels, colours(len(named)), strict=True):
        axes.plot(history["batch"], history[column], color=colour, label=label, **style)
    if panel.limit is not None:
        axes.axhline(panel.limit, color=_ALARM, lw=0.9, ls="--", label=" the limit")
    title = panel.title
    if rest:
        title += f" ({len(rest)} more in grey)"
    axes.set_title(title)
    if panel.is_share:
        axes.yaxis.set_major_formatter(percent_tick)
        axes.set_ylim(0, 1.06 * axes.get_ylim()[1])
    else:
        axes.yaxis.set_major_formatter(_amount_tick)
