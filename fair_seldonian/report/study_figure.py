"""The study figure: for each problem its panels, in as many columns as the width has room for."""

import math
import re
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator

from ..guarantee.measures import MEASURES
from ..study.results import StudyResults
from ..study.summary import BOUNDS, CONFIDENCE, ENDS, FAVOURED
from .settings import WIDTH, ReportSettings
from .study_chart import SIZE, Axis, Chart, charts_of, groups_of
from .study_panels import MARKER_SIZE, PANELS, Caption, Row, has_infinite
from .style import DPI, INK, MUTED, add_legend, grow_to_hold, laid_out, plot_style, rendered
from .text import count, fitted, fitted_labels
from .verdict import ONLY_A_DIAGNOSTIC

_MOST_OVERLAID = 3  # past this many curves, the two bounds get a panel each
_NARROWEST, _LOWEST = 1.55, 0.65  # inches, of a panel with its labels, and of its y axis
_WITH_A_KEY = 2.2  # the width at which one has room for a key beside its title
_RATES = ("solution_rate", "useful_rate", "violation_rate")


class Rendered(NamedTuple):
    files: dict[str, bytes]
    lacking: str  # the characters that no installed font has
    remarks: list[str]  # for the terminal


def rendered_study(results: StudyResults, settings: ReportSettings) -> Rendered:
    charts, files, remarks = charts_of(results.series, settings), dict[str, bytes](), []
    for name, chart in charts.items():
        with plot_style(chart.fonts):
            figure = study_figure(chart)
            files |= {f"{name}.{kind}": rendered(figure, kind) for kind in ("png", "pdf")}
        height = figure.get_figheight()
        if height > (settings.height or math.inf):
            remarks.append(f"Warning: {name}.pdf needs a height of {height:.1f} inches, and was given that.")
        if not settings.notes:
            remarks.append(f"For the caption of {name}.pdf: {figure.get_label()}")
    drawn = {name for chart in charts.values() for name in _asked_panels(chart.points, settings)}
    if empty := [name for name in settings.panels or () if name not in drawn]:
        remarks.append(f"Warning: these trials have no figures for the panel {', '.join(empty)}.")
    words = {word for chart in charts.values() for word in chart.words}
    if unmatched := settings.unmatched(words):
        remarks.append(
            f"Warning: report.names and report.order find nothing called {', '.join(unmatched)}. "
            f"These can be named: {'; '.join(sorted(word for word in words if ', ' not in word))}."
        )
    lacking = {each for chart in charts.values() for each in chart.fonts.lacking}
    return Rendered(files, "".join(sorted(lacking)), remarks)


def study_figure(chart: Chart) -> Figure:
    """Draw inside `plot_style`. Its label holds its notes."""
    settings, scale = chart.settings, chart.settings.width / WIDTH
    layout = ConstrainedLayoutEngine(w_pad=0.06, h_pad=0.05, hspace=0)
    figure = Figure(layout=layout, dpi=DPI)  # text is measured as the PNG will set it
    # The panels have a subfigure, since a legend and notes under the same figure would be given the same room.
    body = figure.add_subfigure(figure.add_gridspec()[0])
    notes, lines = _draw_panels(body, chart)
    if chart.title:
        title = fitted(chart.fonts.spelled(chart.title), width=round(72 * scale), lines=2 + (scale < 1))
        _shrink_to_fit(heading := figure.suptitle(title, size=10, weight="bold"), figure)
        grow_to_hold(figure, heading)
    _add_curves_legend(body, chart)
    if settings.notes:
        text = "\n".join(notes) if scale >= 1 else textwrap.fill(" ".join(notes), round(18 * settings.width))
        grow_to_hold(figure, figure.supxlabel(text, size=7, color=MUTED, linespacing=1.4, wrap=True))
    if settings.height:
        layout.execute(figure)
        lowest = min(each.bbox.height for each in body.axes if each.axison) / DPI
        figure.set_figheight(max(settings.height, figure.get_figheight() - (lowest - _LOWEST) * lines))
    figure.set_label(" ".join(notes))
    return laid_out(figure)


