"""A study's ranking and rates as tables for a paper. They need the booktabs package."""

import math
from collections.abc import Iterable, Iterator, Sequence

from ..study.findings import Findings
from ..study.ranking import Contest
from ..study.series import Series
from .text import count, visible
from .verdict import contest_title, ranking_rows

_ESCAPES = str.maketrans(
    {each: f"\\{each}" for each in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "[": "{[}",
        "]": "{]}",
        "*": "{*}",
        '"': "''",
        "–": "--",
        "δ": r"$\delta$",
    }
)


_MOST_LINES = 45  # in one tabular, which cannot break across pages
_RANKING = ("Rank", "Algorithm", "Rows\nneeded", "95%\ninterval", "Times the\nleader's", "Worst\nviolation")
_RATES = ("n", "Trials", "NSF (%)", "Useful (%)", "Violation (%)")
_QUALITIES = {"accuracy": "Accuracy (%)", "cost": "Cost, 100 rows", "changed": "Changed (%)", "mse": "MSE"}

_Section = tuple[str, list[list[str]]]  # a heading and its rows


def latex_tables(findings: Findings) -> str:
    """They fit the text of a plain article."""
    rankings = [(_heading(contest), _ranking_rows(contest)) for contest in findings.contests]
    losses = {each.configuration.loss or "accuracy" for each in findings.series}
    quality = losses.pop() if len(losses) == 1 else "accuracy"
    rates = [(each.label, _rate_rows(each, quality)) for each in findings.series]
    return "\n".join(
        [
            r"% The ranking, then the rates with their 95% intervals. Needs \usepackage{booktabs}.",
            *_tables(_RANKING, r"lp{8.5em}rrrr", rankings),
            *_tables((*_RATES, _QUALITIES[quality]), "rrrrrr", rates),
        ]
    )


def _heading(contest: Contest) -> str:
    deltas = ", ".join(f"{each:g}" for each in sorted({each.series.configuration.delta for each in contest}))
    heading = f"{contest_title(contest)}, δ = {deltas}"
    if any(each.series.configuration.is_approximate for each in contest):
        return f"{heading} (approximate under the t test)"
    return heading


def _ranking_rows(contest: Contest) -> list[list[str]]:
    return [[cell for name, cell in row.items() if name != "mean NSF"] for row in ranking_rows(contest)]


def _rate_rows(series: Series, quality: str) -> list[list[str]]:
    places = {"nsf_rate": 0, "useful_rate": 0, "violation_rate": 1, quality: 1}
    return [
        [count(row["n"]), count(row["trials"] - row["errors"])]
        + [_with_interval(row, name, each) for name, each in places.items()]
        for row in series.summary.to_dict("records")
    ]


def _with_interval(row: dict, name: str, places: int) -> str:
    scale, form = (1, "#.3g") if name == "mse" else (100, f".{places}f")
    figure, low, high = (
        "--" if math.isnan(row[name + end]) else format(scale * row[name + end], form)
        for end in ("", "_low", "_high")
    )
    return figure if low == "--" else f"{figure} ({low}--{high})"


def _tables(headers: Sequence[str], columns: str, sections: Iterable[_Section]) -> Iterator[str]:
    pages: list[list[str]] = []
    for heading, rows in sections:
        for start in range(0, len(rows), _MOST_LINES):
            title = rf"\multicolumn{{{len(headers)}}}{{p{{34em}}}}{{\textit{{{_escaped(heading)}}}}} \\"
            lines = [r"\midrule", title, *map(_row, rows[start : start + _MOST_LINES])]
            if not pages or len(pages[-1]) + len(lines) > _MOST_LINES:
                pages.append([])
            pages[-1] += lines
    stacked = (r"\shortstack[r]{" + r"\\".join(map(_escaped, each.split("\n"))) + "}" for each in headers)
    top = [
        r"{\noindent\footnotesize\tabcolsep=4pt\hyphenpenalty=10000",
        rf"\begin{{tabular}}{{{columns}}}",
        r"\toprule",
        " & ".join(stacked) + r" \\",
    ]
    for lines in pages:
        yield "\n".join([*top, *lines, r"\bottomrule", r"\end{tabular}\par}\bigskip", ""])


def _row(cells: Sequence[str]) -> str:
    return " & ".join(map(_escaped, cells)) + r" \\"


def _escaped(text: str) -> str:
    return " ".join(visible(text).split()).translate(_ESCAPES)
