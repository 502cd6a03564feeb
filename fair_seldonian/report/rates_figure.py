"""The certificate's plot of one measure in each group. Draw inside `plot_style`."""

import math
from dataclasses import dataclass

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..study.summary import CONFIDENCE
from .drawing import MUTED
from .text import fitted_labels, percent, significant

_GROUPS_ON_A_PAGE = 40
_COLOUR = "#0072B2"
_WIDTH, _MARGINS, _ROW = 7.2, 0.55, 0.2  # inches


@dataclass(frozen=True)
class GroupRate:
    """The rate and its interval are NaN for a group with no rows to count."""

    group: str
    events: int | None  # None for a mean in units of its own
    rows: int
    rate: float
    low: float
    high: float


def rates_figures(rates: list[GroupRate], axis_label: str) -> list[Figure]:
    """One figure for each printed page of groups, all on the same scale."""
    lines = 2 if len(rates) <= _GROUPS_ON_A_PAGE // 2 else 1
    labels = fitted_labels([each.group for each in rates], width=48, lines=lines)
    ends = [end for each in rates for end in (each.low, each.high) if not math.isnan(end)] or [1.0]
    # From zero, so that the eye judges ratios and gaps at their true size.
    limits = 1.1 * min(0, *ends), min(1.1 * max(0, *ends), math.inf if rates[0].events is None else 1) or 1e-9
    pages = [slice(start, start + _GROUPS_ON_A_PAGE) for start in range(0, len(rates), _GROUPS_ON_A_PAGE)]
    return [_figure(rates[page], labels[page], axis_label, limits) for page in pages]


def _figure(
    rates: list[GroupRate], labels: list[str], axis_label: str, limits: tuple[float, float]
) -> Figure:
    row = _ROW * (1.6 if any("\n" in label for label in labels) else 1)
    figure = Figure(figsize=(_WIDTH, _MARGINS + row * (len(rates) + 0.4)), layout="constrained")
    axes = figure.subplots()
    places = range(len(rates))
    axes.hlines(places, [each.low for each in rates], [each.high for each in rates], _COLOUR, linewidth=1.2)
    axes.plot([each.rate for each in rates], places, "o", color=_COLOUR, markersize=4.5, clip_on=False)

    is_rate = rates[0].events is not None
    axes.set_xlim(*limits)
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 2.5, 5, 10]))
    axes.xaxis.set_major_formatter(lambda value, _: f"{100 * value:g}%" if is_rate else significant(value))
    axes.set_xlabel(f"{axis_label}, with descriptive {CONFIDENCE:.0%} intervals")
    axes.set_ylim(len(rates) - 0.3, -0.7)
    axes.set_yticks(places, labels)
    axes.tick_params(axis="y", length=0, pad=6)
    axes.grid()
    for place, each in enumerate(rates):
        axes.annotate(
            (percent if is_rate else significant)(each.rate) if each.rows else "unknown",
            (1, place),
            xycoords=axes.get_yaxis_transform(),
            xytext=(40, 0),
            textcoords="offset points",
            ha="right",
            va="center",
            color=MUTED,
        )
    return figure
