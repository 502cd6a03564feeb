"""What a study's figure consists of: its x axis, a row for each problem, and the curves that join the series."""

import math
from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullLocator

from ..guarantee.measures import MEASURES
from ..study.configuration import (
    MSE,
    UNDRAWN,
    WHOLE_TABLE,
    Configuration,
    label_of,
    numeric_keys,
    section_of,
    swept_number,
)
from ..study.results import StudyResults
from ..study.series import Series, grouped
from ..study.summary import TEST_MEANS, with_ends
from .settings import ReportSettings, words_in, words_of
from .style import Fonts, colours, fonts_for, paler
from .text import count, significant
from .verdict import NOT_VOUCHED_FOR

SIZE = "n"
TOLERANCES = ("constraint.epsilon", "constraint.ratio")
_PROBLEM = ("data", "constraint")  # the sections of the config that state one
_SAID_BY_NAMES = {*_PROBLEM, "data.name", "data.path", "constraint.name", "constraint.expression"}
_OPTIONAL = with_ends(*TEST_MEANS, "test_changed", "test_violation_rate")
_MOST_CURVES = 132
_MOST_ROWS = 12
_MOST_SHADES = 3
_PALEST = 0.65  # of the smallest size's curve
_MARKERS = "osDvPX*<>ph"  # they differ as the colours do, for print in grey
_NOT_DRAWN = "#BBBBBB"
_CROWDED = 0.05  # values closer than this share of the axis have no room for a tick and a bar each


@dataclass(frozen=True)
class Curve:
    label: str
    colour: str
    marker: str

    @property
    def style(self) -> dict[str, Any]:
        return {"color": self.colour, "linewidth": 1.1, "marker": self.marker, "markeredgewidth": 0.7}


@dataclass(frozen=True, eq=False)
class Chart:
    title: str
    x: str  # SIZE, or a swept key
    curves: list[Curve]  # each looks the same in every row
    rows: list[str]  # their titles
    # The summary's rows, with the columns of `_points`, and their `row` and `curve` as places in those lists.
    points: pd.DataFrame
    remarks: list[str]  # on what is left out, or could mislead
    settings: ReportSettings
    words: set[str]  # that `settings` could rename
    fonts: Fonts  # for all of the user's text in it


def charts_of(series: Sequence[Series], settings: ReportSettings) -> dict[str, Chart]:
    """By the name of their files. Regressors that are swept beside classifiers get a figure of their own."""
    tasks = sorted(
        grouped(series, lambda each: each.quality == MSE), key=lambda own: own[0].configuration.quality == MSE
    )
    return {
        name: chart_of(own, settings) for name, own in zip(("study", "study_regression"), tasks, strict=False)
    }


