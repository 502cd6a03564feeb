"""A study's report: its page, with the figure."""

from pathlib import Path
from typing import Any

import pandas as pd

from ..files import replacing, write_text
from ..study.configuration import ACCURACY, CHANGED, COST, MSE, UNDRAWN, WHOLE_TABLE, Configuration, agreed
from ..study.results import StudyResults
from ..study.summary import CONFIDENCE
from .settings import ReportSettings
from .study_figure import rendered_study
from .text import data_uri, page
from .verdict import bound_notes, contest_title, ranking_rows, verdict


def write_study_report(
    results: StudyResults, folder: Path, settings: ReportSettings, *, history: pd.DataFrame | None = None
) -> tuple[str, list[str]]:
    """Write the figures and report.html. Returns the characters that no installed font has, and any remarks."""
    files, lacking, remarks = rendered_study(results, settings)
    for name, content in files.items():
        with replacing(folder / name) as draft:
            draft.write_bytes(content)

    series = results.series
    shared_settings, own_settings = _settings([job for each in series for job in each.jobs])
    text = page(
        "study.html",
        results=results,
        figures=[data_uri(content, "image/png") for name, content in files.items() if name.endswith(".png")],
        figure_width=settings.width,
        contests=[(contest_title(each), ranking_rows(each, results.rank_by)) for each in results.contests],
        verdict=verdict(results),
        bound_notes=bound_notes(series),
        history=history,
        pairs=list(results.pairs.groupby(["algorithm", "versus"], sort=False)),
        shown_as={each.label: each.shown for each in series},
        by_size={each: each.summary.join(each.fit_seconds, on="n").to_dict("records") for each in series},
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
    return lacking, remarks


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
        "is_held_out": all(each.scored_on != WHOLE_TABLE for each in configurations),
        "replaces": {each.scored_on != UNDRAWN for each in configurations},
        "majority_accuracy": agreed([each.majority_accuracy for each in configurations]),
        "reference_model": agreed(references),
        "reference": reference_name,
    }


def _settings(jobs: list[Configuration]) -> tuple[dict[str, str], list[tuple[str, dict[str, str]]]]:
    """Those that all the jobs share, and each job's others."""
    shared = {
        key: value
        for key, value in jobs[0].settings.items()
        if all(job.settings.get(key) == value for job in jobs)
    }
    own = [
        (job.marked(job.label), {key: value for key, value in job.settings.items() if key not in shared})
        for job in jobs
    ]
    return shared, [(label, settings) for label, settings in own if settings]
