"""A study's tables for a paper."""

import math
import unicodedata
from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd

from ..study.configuration import Quality
from ..study.results import ROWS_NEEDED, Contest, StudyResults, quality_of, title_of
from ..study.series import Series
from ..study.summary import ENDS
from .settings import ReportSettings
from .text import count, one_line
from .verdict import contest_title, ranking_rows, scored_at

# LaTeX sets < > | and " as other signs, and reads [ and * after a row.
_ESCAPES = {each: f"\\{each}" for each in "&%$#_{}"} | {each: f"{{{each}}}" for each in "[]*"}
_SIGNS = {"\\": "backslash", "~": "asciitilde", "^": "asciicircum", "|": "bar", "<": "less", ">": "greater"}
_ESCAPES |= {each: rf"\text{name}{{}}" for each, name in _SIGNS.items()}
_ESCAPES |= {'"': "''", "–": "--", "−": "$-$", "≤": r"$\le$", "≥": r"$\ge$"}
_ESCAPES |= {
    letter: rf"$\{unicodedata.name(letter).split()[-1].lower().replace('lamda', 'lambda')}$"
    for letter in "αβγδεζηθικλμνξπρστυφχψω"
}
_MOST_LINES = 45  # in one tabular, which cannot break across pages
_WIDE = 4.7  # inches, of a plain article's text. In less, an interval goes under its figure.
_RANKING = {
    "times the leader's": "Times the\nleader's",
    "most violations": "Most\nviolations\n(95% interval)",
}


def latex_tables(results: StudyResults, settings: ReportSettings) -> str:
    """A table for each ranking, and for each series its rates, its constraints' and its test table's."""
    parts = [r"% The ranking, then the rates with their 95% intervals. Needs \usepackage{booktabs}."]
    order = settings.ordered(results.series)
    for contest in sorted(results.contests, key=lambda own: min(order.index(each.series) for each in own)):
        heading = _heading(contest, results, settings)
        parts += _tabulars(heading, _ranking(contest, results, settings), settings, is_ranking=True)
    for each in order:
        for about, table in _rates(each, quality_of(results.series), settings.renamed):
            heading = ", ".join(filter(None, [settings.shown(each.configuration, each.label), about]))
            parts += _tabulars(heading, table, settings)
    return "\n".join(parts)


def _heading(contest: Contest, results: StudyResults, settings: ReportSettings) -> str:
    deltas = ", ".join(f"{each:g}" for each in sorted({each.series.configuration.delta for each in contest}))
    titles = [title_of([each.series for each in own]) for own in (contest, *results.contests)]
    title = (
        settings.renamed(titles[0])
        if titles.count(titles[0]) == 2
        else contest_title(contest, settings.renamed)
    )
    title += ", " * bool(contest[0].score_sizes) + scored_at(contest)
    if any(each.series.configuration.is_approximate for each in contest):
        return f"{title}, δ = {deltas} (approximate under the t test)"
    return f"{title}, δ = {deltas}"


def _ranking(contest: Contest, results: StudyResults, settings: ReportSettings) -> pd.DataFrame:
    table = pd.DataFrame(ranking_rows(contest, results.rank_by, settings.shown)).drop(columns="mean NSF")
    table["most violations"] = table["most violations"].str.replace("-", "–")
    if results.rank_by != ROWS_NEEDED:
        table = table.drop(columns=["rows needed", "95% interval", "times the leader's"])
    elif settings.width < _WIDE:
        rows, interval = table["rows needed"], table.pop("95% interval")
        table["rows needed"] = rows.where(rows == interval, rows + " (" + interval + ")")
        table = table.drop(columns="times the leader's")
    return table.rename(
        columns=lambda name: _RANKING.get(name, name[0].upper() + name[1:].replace(" ", "\n"))
    )