def chart_of(series: Sequence[Series], settings: ReportSettings) -> Chart:
    series, x = settings.ordered(series), settings.x
    configurations = [each.configuration for each in series]
    numbers = numeric_keys(each.swept for each in configurations)
    has_one_size = len({size for each in series for size in each.summary["n"]}) == 1
    if x is None or x not in (SIZE, *numbers):
        x = SIZE
        if numbers and has_one_size:  # a tolerance, or else the key with the most values
            x = max(numbers, key=lambda key: (key in TOLERANCES, len(numbers[key])))
    varied = {x, *(key for key in TOLERANCES if key in numbers)}  # within one row
    problems = grouped(series, lambda each: _problem(each, varied))
    rows = problems[:_MOST_ROWS]

    remarks = []
    if len(rows) < len(problems):
        remarks.append(f"Only the first {_MOST_ROWS} of {count(len(problems))} problems are drawn.")
    if any(each.scored_on == WHOLE_TABLE for each in configurations):
        remarks.append("Some or all of these studies were scored on the whole table, trained rows included.")
    if any(each.scored_on == UNDRAWN for each in configurations):
        remarks.append("Without replacement, violations and g are measured on the rows not drawn.")
    if any(each.has_own_test for each in configurations):
        remarks.append(NOT_VOUCHED_FOR)
    if any(each.is_approximate for each in configurations):
        remarks.append("The t test is approximate: neither its bounds nor δ are guaranteed.")

    points = pd.DataFrame(
        point | {"row": row} for row, members in enumerate(rows) for point in _points(members, x, varied)
    )
    points = points.reindex(columns=points.columns.union(_OPTIONAL, sort=False))
    is_by_size = x != SIZE and not has_one_size
    if is_by_size:
        is_shared = _at_shared_sizes(points)
        points = points[is_shared]
        if not is_shared.all():
            remarks.append("Sizes that only some points of a line have are left out.")
    curves, places = _curves(points, is_by_size, settings)
    if len(curves) > _MOST_CURVES:
        remarks.append(f"Only the first {_MOST_CURVES} of {count(len(curves))} lines are drawn.")
    points = points.assign(curve=places).sort_values("x", kind="stable", ignore_index=True)
    points = points[points["curve"] < _MOST_CURVES]
    if points["x"].isna().all():  # all that have the key were left out
        return chart_of(series, replace(settings, x=SIZE))
    title, row_titles = _titles([members[0].configuration for members in rows], varied)
    if x != SIZE and has_one_size:
        title += f", n = {count(points['n'].iloc[0])}"
    measures = [name for name in settings.panels or () if name in MEASURES]
    groups = [group for name in measures for group in groups_of(points, name)]
    words = words_in(x, title, *row_titles, *points["name"], *groups, *(each.test for each in configurations))
    words = words.union(*map(words_of, series))
    title = settings.renamed(title) if settings.title is None else settings.title
    row_titles, curves = list(map(settings.renamed, row_titles)), curves[:_MOST_CURVES]
    texts = [title, *row_titles, *(each.label for each in curves), *map(settings.renamed, [x, *groups])]
    texts += [settings.xlabel or "", *(settings.titles or {}).values(), *(settings.ylabels or {}).values()]
    return Chart(title, x, curves, row_titles, points, remarks, settings, words, fonts_for(texts))


def series_colours(results: StudyResults, settings: ReportSettings) -> dict[str, str]:
    """By label, as `#RRGGBB`. A series that has a curve for each size gets that of its largest."""
    drawn = {
        label: chart.curves[place].colour
        for chart in charts_of(results.series, settings).values()
        for label, place in chart.points.groupby("series")["curve"].min().items()
    }
    return {each.label: drawn.get(each.label, _NOT_DRAWN) for each in results.series}


def groups_of(points: pd.DataFrame, measure: str) -> list[str]:
    """Those for which the trials recorded that measure."""
    columns = dict.fromkeys(
        name for each in points["source"] for name in each.trials.dropna(axis=1, how="all")
    )
    return [name[len(measure) + 1 : -1] for name in columns if name.startswith(f"{measure}(")]


def _fixed(configuration: Configuration, section: str, varied: Collection[str]) -> dict[str, str]:
    swept = configuration.swept
    return {key: swept[key] for key in swept if section_of(key) == section and key not in varied}


def _problem(configuration: Configuration, varied: Collection[str]) -> Hashable:
    """A table or constraint that changes within the row is known by the rest of its keys."""
    changing = {section_of(key) for key in varied if key in configuration.swept}
    parts: list[Hashable] = []
    for section, part in zip(_PROBLEM, configuration.problem, strict=True):
        if section in changing:
            parts.append(tuple(_fixed(configuration, section, varied).items()))
        else:
            parts.append(part)
    return tuple(parts)


