"""The `train` flow. `python -m fair_seldonian.flows.train` runs it as a Hydra application."""

import sys
from dataclasses import replace

from prefect import flow

from .describing import stage_keys
from .jobs import Job, Request
from .launch import launch, run_flow
from .results.certificates import CertificateResult, count_attempt, write_train_summary
from .runtime.failures import withholding
from .runtime.prefect_server import PrefectApi
from .tasks import STAGES, StageCache, name_flow_run, safety_test, select_candidate, split_data
from .tracking.runs import job_run, track_test
from .tracking.sweeps import TrackingResult, track_trainings


@flow(name="train", flow_run_name="{job.run_name}", persist_result=False, log_prints=False)
@withholding
def train(job: Job) -> CertificateResult:
    """Split the rows, select a candidate on one part, and test it once on the other."""
    dataset, options, cache = job.dataset, job.options(), StageCache(stage_keys(job), job.label)
    with job_run(job) as run:
        attempts = count_attempt(job)  # before the test: an attempt counts even if its result is never seen

        split = split_data(dataset.sampling_frame, options, cache)
        selection = select_candidate(dataset, split, options, cache)
        outcome = safety_test(dataset, split, selection, cache)

        result = CertificateResult.of(job, outcome.certificate, outcome.model, attempts=attempts)
        track_test(run, result, result.write("train"))
    if len(cache.reused) == len(STAGES):
        name_flow_run(f"{job.run_name} | cached")
    return replace(result, cached_stages=cache.reused, run_id=run.id, tracking_error=run.error)


def run_training(job: Job) -> CertificateResult:
    return run_flow(train, job)


def run_trainings(request: Request, api: PrefectApi) -> tuple[list[CertificateResult], TrackingResult]:
    """All of a command's jobs."""
    for job in request.jobs if request.sweep else ():
        count_attempt(job)  # so that even the first certificate counts them all
    results = launch(request, api, run_training)
    tracking = TrackingResult.of(results)
    if request.sweep:
        write_train_summary(request.folder, results)
        tracking = tracking if tracking.error else track_trainings(request.folder, results)
    return results, tracking


if __name__ == "__main__":
    from .cli import application

    sys.exit(application("train"))
