"""`fair-seldonian train`."""

import os
from functools import partial
from pathlib import Path

from fair_seldonian.errors import InputError
from fair_seldonian.models.model import Model
from fair_seldonian.models.sql import to_sql
from fair_seldonian.spelling import wrapped

from ..config.composing import Request
from ..driver.training import run_trainings
from ..results.folder import ALTERNATIVES_FILE, SQL_FILE
from ..results.outcomes import Trained
from ..results.train_summary import SEVERAL_ATTEMPTS, loss_of, train_row
from ..runtime.terminal import print_table
from .usage import NOT_CERTIFIED


def run(request: Request) -> int:
    results = run_trainings(
        request, partial(_print_sweep, request.maker.folder) if request.is_sweep else _print_result
    )
    return 0 if request.is_sweep or results[0].certificate.passed else NOT_CERTIFIED


def _print_result(results: list[Trained]) -> None:
    job, result = results[0].job, results[0]
    print(f"{result.certificate.explain().rstrip()}\n")
    if result.cached_stages:
        print(f"From the cache: {', '.join(result.cached_stages)}")
    print(f"Certificate:    {job.folder / 'certificate.json'}")
    print(f"Report:         {job.folder / 'report.html'}")
    print(f"Alternatives:   {job.folder / ALTERNATIVES_FILE}")
    if result.model is not None:
        print(f"Model:          {job.folder / 'model'}")
        print(_sql_line(result.model, job.folder))
    if result.tracking_error is None:
        print(f"MLflow run:     {result.run_id}")


def _sql_line(model: Model, folder: Path) -> str:
    try:
        to_sql(model)
    except InputError as error:
        return wrapped(f"none. {error}", "SQL:            ", " " * 16)
    return f"SQL:            {folder / SQL_FILE}"


def _print_sweep(folder: Path, results: list[Trained]) -> None:
    loss = loss_of(results)
    rows = [train_row(each, loss) for each in results]
    print_table(list(rows[0]), (list(row.values()) for row in rows), text_columns=3)
    if len(results) > 1:
        print(f"\n{SEVERAL_ATTEMPTS}")
    print(f"\nFiles: {folder}{os.sep}")