def _points(members: list[Series], x: str, varied: Collection[str]) -> list[dict[str, Any]]:
    """One row's. A series that has no number for the key has NaN as its `x`."""
    points = []
    seen = Counter[tuple[str, str]]()
    for series in members:
        configuration = series.configuration
        number = swept_number(configuration.swept.get(x))
        unsaid = {key for section in _PROBLEM for key in _fixed(configuration, section, varied)}
        if not math.isnan(number):
            unsaid.add(x)
        name = _label(configuration, unsaid)
        seen[name, str(number)] += 1
        twin = ""
        if seen[name, str(number)] > 1:
            twin = f" #{seen[name, str(number)]}"
        shared = {
            "series": series.label,
            "name": name + twin,  # equal for points that differ only in x and n
            "frontier": _label(configuration, {*unsaid, *TOLERANCES}) + twin,
            "is_ratio": configuration.settings.get("constraint.name") == "disparate_impact",
            "is_tight": configuration.has_diagnostic_bound,
            "source": series,
            "rows_needed": series.rows_needed.estimate,
            "tolerance": configuration.tolerance if configuration.swept.keys() & TOLERANCES else None,
            "delta": configuration.delta if configuration.has_safety_test or x != "delta" else None,
        }
        for figures in series.summary.to_dict("records"):
            place = figures["n"] if x == SIZE else number
            points.append(figures | shared | {"x": place})
    return points


def _label(configuration: Configuration, unsaid: set[str]) -> str:
    said = {key: value for key, value in configuration.swept.items() if key not in unsaid}
    if said == configuration.swept:
        return configuration.label
    return label_of(configuration.algorithm, said)


def _at_shared_sizes(points: pd.DataFrame) -> pd.Series:
    """A search gives each series sizes of its own, which would be so many curves of one point."""
    alike = [points["row"], points["name"]]
    holders = points.groupby([*alike, points["n"]])["n"].transform("size")
    return holders == holders.groupby(alike).transform("max")


def _curves(
    points: pd.DataFrame, is_by_size: bool, settings: ReportSettings
) -> tuple[list[Curve], list[int]]:
    """With each point's curve. A family's are shades of one colour, which the first has in full.

    A family is a name's sizes, or else an algorithm's few tolerances or other settings.
    """
    keys = list(zip(points["name"], points["n"] * is_by_size, strict=True))
    jobs = {key: each.configuration for key, each in zip(keys, points["source"], strict=True)}
    by_algorithm = Counter(each.algorithm for each in jobs.values())
    shares_colours = not is_by_size and len(by_algorithm) > 1 and max(by_algorithm.values()) <= _MOST_SHADES
    families: dict[str, list[tuple[str, int]]] = {}
    for key, job in jobs.items():
        families.setdefault(job.algorithm if shares_colours else key[0], []).append(key)
    palette = colours(min(len(families), _MOST_CURVES))
    curves: dict[tuple[str, int], Curve] = {}
    for number, family in enumerate(families.values()):
        for at, (name, size) in enumerate(sorted(family, key=lambda key: -key[1])):
            label = settings.shown(jobs[name, size], name) + f", n={count(size)}" * is_by_size
            shade = paler(palette[number % len(palette)], _PALEST * at / max(len(family) - 1, 1.5))
            curves[name, size] = Curve(label, shade, _MARKERS[len(curves) % len(_MARKERS)])
    places = {key: at for at, key in enumerate(curves)}
    return list(curves.values()), [places[key] for key in keys]


def _titles(rows: list[Configuration], varied: Collection[str]) -> tuple[str, list[str]]:
    """What all the rows share, and the rest of each."""
    words = [_words(each, varied) for each in rows]
    shared = [word for word in words[0] if all(word in each for each in words)]
    titles = [", ".join(word for word in each if word not in shared) for each in words]
    if len(set(titles)) < len(titles):  # such as two files of one name
        titles = [
            ", ".join(
                f"{key}={value}" for part in _PROBLEM for key, value in _fixed(each, part, varied).items()
            )
            for each in rows
        ]
    return ", ".join(shared) or "Study", titles


def _words(configuration: Configuration, varied: Collection[str]) -> list[str]:
    constraint = configuration.constraint
    builder = configuration.settings.get("constraint.name")
    file = configuration.swept.get("constraint", constraint)
    if builder and any(key in varied and key in configuration.swept for key in TOLERANCES):
        constraint = builder.replace("_", " ")
    elif not builder and file != constraint:
        constraint = f"{file.rpartition('/')[2].replace('_', ' ')}: {constraint}"
    words = []
    for section, name in zip(_PROBLEM, (configuration.data, constraint), strict=True):
        options = _fixed(configuration, section, {*varied, *_SAID_BY_NAMES, *TOLERANCES})
        words += [name, *(f"{key}={value}" for key, value in options.items())]
    return list(filter(None, words))


