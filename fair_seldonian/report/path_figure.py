"""The certificate's plot of the alternatives. Draw inside `plot_style`."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .drawing import INK, MUTED
from .palette import colours
from .text import fitted_labels

_CERTIFIED = "#cfe9d8"
_MOST_NAMED = 10


def path_figure(table: pd.DataFrame, groups: dict[str, str], start: str) -> Figure:
    """`groups` names the columns of their selection rates, and `start` the first row."""
    figure = Figure(figsize=(7.2, 4.8), layout="constrained")
    (rates, gap), (cost, accuracy) = figure.subplots(2, 2, sharex=True)
    x = table["changed"]
    named = len(groups) <= _MOST_NAMED
    labels = fitted_labels(list(groups.values()), width=30)
    for column, label, colour in zip(
        groups, labels, colours(len(groups)) if named else [MUTED] * len(groups), strict=True
    ):
        rates.plot(x, table[column], color=colour, lw=1.2 if named else 0.5, label=label if named else None)
    rates.plot(x, table["selection_rate"], color=INK, lw=1, ls="--", label="all rows")
    gap.axhline(0, color=MUTED, lw=0.8, ls=":")
    panels = {"g": gap, "cost": cost, "accuracy": accuracy}
    for column, axes in panels.items():
        _trace(axes, table, "changed", column, start)
    titles = ("Selection rate", "g on the safety rows (the limit is 0)", "Cost for a row", "Accuracy")
    for axes, title in zip((rates, gap, cost, accuracy), titles, strict=True):
        _mark_certified(axes, table, "changed", label="certified" if axes is gap else None)
        axes.set_title(title)
        axes.grid(axis="y")
    for axis in (rates.yaxis, accuracy.yaxis, cost.xaxis):
        axis.set_major_formatter(lambda value, _: f"{100 * value:.4g}%")
    for axes in (cost, accuracy):
        axes.set_xlabel("Decisions changed")
    figure.legend(loc="outside lower center", ncols=4)
    return figure


def shift_figure(table: pd.DataFrame, start: str) -> Figure:
    """A regressor's."""
    figure = Figure(figsize=(7.2, 2.8), layout="constrained")
    titles = {"g": "g on the safety rows (the limit is 0)", "mse": "Mean squared error"}
    for axes, (column, title) in zip(figure.subplots(1, 2), titles.items(), strict=True):
        _trace(axes, table, "shift", column, start)
        _mark_certified(axes, table, "shift", label="certified" if column == "g" else None)
        axes.set(title=title, xlabel="Mean shift of a prediction")
        axes.grid(axis="y")
    figure.axes[0].axhline(0, color=MUTED, lw=0.8, ls=":")
    figure.legend(loc="outside lower center", ncols=4)
    return figure


def _trace(axes: Axes, table: pd.DataFrame, along: str, column: str, start: str) -> None:
    x, values = table[along], table[column].replace(np.inf, np.nan)
    axes.plot(x, values, color=INK, lw=1.2)
    axes.plot(x[:1], values[:1], "o", mfc="white", color=INK, ms=5, label=start if column == "g" else None)
    if table["returned"].any():
        own = table["returned"]
        axes.plot(
            x[own], values[own], "o", color="#14663a", ms=4, label="this model" if column == "g" else None
        )
    if values.isna().all():
        axes.text(
            0.5,
            0.5,
            "No labels" if column != "g" else "Undefined",
            transform=axes.transAxes,
            ha="center",
            color=MUTED,
        )
        axes.set_yticks([])


def _mark_certified(axes: Axes, table: pd.DataFrame, along: str, label: str | None) -> None:
    stretch = (~table["certified"]).cumsum()
    for _, own in table[along][table["certified"]].groupby(stretch):
        axes.axvspan(own.min(), own.max(), color=_CERTIFIED, lw=3, zorder=0, label=label)
        label = None
