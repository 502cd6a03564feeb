"""One configuration's line in the study figure, and the axis of sizes that it runs along."""

from dataclasses import dataclass
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator

# Okabe and Ito's colours, then Paul Tol's. Markers differ too, for print in grey. The two lists'
# lengths share no factor, so no pair repeats in 132 configurations.
_COLOURS = "#0072B2 #D55E00 #009E73 #CC79A7 #E69F00 #222222 #56B4E9 #882255 #999933 #332288 #888888 #44AA99"
_MARKERS = "osDvPX*<>ph"
_CHARACTERS_ACROSS = 27  # of tick labels, in one panel


@dataclass(frozen=True)
class Series:
    label: str
    rows: pd.DataFrame
    x: np.ndarray  # the sizes, moved a little aside so that equal results do not hide each other
    colour: str
    marker: str
    marker_size: float

    def draw(self, axes: Axes, column: str, *, dashed: bool = False) -> None:
        axes.vlines(
            self.x, self.rows[f"{column}_low"], self.rows[f"{column}_high"], self.colour, lw=0.7, alpha=0.6
        )
        axes.add_line(self.line(self.x, self.rows[column].to_numpy(dtype=float), dashed=dashed))

    def line(self, x: np.ndarray, y: np.ndarray, *, dashed: bool = False) -> Line2D:
        return Line2D(
            x,
            y,
            color=self.colour,
            linewidth=1.1,
            linestyle=(0, (3, 1.5)) if dashed else "-",
            marker=self.marker,
            markersize=self.marker_size,
            markeredgewidth=0.7,
            markerfacecolor="white" if dashed else self.colour,
        )


def series_of(summary: pd.DataFrame) -> list[Series]:
    configurations = [
        (str(label), rows.sort_values("n")) for label, rows in summary.groupby("algorithm", sort=False)
    ]
    total = len(configurations)
    steps = np.diff(np.log(np.unique(summary["n"])))
    # Each cluster stays well clear of the next size's. With one size it may fill the panel.
    spread = min(0.35 * steps.min(), 0.014 * steps.sum() * total) if len(steps) else 1.6
    shifts = np.exp(spread * (np.arange(total) - (total - 1) / 2) / total)
    size = 3.6 if total <= 6 or not len(steps) else 2.8
    return [
        Series(label, rows, rows["n"].to_numpy() * shift, colour, marker, size)
        for (label, rows), shift, colour, marker in zip(
            configurations, shifts, cycle(_COLOURS.split()), cycle(_MARKERS), strict=False
        )
    ]


def set_size_axis(axes: Axes, sizes: np.ndarray) -> None:
    """A log axis with a tick at every size, and a label on as many as have room."""
    logs = np.log(sizes)
    margin = 0.1 * np.ptp(logs) or 1.0
    axes.set_xscale("log")
    axes.set_xlim(np.exp(logs[0] - margin), np.exp(logs[-1] + margin))
    axes.xaxis.set_minor_locator(NullLocator())
    width_of_character = (np.ptp(logs) + 2 * margin) / _CHARACTERS_ACROSS
    labels, taken_to = [], -np.inf
    for size, place in zip(sizes, logs, strict=True):
        label = _short(int(size))
        reach = (len(label) + 0.6) * width_of_character / 2
        has_room = place - reach >= taken_to
        labels.append(label if has_room else "")
        taken_to = place + reach if has_room else taken_to
    axes.set_xticks(sizes, labels)


def _short(size: int) -> str:
    for unit, suffix in ((1_000_000, "M"), (1_000, "k")):
        if size >= unit and size % (unit // 10) == 0:
            return f"{size / unit:g}{suffix}"
    return f"{size:,}"
