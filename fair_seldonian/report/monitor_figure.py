"""A monitor's plot over time. Draw inside `plot_style`."""

import math
from typing import NamedTuple

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from .drawing import INK, MUTED
from .palette import colours
from .text import fitted_labels, significant

MOST_LINES = 8  # with a name; the rest are grey
_ALARM = "#a4261d"
_DECADES_SHOWN = 6  # of evidence, above the alarm's line and below 1


class Panel(NamedTuple):
    title: str
    lines: dict[str, str]  # the history's columns and their names, the most important first
    is_share: bool
    limit: float | None = None


def monitor_figure(
    history: pd.DataFrame, panels: list[Panel], alpha: float, alarm: tuple[int, int] | None
) -> Figure:
    """`alarm` is the batch at which the breach began, and the one that raised it."""
    figure = Figure(figsize=(7.2, 1.75 * (len(panels) + 1) + 0.4), layout="constrained")
    evidence, *others = every = figure.subplots(len(panels) + 1, sharex=True, squeeze=False)[:, 0]
    style = {"marker": "o", "markersize": 2.5 if len(history) <= 60 else 0, "linewidth": 1.1}
    line = -math.log10(alpha)
    shown = history["log10_evidence"].clip(-_DECADES_SHOWN, line + _DECADES_SHOWN)
    evidence.plot(history["batch"], shown, color=INK, label="evidence", **style)
    evidence.axhline(line, color=_ALARM, lw=0.9, ls="--", label=f"alarm at {1 / alpha:,.4g}")
    is_cut = (shown != history["log10_evidence"]).any()
    evidence.set_title("Evidence that a constraint is broken" + " (cut off at the edge)" * bool(is_cut))
    evidence.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    evidence.yaxis.set_major_formatter(
        lambda power, _: f"{10**power:,.9g}" if abs(power) < 5 else f"{10**power:.0e}"
    )
    for axes, panel in zip(others, panels, strict=True):
        _draw(axes, history, panel, style)
    for axes in every:
        if alarm is not None:
            name = "from the estimated start\nto the alarm" if axes is evidence else None
            axes.axvspan(alarm[0] - 0.5, alarm[1] + 0.5, color=_ALARM, alpha=0.1, lw=0, label=name)
        axes.grid(axis="y")
        axes.legend(loc="upper left", bbox_to_anchor=(1.01, 1), borderaxespad=0, fontsize=7, labelspacing=0.3)
    every[-1].set_xlabel("Batch")
    every[-1].set_xlim(0.5, len(history) + 0.5)
    every[-1].xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return figure


def _draw(axes: Axes, history: pd.DataFrame, panel: Panel, style: dict) -> None:
    named, rest = list(panel.lines)[:MOST_LINES], list(panel.lines)[MOST_LINES:]
    for column in rest:
        axes.plot(history["batch"], history[column], color=MUTED, lw=0.4, alpha=0.5)
    # A name that starts with an underscore would be left out of the legend.
    labels = [f" {each}" for each in fitted_labels([panel.lines[column] for column in named], width=32)]
    for column, label, colour in zip(named, labels, colours(len(named)), strict=True):
        axes.plot(history["batch"], history[column], color=colour, label=label, **style)
    if panel.limit is not None:
        axes.axhline(panel.limit, color=_ALARM, lw=0.9, ls="--", label=" the limit")
    axes.set_title(panel.title + f" ({len(rest)} more in grey)" * bool(rest))
    axes.yaxis.set_major_formatter(
        lambda value, _: f"{100 * value:.4g}%" if panel.is_share else significant(value)
    )
    if panel.is_share:
        axes.set_ylim(0, 1.06 * axes.get_ylim()[1])
