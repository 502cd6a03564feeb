"""`fair-seldonian compare`: a sweep's verdict and files, from studies that are already finished."""

import re
import tempfile
from pathlib import Path
from typing import Any

from fair_seldonian.errors import InputError
from fair_seldonian.study.configuration import check_axis
from fair_seldonian.study.results import StudyResults
from fair_seldonian.study.series import Series

from ..config.composition import typed_values
from ..config.schema import ReportConfig
from ..jobs import Request
from ..results.folder import SECOND_FIGURE, STUDY_FILES, check_folder
from ..results.studies import print_files, print_findings, read_study, report_of, studies_in, write_study


def run(request: Request) -> int:
    config, folder, notes = request.config, request.folder, list[str]()
    if not config.runs:
        raise InputError("compare needs studies' folders or MLflow run ids, as in 'runs=[s1,s2]'.")
    check_folder(folder, "compare", (*STUDY_FILES, *SECOND_FIGURE))
    studies = [each for source in config.runs for each in _read(source, config.home, notes)]
    jobs = [job for each, _ in studies for job in each]
    # One study is only redrawn. It keeps its labels, if its record has them, and its other settings.
    report = _with_earlier(request, studies[0][1]) if len(studies) == 1 else config.report
    relabel = len(studies) > 1 or not any(each.configuration.swept for each in jobs)
    findings = StudyResults.of(jobs, notes, relabel=relabel, rank_by=report.rank_by)
    check_axis(report.x, [each.configuration.swept for each in findings.series])
    write_study(folder, "compare", findings, report.settings)
    print_findings(findings)
    print()
    print_files(folder)
    return 0


def _with_earlier(request: Request, earlier: Any) -> ReportConfig:
    keys = typed_values(request.composition.whole.hydra)
    typed = {key.partition("report.")[2].partition(".")[0] for key in keys}
    given = request.config.report
    chosen = given.model_dump(exclude_defaults=True) | given.model_dump(include=typed)
    try:
        return ReportConfig(**earlier | chosen)
    except (ValueError, TypeError) as error:
        raise InputError("The study's study.json is damaged: its report settings cannot be read.") from error


def _read(source: str, home: Path, notes: list[str]) -> list[tuple[list[Series], Any]]:
    """Each study's jobs and report settings."""
    path = Path(source).expanduser()
    if path.is_dir() and source:
        return [(read_study(each, notes), report_of(each)) for each in studies_in(path, notes)]
    if path.is_file():
        raise InputError(f"runs: {source} is a file. Give the study's folder.")
    if not re.fullmatch("[0-9a-f]{32}", source):
        several = " For several, write 'runs=[s1,s2]'." if "," in source else ""
        raise InputError(f"runs: {source!r} is neither a folder nor an MLflow run id.{several}")
    from ..tracking.store import PARENT_TAG, find_run, is_one_size  # slow to import

    store, found = find_run(home, source)
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, source)).mkdir()
        if "trials.parquet" in store.fetch(found, ("trials.parquet", "study.json", "report.html"), folder):
            return [(read_study(folder, notes), report_of(folder))]
    advice = "It is not a finished study."
    if is_one_size(found):
        advice = f"It is one size of the run {found.data.tags[PARENT_TAG]}: give that."
    raise InputError(f"The MLflow run {source} ({found.info.run_name}) has no trials. {advice}")