@dataclass(frozen=True, eq=False)
class Axis:
    """The x axis that the panels share: the sizes, or a swept number."""

    key: str
    values: np.ndarray  # distinct and rising
    room: int  # for this many characters of tick labels
    name: str  # the key, as it is shown
    own_label: str | None

    @cached_property
    def is_log(self) -> bool:
        """For sizes, and for numbers that it spreads more evenly."""
        values = self.values
        if self.key == SIZE:
            return True
        if len(values) < 3 or values[0] <= 0 or values[-1] < 10 * values[0]:
            return False
        return bool(_widest_gap(np.log(values)) < _widest_gap(values))

    @property
    def label(self) -> str:
        if self.own_label is not None:
            return self.own_label
        if self.is_log:
            return f"{self.name} (log scale)"
        return self.name

    @cached_property
    def is_crowded(self) -> bool:
        places = self._places(self.values)
        return len(places) > 6 and bool(np.diff(places).min() < _CROWDED * np.ptp(places))

    def aside(self, x: np.ndarray, curve: int, curves: int) -> np.ndarray:
        """Moved a little, so that equal results do not hide each other."""
        steps = np.diff(self._places(self.values))
        # Each cluster stays well clear of the next. A single one may fill the panel.
        spread = 1.6
        if len(steps):
            spread = min(0.35 * steps.min(), 0.014 * steps.sum() * curves)
        shift = spread * (curve - (curves - 1) / 2) / curves
        if self.is_log:
            return x * np.exp(shift)
        return x + shift

    def apply(self, axes: Axes) -> None:
        places = self._places(self.values)
        share = 0.05 if self.is_crowded else 0.1
        margin = share * np.ptp(places) or 1.0
        ends = np.array([places[0] - margin, places[-1] + margin])
        ticks = self._ticks()
        labels = self._tick_labels(ticks, np.ptp(ends) / self.room)
        if self.is_log:
            axes.set_xscale("log")
            axes.xaxis.set_minor_locator(NullLocator())
            ends = np.exp(ends)
        axes.set_xticks(ticks, labels)
        axes.set_xlabel(self.label)
        axes.set_xlim(*ends)

    def _tick_labels(self, ticks: np.ndarray, width_of_character: float) -> list[str]:
        """Where labels would touch, only every second or third tick gets one."""
        labels = [short(tick) for tick in ticks]
        reach = np.array([(len(label) + 0.6) * width_of_character / 2 for label in labels])
        starts, stops = self._places(ticks) - reach, self._places(ticks) + reach
        step = 1
        while (starts[::step][1:] < stops[::step][:-1]).any():
            step += 1
        thinned = [""] * len(labels)
        thinned[::step] = labels[::step]
        return thinned

    def _places(self, values: np.ndarray) -> np.ndarray:
        return np.log(values) if self.is_log else values

    def _ticks(self) -> np.ndarray:
        """The values themselves, or round numbers."""
        are_round = all(len(short(each)) <= 4 for each in self.values)
        if not self.is_crowded and (are_round or self.key != SIZE or self.values[-1] < 10 * self.values[0]):
            return self.values
        low, high = self.values[[0, -1]]
        ticks = np.array(MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high))
        if self.is_log and high > 10 * low:
            powers = 10 ** np.arange(np.floor(np.log10(low)), np.log10(high) + 0.5)
            ticks = powers
            if high <= 500 * low:
                ticks = np.outer(powers, [1, 3]).ravel()
        return ticks[(ticks >= low) & (ticks <= high)]


def short(number: float) -> str:
    for unit, suffix in ((1_000_000, "M"), (1_000, "k")):
        if number >= unit and number % (unit // 10) == 0:
            return f"{number / unit:g}{suffix}"
    return significant(number)


def _widest_gap(places: np.ndarray) -> float:
    return float(np.diff(places).max() / np.ptp(places))
