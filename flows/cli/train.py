"""`fair-seldonian train`."""

import os
from pathlib import Path

from fair_seldonian.errors import InputError
from fair_seldonian.models.sql import to_sql
from fair_seldonian.spelling import wrapped

from ..checks import check_trainings
from ..jobs import Request
from ..results.certificates import SEVERAL_ATTEMPTS, CertificateResult, train_rows
from ..results.folder import ALTERNATIVES_FILE, SQL_FILE, SUMMARY_FILE
from ..runtime.terminal import print_table
from ..services import services
from .usage import NOT_CERTIFIED


def run(request: Request) -> int:
    check_trainings(request)
    with services(request.jobs) as api:
        from ..train import run_trainings  # slow to import, which a refused command should not wait for

        results, tracking = run_trainings(request, api)
        if request.sweep:
            _print_sweep(request.folder, results)
        else:
            _print_result(results[0])
        tracking.show(request.config)
        tracking.check(request.folder)
    return 0 if request.sweep or results[0].certificate.passed else NOT_CERTIFIED


def _print_result(result: CertificateResult) -> None:
    folder = result.job.folder
    print(f"{result.certificate.explain().rstrip()}\n")
    if result.cached_stages:
        print(f"From the cache: {', '.join(result.cached_stages)}")
    print(f"Certificate:    {folder / 'certificate.json'}")
    print(f"Report:         {folder / 'report.html'}")
    print(f"Alternatives:   {folder / ALTERNATIVES_FILE}")
    if result.model is not None:
        print(f"Model:          {folder / 'model'}")
        try:
            to_sql(result.model)
            print(f"SQL:            {folder / SQL_FILE}")
        except InputError as error:
            print(wrapped(f"none. {error}", "SQL:            ", " " * 16))
    if result.tracking_error is None:
        print(f"MLflow run:     {result.run_id}")


def _print_sweep(folder: Path, results: list[CertificateResult]) -> None:
    rows = train_rows(results)
    print_table(list(rows[0]), (list(row.values()) for row in rows), text_columns=3)
    if len(results) > 1:
        print(f"\n{SEVERAL_ATTEMPTS}")
    print(f"\nFiles: {folder}{os.sep}\nTable: {folder / SUMMARY_FILE}")