def _rates(
    series: Series, quality: Quality, renamed: Callable[[str], str]
) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each with what it is about, besides the series."""
    form, g_form = ("#.3g", "#.3g") if quality.has_label_units else (".1f", ".3f")

    def table(columns: dict[str, tuple[Any, ...]]) -> pd.DataFrame:
        return pd.DataFrame(
            {"n": count(row["n"]), "Trials": count(row["trials"] - row["errors"])}
            | {heading: _with_interval(row, *cell) for heading, cell in columns.items()}
            for row in series.summary.to_dict("records")
        )

    def truth(violations: str, g: str) -> dict[str, tuple[Any, ...]]:
        return {"Violation (%)": (violations, ".1f"), "g": (g, g_form, 1)}

    rates = {
        "NSF (%)": ("nsf_rate", ".0f"),
        "Useful (%)": ("useful_rate", ".0f"),
        "Violation (%)": ("violation_rate", ".1f"),
    }
    yield "", table(rates | {quality.heading: (quality.column, form, quality.scale)})
    for number, name in enumerate(series.configuration.constraints, 1):
        yield renamed(name), table(truth(f"violation_rate_{number}", f"true_g_{number}"))
    if test := series.configuration.test:
        scored = {quality.heading: (f"test_{quality.column}", form, quality.scale)}
        yield f"on the test table ({renamed(test)})", table(truth("test_violation_rate", "test_g") | scored)


def _with_interval(row: dict[str, float], name: str, form: str, scale: int = 100) -> str:
    figure, low, high = (scale * row.get(name + end, math.nan) for end in ENDS)
    if math.isnan(figure):
        return "--"
    figures = [format(each, form).replace("-", "−", each < 0) for each in (figure, low, high)]
    if math.isnan(low):
        return figures[0]
    return f"{figures[0]} ({figures[1]}{' to ' if low < 0 else '--'}{figures[2]})"


def _tabulars(
    heading: str, table: pd.DataFrame, settings: ReportSettings, is_ranking: bool = False
) -> Iterator[str]:
    """A ranking's second column, of names, wraps. All others hold figures."""
    cells, headers, formats = table.map(_escaped), list(table), ["r"] * table.shape[1]
    style, most = r"\footnotesize\tabcolsep=3pt", _MOST_LINES
    if settings.width < _WIDE:
        style, most = r"\scriptsize\tabcolsep=2pt", _MOST_LINES // 2
        cells, headers = table.map(_over_its_interval), [each.replace(" (", "\n(") for each in headers]
    if is_ranking:
        formats[:2] = ["l", "p{7em}"]
        cells["Algorithm"] = table["Algorithm"].map(_escaped).str.replace("/", r"\slash{}")
    headers = [rf"\shortstack[r]{{{_lines(each)}}}" for each in headers]
    width = f"{min(settings.width, _WIDE):g}in"
    title = rf"\rlap{{\parbox[t]{{{width}}}{{\raggedright\itshape {_escaped(heading)}\strut}}}}"
    for start in range(0, len(cells), most):
        rows = [" & ".join(row) + r" \\" for row in [headers, *cells[start : start + most].to_numpy()]]
        yield "\n".join(
            [
                rf"{{\noindent{style}\hyphenpenalty=10000",
                rf"\begin{{tabular*}}{{{width}}}{{@{{\extracolsep{{\fill}}}}{''.join(formats)}@{{}}}}",
                r"\toprule",
                rf"\multicolumn{{{len(headers)}}}{{@{{}}l@{{}}}}{{{title}}} \\",
                *(rows[0], r"\midrule", *rows[1:], r"\bottomrule"),
                r"\end{tabular*}\par}\bigskip",
                "",
            ]
        )


def _over_its_interval(text: str) -> str:
    lines = _lines(text.replace(" (", "\n("))
    return rf"\begin{{tabular}}[t]{{@{{}}r@{{}}}}{lines}\end{{tabular}}" if " (" in text else lines


def _lines(text: str) -> str:
    return r"\\".join(map(_escaped, text.split("\n")))


def _escaped(text: str) -> str:
    return one_line(text).translate(str.maketrans(_ESCAPES))
