"""A study's results on the terminal."""

import math
from pathlib import Path

import pandas as pd

from fair_seldonian.report.verdict import bound_notes, contest_title, ranking_rows, verdict
from fair_seldonian.study.configuration import MSE, Quality, shared_quality
from fair_seldonian.study.results import StudyResults

from ..runtime.terminal import figure, print_table
from .studies import JobResult


def summary_rows(summary: pd.DataFrame, quality: Quality) -> list[dict[str, str]]:
    return [
        {
            "algorithm": row["algorithm"],
            "n": f"{row['n']:,}",
            "NSF": figure(row["nsf_rate"], ".0%"),
            "violation (95% interval)": _with_interval(
                *(row[f"violation_rate{end}"] for end in ("", "_low", "_high"))
            ),
            "useful": figure(row["useful_rate"], ".0%"),
            **{
                name.replace("_", " "): figure(row[name])
                for name in (quality.column, "predicted_bound", "actual_bound")
            },
        }
        for row in summary.to_dict("records")
    ]


def _with_interval(rate: float, low: float, high: float) -> str:
    """Over a few trials, a rate above δ is often chance."""
    return "-" if math.isnan(rate) else f"{rate:.1%} ({100 * low:.1f}-{100 * high:.1f})"


def print_findings(findings: StudyResults) -> None:
    qualities = {each.configuration.quality for each in findings.series}
    rows = summary_rows(findings.summary, shared_quality(qualities))
    if MSE in qualities and len(qualities) > 1:
        rows = [row | {"mse": figure(mse)} for row, mse in zip(rows, findings.summary["mse"], strict=True)]
    print_table([heading.replace(" ", "\n", 1) for heading in rows[0]], (list(row.values()) for row in rows))
    for remark in bound_notes(findings.series):
        print(remark)
    for contest, sentences in zip(findings.contests, verdict(findings), strict=True):
        print()
        if len(findings.contests) > 1:
            print(contest_title(contest))
        if len(contest) > 1:
            ranking = ranking_rows(contest)
            headings = ["\n".join(heading.rsplit(" ", 1)) for heading in ranking[0]]
            print_table(headings, (list(row.values()) for row in ranking), text_columns=2)
            print(
                "Most violations is the highest rate of any size. Its interval allows for picking the highest.\n"
            )
        print(*sentences, sep="\n")
    for remark in findings.notes:
        print(f"Note: {remark}")


def print_files(folder: Path) -> None:
    print(f"Report: {folder / 'report.html'}")
    print(f"Figure: {folder / 'study.png'}")
    print(f"Tables: {folder / 'ranking.csv'}, pairs.csv, summary.csv, summary.tex and trials.parquet")


def print_studies(folder: Path, studies: list[JobResult], findings: StudyResults) -> None:
    print_findings(findings)
    total, errors = (int(sum(each.summary[name].sum() for each in studies)) for name in ("trials", "errors"))
    reused = sum(each.reused for each in studies)
    print(f"\nTrials: {total - reused:,} computed, {reused:,} from the cache")
    if errors:
        first = next(each.first_error for each in studies if each.first_error)
        print(f"Errors: {errors:,} trials raised and are left out of the rates. The first: {first}")
    print_files(folder)