def _draw_panels(body: SubFigure, chart: Chart) -> tuple[list[str], float]:
    """Sizes the figure for them. Returns the notes, and its height in panels."""
    settings, spelled = chart.settings, chart.fonts.spelled
    points, bound_notes = _with_bounds(chart.points)
    problems = dict(list(points.groupby("row")))
    panels = {at: _asked_panels(own, settings) or _usual_panels(own, chart) for at, own in problems.items()}
    most = max(map(len, panels.values()))
    lines = math.ceil(most / max(1, int(settings.width / _NARROWEST)))
    columns, has_headings = math.ceil(most / lines), len(chart.rows) > 1
    width = settings.width / columns
    height = len(problems) * (lines + 0.1 * has_headings)
    body.figure.set_size_inches(settings.width, max(height * np.clip(0.94 * width, 1.45, 2.25), 2.25))
    label = settings.xlabel and spelled(settings.xlabel)
    key = "Rows, n" if chart.x == SIZE else spelled(settings.renamed(chart.x))
    axis = Axis(chart.x, np.unique(points["x"].dropna()), round(15 * width - 9), key, label)
    headings = fitted_labels(
        list(map(spelled, chart.rows)), round(11.7 * settings.width), 1 + (settings.width < WIDTH)
    )

    # One grid keeps the columns in line. A heading is the title of empty axes with next to no height.
    ratios = [0.001] * has_headings + [1] * lines
    grid = body.add_gridspec(len(ratios) * len(problems), columns, height_ratios=ratios * len(problems))
    captions = []
    lowest: dict[int, Axes] = {}  # so far, of each column's panels with the shared x axis
    for at, (number, names) in enumerate(panels.items()):
        top, row = at * len(ratios), Row(chart, axis, problems[number])
        if has_headings:
            banner = body.add_subplot(grid[top, :])
            banner.set_axis_off()
            _shrink_to_fit(banner.set_title(headings[number], pad=-2, weight="bold"), body.figure)
        for place, name in enumerate(names):
            line, column = divmod(place, columns)
            axes = body.add_subplot(grid[top + has_headings + line, column])
            letter = f"({chr(ord('a') + place)}) " if len(names) > 1 and not has_headings else ""
            caption = _draw_panel(axes, name, row, letter)
            if width >= _WITH_A_KEY and not has_headings and name not in (settings.titles or ()):
                # Beside the title, where no data can run into it.
                beside = caption.key or (caption.dotted and f"···· {caption.dotted}")
                axes.set_title(beside, loc="right", fontsize=7, color=MUTED)
                caption = caption._replace(dotted="", key="")
            captions.append(caption)
            above = lowest.pop(column, None)
            if not caption.has_own_x:
                lowest[column] = axes
                if above:
                    above.xaxis.label.set_visible(False)
    drawn = {name for names in panels.values() for name in names}
    notes = _notes(chart, axis, drawn) + bound_notes * any("bound" in name for name in drawn)
    dotted = ", ".join(dict.fromkeys(each.dotted for each in captions if each.dotted))
    if dotted:
        notes.append(f"Dotted lines: {dotted}.")
    notes += [f"{each.title}: {each.key}." for each in captions if each.key]
    notes += [each.note for each in captions if each.note]
    return list(dict.fromkeys(notes)), height


def _asked_panels(points: pd.DataFrame, settings: ReportSettings) -> list[str]:
    """Those for which these points have figures."""
    has_test = points["test_violation_rate"].notna().any()
    return [
        name
        for name in settings.panels or ()
        if (groups_of(points, name) if name in MEASURES else has_test or not name.startswith("test_"))
    ]


def _usual_panels(points: pd.DataFrame, chart: Chart) -> list[str]:
    has_test, has_frontier = points["test_violation_rate"].notna().any(), points["tolerance"].nunique() > 1
    on_test = ["test_violation_rate", "test_accuracy", "test_g"] * bool(has_test)
    if len(chart.rows) > 1:
        return [*_RATES, "frontier" if has_frontier else "accuracy", *on_test[:2]]
    is_few = points.dropna(subset=list(FAVOURED), how="all")["curve"].nunique() <= _MOST_OVERLAID
    last = ["bounds", "true_g"] if is_few else ["predicted_bound", "actual_bound"]
    if has_frontier:
        last = ["bounds" if is_few else "actual_bound", "frontier"]
    return [*_RATES, "accuracy", *last, *on_test]


def _draw_panel(axes: Axes, name: str, row: Row, letter: str) -> Caption:
    settings, spelled = row.chart.settings, row.chart.fonts.spelled
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    caption = PANELS[name](axes, row)
    title = letter + spelled((settings.titles or {}).get(name, caption.title))
    # The layout leaves the widths of these out.
    axes.set_title("\n".join(fitted(each, row.axis.room + 4, lines=3) for each in title.splitlines()))
    axes.set_xlabel(_wrapped(axes.get_xlabel(), row.axis.room + 3))
    if settings.ylabels and name in settings.ylabels:
        label = "\n".join(filter(None, [spelled(settings.ylabels[name]), axes.get_ylabel()]))
        axes.set_ylabel(label, fontsize=7.5, color=INK, labelpad=2)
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


def _add_curves_legend(body: SubFigure, chart: Chart) -> None:
    handles, labels = [], []
    for number, x in chart.points.groupby("curve")["x"]:
        size = 0 if x.isna().all() else MARKER_SIZE  # with no x, it runs across
        handles.append(Line2D([], [], markersize=size, **chart.curves[number].style))
        labels.append(chart.fonts.spelled(chart.curves[number].label))
    add_legend(body, handles, fitted_labels(labels, width=min(48, round(12 * chart.settings.width)), lines=2))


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
    if has_infinite(points, FAVOURED).any():
        notes.append("▲ Some bounds were infinite here. The mean is over the finite ones, if any.")
    return points, notes


def _has_bounds(points: pd.DataFrame, bounds: Sequence[str]) -> np.ndarray:
    return points[list(bounds)].notna().any(axis=1).to_numpy() | has_infinite(points, bounds)


def _notes(chart: Chart, axis: Axis, panels: set[str]) -> list[str]:
    """What a reader of the figure alone must know."""
    points = chart.points
    fewest, most = points["trials"].min(), points["trials"].max()
    trials = count(fewest)
    if most > fewest:
        trials += f" to {count(most)}"
    marks = "Bars"
    if axis.is_crowded or points["x"].isna().any():
        marks = "Bars and bands"
    notes = [f"Trials per point: {trials}."]
    if panels - MEASURES.keys():
        notes[0] += f" {marks} are {CONFIDENCE:.0%} intervals, exact for rates."
        notes[0] += " Points at the same x are set side by side." * (
            len(chart.curves) > 1 and not axis.is_crowded
        )
    if "useful_rate" in panels and chart.x == SIZE and points["rows_needed"].notna().any():
        notes.append("A dashed line drops from the useful rate's goal to the rows needed.")
    if points["x"].isna().any():
        notes.append("A line without markers has no value on the x axis, and is drawn across.")
    errors = points["errors"].sum()
    if errors:
        notes.append(
            f"{count(errors)} of {count(points['trials'].sum())} trials raised an error and are left out."
        )
    return [*notes, *chart.remarks]
