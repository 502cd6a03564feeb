"""A study's figure and page."""

from pathlib import Path

import pandas as pd

from ..files import replacing
from ..study.configuration import HELD_OUT, Configuration
from ..study.findings import Findings
from ..study.summary import CONFIDENCE
from .pages import data_uri, write_page
from .study_plots import rendered_study
from .verdict import bound_notes, contest_title, ranking_rows, verdict


def write_study_report(
    findings: Findings, folder: Path, *, x: str | None = None, history: pd.DataFrame | None = None
) -> str:
    """Write study.png, study.pdf and report.html. Returns the figure's characters that no installed font has."""
    png, pdf, lacking = rendered_study(findings, x)
    for name, content in (("study.png", png), ("study.pdf", pdf)):
        with replacing(folder / name) as draft:
            draft.write_bytes(content)

    series, summary = findings.series, findings.summary
    majorities = {each.configuration.majority_accuracy for each in series}
    yardsticks = [each.configuration.yardstick for each in series]
    are_given = {bool(each and each["is_given"]) for each in yardsticks}
    losses = [each.configuration.loss for each in series]
    shared, own = _settings([job for each in series for job in each.jobs])
    write_page(
        folder / "report.html",
        "study.html",
        title=findings.title,
        figure=data_uri(png, "image/png"),
        contests=[
            {
                "title": contest_title(contest),
                "ranking": ranking_rows(contest),
                "sentences": said,
            }
            for contest, said in zip(findings.contests, verdict(findings), strict=True)
        ],
        notes=findings.notes,
        bound_notes=bound_notes(series),
        is_held_out=all(each.configuration.scored_on == HELD_OUT for each in series),
        history=history,
        pairs={
            pair: rows.to_dict("records")
            for pair, rows in findings.pairs.groupby(["algorithm", "versus"], sort=False)
        },
        configurations={
            each.label: each.summary.join(each.fit_seconds, on="n").to_dict("records") for each in series
        },
        trials=summary["trials"].sum(),
        errors=summary["errors"].sum(),
        deltas=sorted({each.configuration.delta for each in series}),
        over_delta={
            each.label: sizes
            for each in series
            if (
                sizes := each.summary["n"][
                    each.summary["violation_rate_low"] > each.configuration.delta
                ].tolist()
            )
        },
        confidence=f"{CONFIDENCE:.0%}",
        majority_accuracy=majorities.pop() if len(majorities) == 1 else None,
        loss=next((each for each in losses if each not in (None, "mse")), None),
        regresses="mse" in losses,
        classifies=set(losses) != {"mse"},
        yardstick=yardsticks[0] if yardsticks.count(yardsticks[0]) == len(yardsticks) else None,
        reference="each one's own rule"
        if len(are_given) > 1
        else "the given rule"
        if any(are_given)
        else "logistic regression",
        shared_settings=shared,
        own_settings=own,
    )
    return lacking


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
