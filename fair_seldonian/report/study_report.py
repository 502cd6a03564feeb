"""A study's report: its page with the figure, and its tables for a paper."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from ..files import replacing, write_text
from ..study.configuration import (
    ACCURACY,
    CHANGED,
    COST,
    HELD_OUT,
    MSE,
    Configuration,
    Quality,
    shared_quality,
)
from ..study.results import Contest, StudyResults
from ..study.summary import CONFIDENCE, ENDS
from .study_figure import rendered_study
from .text import count, data_uri, one_line, page
from .verdict import bound_notes, contest_title, ranking_rows, verdict

# pandas' own escapes leave out < > | and ", which LaTeX sets as other signs, and [ and *, which it reads after a row.
_LATEX_ESCAPES = str.maketrans(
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
_MOST_LATEX_ROWS = 45  # in one tabular, which cannot break across pages
_SMALL_TYPE = r"{\noindent\footnotesize\tabcolsep=4pt\hyphenpenalty=10000"
_LATEX_RANKING = {
    "rank": "Rank",
    "algorithm": "Algorithm",
    "rows needed": "Rows\nneeded",
    "95% interval": "95%\ninterval",
    "times the leader's": "Times the\nleader's",
    "most violations": "Worst\nviolation\n(95% interval)",
}


def write_study_report(
    results: StudyResults, folder: Path, *, x: str | None = None, history: pd.DataFrame | None = None
) -> str:
    """Write study.png, study.pdf and report.html. Returns the figure's characters that no installed font has."""
    png, pdf, lacking = rendered_study(results, x)
    for name, content in (("study.png", png), ("study.pdf", pdf)):
        with replacing(folder / name) as draft:
            draft.write_bytes(content)

    series = results.series
    shared_settings, own_settings = _settings([job for each in series for job in each.jobs])
    text = page(
        "study.html",
        title=results.title,
        figure=data_uri(png, "image/png"),
        contests=[
            {"title": contest_title(contest), "ranking": ranking_rows(contest), "sentences": said}
            for contest, said in zip(results.contests, verdict(results), strict=True)
        ],
        notes=results.notes,
        bound_notes=bound_notes(series),
        history=history,
        pairs={
            pair: rows.to_dict("records")
            for pair, rows in results.pairs.groupby(["algorithm", "versus"], sort=False)
        },
        configurations={
            each.label: each.summary.join(each.fit_seconds, on="n").to_dict("records") for each in series
        },
        trials=results.summary["trials"].sum(),
        errors=results.summary["errors"].sum(),
        deltas=sorted({each.configuration.delta for each in series}),
        over_delta=[each for contest in results.contests for each in contest if each.sizes_over_delta],
        confidence=f"{CONFIDENCE:.0%}",
        shared_settings=shared_settings,
        own_settings=own_settings,
        **_scoring([each.configuration for each in series]),
    )
    write_text(folder / "report.html", text)
    return lacking


def _scoring(configurations: list[Configuration]) -> dict[str, Any]:
    """What the page says of how models are judged, and against what."""
    qualities = [each.quality for each in configurations]
    # The page is worded for one of them: an objective of the user's, or else accuracy.
    foremost = [each for each in qualities if each in (COST, CHANGED)]
    foremost += [each for each in (ACCURACY, MSE) if each in qualities]
    references = [each.reference_model for each in configurations]
    are_given = [bool(each and each["is_given"]) for each in references]
    if all(are_given):
        reference_name = "the given rule"
    elif any(are_given):
        reference_name = "each one's own rule"
    else:
        reference_name = "logistic regression"
    quality = foremost[0]
    return {
        "quality": quality,
        "paired": ACCURACY if quality == CHANGED else quality,  # decisions changed have no paired difference
        "qualities": {each.column for each in qualities},
        "is_held_out": all(each.scored_on == HELD_OUT for each in configurations),
        "majority_accuracy": _agreed([each.majority_accuracy for each in configurations]),
        "reference_model": _agreed(references),
        "reference": reference_name,
    }


def _agreed(values: list[Any]) -> Any:
    """None if they differ."""
    return values[0] if values.count(values[0]) == len(values) else None


def _settings(jobs: list[Configuration]) -> tuple[dict[str, str], list[tuple[str, dict[str, str]]]]:
    """Those that all the jobs share, and each job's others."""
    shared = {
        key: value
        for key, value in jobs[0].settings.items()
        if all(job.settings.get(key) == value for job in jobs)
    }
    own = [
        (job.label, {key: value for key, value in job.settings.items() if key not in shared}) for job in jobs
    ]
    return shared, [(label, settings) for label, settings in own if settings]


def latex_tables(results: StudyResults) -> str:
    """A table for each ranking, and one for each series' rates. They fit the text of a plain article."""
    parts = [r"% The ranking, then the rates with their 95% intervals. Needs \usepackage{booktabs}."]
    for contest in results.contests:
        ranking = pd.DataFrame(ranking_rows(contest))[list(_LATEX_RANKING)].rename(columns=_LATEX_RANKING)
        parts += _tabulars(_heading(contest), ranking, "lp{7em}rrrr")
    quality = shared_quality(each.configuration.quality for each in results.series)
    for each in results.series:
        rates = pd.DataFrame(_rate_cells(row, quality) for row in each.summary.to_dict("records"))
        parts += _tabulars(each.label, rates, "rrrrrr")
    return "\n".join(parts)


def _heading(contest: Contest) -> str:
    deltas = ", ".join(f"{each:g}" for each in sorted({each.series.configuration.delta for each in contest}))
    heading = f"{contest_title(contest)}, δ = {deltas}"
    if any(each.series.configuration.is_approximate for each in contest):
        return f"{heading} (approximate under the t test)"
    return heading


def _rate_cells(row: dict[str, float], quality: Quality) -> dict[str, str]:
    form = "#.3g" if quality.has_label_units else ".1f"
    return {
        "n": count(row["n"]),
        "Trials": count(row["trials"] - row["errors"]),
        "NSF (%)": _with_interval(row, "nsf_rate", ".0f"),
        "Useful (%)": _with_interval(row, "useful_rate", ".0f"),
        "Violation (%)": _with_interval(row, "violation_rate", ".1f"),
        quality.heading: _with_interval(row, quality.column, form, quality.scale),
    }


def _with_interval(row: dict[str, float], name: str, form: str, scale: int = 100) -> str:
    figure, low, high = (scale * row[name + end] for end in ENDS)
    if math.isnan(figure):
        return "--"
    if math.isnan(low):
        return format(figure, form)
    return f"{figure:{form}} ({low:{form}}--{high:{form}})"


def _tabulars(heading: str, table: pd.DataFrame, column_format: str) -> Iterator[str]:
    title = rf"\textit{{{_latex_escaped(heading)}}}"
    headers = [r"\shortstack[r]{" + r"\\".join(map(_latex_escaped, each.split("\n"))) + "}" for each in table]
    table = table.set_axis(pd.MultiIndex.from_product([[title], headers]), axis="columns")
    for start in range(0, len(table), _MOST_LATEX_ROWS):
        styler = table[start : start + _MOST_LATEX_ROWS].style.hide().format(_latex_escaped)
        tabular = styler.to_latex(
            column_format=column_format, hrules=True, sparse_columns=True, multicol_align="p{34em}"
        )
        yield "\n".join([_SMALL_TYPE, tabular.rstrip() + r"\par}\bigskip", ""])


def _latex_escaped(text: str) -> str:
    return one_line(text).translate(_LATEX_ESCAPES)
