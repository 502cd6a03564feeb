"""`fair-seldonian train`."""

import os
from typing import TYPE_CHECKING

from fair_seldonian.attempts import record_attempt
from fair_seldonian.errors import InputError
from fair_seldonian.settings import BASELINES
from fair_seldonian.stages import check_problem

from ..checking import check_folders, check_jobs
from ..composing import Request
from ..home import attempt_ledger
from ..jobs import Job, make_jobs
from ..launching import launch, services
from ..out_folder import TRAIN_FILES, claim_for_sweep
from ..terminal import figure, print_table

if TYPE_CHECKING:
    from ..train_flow import TrainResult

NOT_CERTIFIED = 3


def run(request: Request) -> int:
    for config in request.configs:
        if config.algorithm.name in BASELINES:
            raise InputError(
                f"algorithm={config.algorithm.name} is a baseline with no safety test, so train could "
                "certify nothing. Use it in `fair-seldonian study`, or train with algorithm=tight."
            )
    home, folder = request.configs[0].home, request.configs[0].run_folder("train")
    jobs = make_jobs(request.configs, request.labels, folder, is_sweep=request.is_sweep)
    check_folders(jobs, folder, "train", TRAIN_FILES)
    check_jobs(jobs, check_problem)

    with services(home):
        # Prefect and MLflow read their environment on import, so they come after it is set.
        from ..tracking import raise_if_untracked
        from ..train_flow import run_training

        if request.is_sweep:
            claim_for_sweep(folder, "train", [job.folder.name for job in jobs])
            for job in jobs:  # so that even the first certificate counts them all
                record_attempt(job.dataset, job.config.settings().describe(), attempt_ledger(home))
        results = launch(request, jobs, run_training)

        if request.is_sweep:
            _print_sweep(jobs, results)
        else:
            _print_result(jobs[0], results[0])
        raise_if_untracked((result.tracking_error for result in results), folder)
    return 0 if request.is_sweep or results[0].certificate.passed else NOT_CERTIFIED


def _print_result(job: Job, result: "TrainResult") -> None:
    print(f"{result.certificate.explain().rstrip()}\n")
    if result.cached_stages:
        print(f"From the cache: {', '.join(result.cached_stages)}")
    print(f"Certificate:    {job.folder / 'certificate.json'}")
    print(f"Report:         {job.folder / 'report.html'}")
    if result.certificate.passed:
        print(f"Model:          {job.folder / 'model'}")
    if result.tracking_error is None:
        print(f"MLflow run:     {result.run_id}")


def _print_sweep(jobs: list[Job], results: list["TrainResult"]) -> None:
    print_table(
        ["configuration", "verdict", "folder", "predicted bound", "actual bound"],
        (
            [
                job.label,
                "certified" if result.certificate.passed else "no solution found",
                job.folder.name,
                figure(result.certificate.predicted_bound, ".4f"),
                figure(result.certificate.actual_bound, ".4f"),
            ]
            for job, result in zip(jobs, results, strict=True)
        ),
        text_columns=3,
    )
    if len(jobs) > 1:
        print(
            "\nWarning: picking among several attempts on the same rows weakens the promise to the sum of "
            "their δ.\nEach certificate states the number of attempts."
        )
    print(f"\nFiles: {jobs[0].folder.parent}{os.sep}")
