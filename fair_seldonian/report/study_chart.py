"""What a study's figure consists of: its x axis, a row for each problem, and the lines that join the series."""

import math
from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ..study.configuration import WHOLE_TABLE, Configuration, label_of, numeric_keys, swept_number
from ..study.series import Series
from .palette import colours, marker, paler
from .text import count

SIZE = "n"
TOLERANCES = ("constraint.epsilon", "constraint.ratio")
_PROBLEM = ("data", "constraint")  # the sections of the config that state one
_SAID_BY_NAMES = {*_PROBLEM, "data.name", "data.path", "constraint.name", "constraint.expression"}
_MOST_LINES, _MOST_ROWS = 132, 12
_PALEST = 0.65  # of the smallest size's line


@dataclass(frozen=True)
class Line:
    label: str
    colour: str
    marker: str


@dataclass(frozen=True, eq=False)
class Chart:
    title: str
    x: str  # SIZE, or a swept key
    lines: list[Line]  # each looks the same in every row
    rows: list[str]  # their titles
    # The summary's rows, with the columns of `_points`, and their `row` and `line` as places in those lists.
    points: pd.DataFrame
    remarks: list[str]  # on what is left out, or could mislead


def chart_of(series: Sequence[Series], x: str | None) -> Chart:
    configurations = [each.configuration for each in series]
    numbers = numeric_keys(each.swept for each in configurations)
    has_one_size = len({size for each in series for size in each.summary["n"]}) == 1
    if x not in (SIZE, *numbers):
        x = _best_axis(numbers, configurations) if numbers and has_one_size else SIZE
    varied = {x, *(key for key in TOLERANCES if key in numbers)}  # within one row
    problems: dict[Hashable, list[Series]] = {}
    for each in series:
        problems.setdefault(_problem(each.configuration, varied), []).append(each)
    rows, remarks = list(problems.values())[:_MOST_ROWS], []
    if len(rows) < len(problems):
        remarks.append(f"Only the first {_MOST_ROWS} of {count(len(problems))} problems are drawn.")

    if any(each.scored_on == WHOLE_TABLE for each in configurations):
        remarks.append("Studies of an earlier release were scored on the whole table, trained rows included.")
    if any(each.is_approximate for each in configurations):
        remarks.append("The t test is approximate: neither its bounds nor δ are guaranteed.")

    points = pd.DataFrame(
        point | {"row": row} for row, members in enumerate(rows) for point in _points(members, x, varied)
    )
    is_by_size = x != SIZE and not has_one_size
    if is_by_size and not (is_shared := _at_shared_sizes(points)).all():
        points = points[is_shared]
        remarks.append("Sizes that only some points of a line have are left out.")
    lines, places = _lines(points, is_by_size)
    if len(lines) > _MOST_LINES:
        remarks.append(f"Only the first {_MOST_LINES} of {count(len(lines))} lines are drawn.")
    points = points.assign(line=places).sort_values("x", kind="stable", ignore_index=True)
    points = points[points["line"] < _MOST_LINES]
    if points["x"].isna().all():  # all that have the key were left out
        return chart_of(series, SIZE)
    title, row_titles = _titles([members[0].configuration for members in rows], varied)
    if x != SIZE and has_one_size:
        title += f", n = {count(points['n'].iloc[0])}"
    return Chart(title, x, lines[:_MOST_LINES], row_titles, points, remarks)


def _best_axis(numbers: list[str], configurations: list[Configuration]) -> str:
    """A tolerance, or else the key with the most values."""
    return max(
        numbers,
        key=lambda key: (
            key in TOLERANCES,
            len({each.swept[key] for each in configurations if key in each.swept}),
        ),
    )


def _section(key: str) -> str:
    return key.partition(".")[0]


def _fixed(configuration: Configuration, section: str, varied: Collection[str]) -> dict[str, str]:
    swept = configuration.swept
    return {key: swept[key] for key in swept if _section(key) == section and key not in varied}


def _problem(configuration: Configuration, varied: Collection[str]) -> Hashable:
    """A table or constraint that changes within the row is known by the rest of its keys."""
    changing = {_section(key) for key in varied if key in configuration.swept}
    return tuple(
        tuple(_fixed(configuration, section, varied).items()) if section in changing else part
        for section, part in zip(_PROBLEM, configuration.problem, strict=True)
    )


def _points(members: list[Series], x: str, varied: Collection[str]) -> list[dict[str, Any]]:
    """One row's. A series that has no number for the key has NaN as its `x`."""
    points, seen = [], Counter[tuple[str, str]]()
    for series in members:
        configuration = series.configuration
        number = swept_number(configuration.swept.get(x))
        unsaid = {key for section in _PROBLEM for key in _fixed(configuration, section, varied)}
        unsaid |= set() if math.isnan(number) else {x}
        family = _label(configuration, unsaid)
        seen[family, str(number)] += 1
        twin = f" #{times}" if (times := seen[family, str(number)]) > 1 else ""
        shared = {
            "series": series.label,
            "is_ratio": configuration.settings.get("constraint.name") == "disparate_impact",
            "family": family + twin,  # those that differ only in x and n
            "frontier": _label(configuration, {*unsaid, *TOLERANCES}) + twin,
            "tolerance": configuration.tolerance if set(TOLERANCES) & {*configuration.swept} else None,
            "delta": configuration.delta if configuration.has_safety_test or x != "delta" else None,
            "majority": configuration.majority_accuracy,
            "loss": configuration.loss,
            "is_tight": configuration.settings.get("variant") == "tight",
            "reference_cost": configuration.yardstick and configuration.yardstick["cost"],
            "constant": configuration.yardstick and configuration.yardstick["blind_cost"],
            "reference": "given rule" if (configuration.yardstick or {}).get("is_given") else "no constraint",
            "rows_needed": series.rows_needed.estimate,
        }
        points += [
            figures | shared | {"x": figures["n"] if x == SIZE else number}
            for figures in series.summary.to_dict("records")
        ]
    return points


def _label(configuration: Configuration, unsaid: set[str]) -> str:
    said = {key: value for key, value in configuration.swept.items() if key not in unsaid}
    return configuration.label if said == configuration.swept else label_of(configuration.algorithm, said)


def _at_shared_sizes(points: pd.DataFrame) -> pd.Series:
    """A search gives each series sizes of its own, which would be so many lines of one point."""
    family = [points["row"], points["family"]]
    holders = points.groupby([*family, points["n"]])["n"].transform("size")
    return holders == holders.groupby(family).transform("max")


def _lines(points: pd.DataFrame, is_by_size: bool) -> tuple[list[Line], list[int]]:
    """With each point's line. A family's sizes are shades of its colour, which the largest has in full."""
    families = points.groupby("family", sort=False)["n"].unique()
    palette, lines, places = colours(min(len(families), _MOST_LINES)), list[Line](), {}
    for number, (family, sizes) in enumerate(families.items()):
        colour = palette[number % len(palette)]
        for at, size in enumerate(sorted(sizes, reverse=True)):
            if is_by_size or not at:
                label = f"{family}, n={count(size)}" if is_by_size else family
                lines.append(
                    Line(label, paler(colour, _PALEST * at / max(len(sizes) - 1, 1.5)), marker(len(lines)))
                )
            places[family, size] = len(lines) - 1
    return lines, [places[key] for key in zip(points["family"], points["n"], strict=True)]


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
    constraint, builder = configuration.constraint, configuration.settings.get("constraint.name")
    if builder and any(key in varied and key in configuration.swept for key in TOLERANCES):
        constraint = builder.replace("_", " ")
    elif not builder and (file := configuration.swept.get("constraint", constraint)) != constraint:
        constraint = f"{file.rpartition('/')[2].replace('_', ' ')}: {constraint}"
    words = []
    for section, name in zip(_PROBLEM, (configuration.data, constraint), strict=True):
        options = _fixed(configuration, section, {*varied, *_SAID_BY_NAMES, *TOLERANCES})
        words += [name, *(f"{key}={value}" for key, value in options.items())]
    return list(filter(None, words))
