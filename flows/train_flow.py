"""The `train` flow: split, select, test, then write and track."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

from prefect import flow

from fair_seldonian.attempts import record_attempt
from fair_seldonian.certificate.record import Certificate
from fair_seldonian.files import write_text
from fair_seldonian.report.certificate_page import write_certificate_page
from fair_seldonian.stages import run_safety_test, select_candidate, split_data
from fair_seldonian.storage import save_model

from .cache_keys import stage_keys, uses_foreign_code
from .home import attempt_ledger, stage_cache
from .jobs import Job
from .out_folder import clear_folder, publishing
from .stage_tasks import SELECT, SPLIT, TEST, run_stage
from .terminal import waiting
from .tracking import TrackedRun, parameters

_ACTIVITIES = {SPLIT: "splitting the rows", SELECT: "selecting a candidate", TEST: "running the safety test"}


@dataclass(frozen=True)
class TrainResult:
    certificate: Certificate
    cached_stages: list[str]
    run_id: str | None
    tracking_error: str | None


def run_training(job: Job) -> TrainResult:
    return train.with_options(result_storage=stage_cache(job.config.home))(job)


@flow(name="train", flow_run_name="{job.label}", persist_result=False)
def train(job: Job) -> TrainResult:
    settings, dataset = job.config.settings(), job.dataset
    keys = stage_keys("train", job.config, settings, dataset)
    cached_stages, may_reuse = [], not uses_foreign_code(job.config)

    def stage(name: str, key: str, work: partial[Any]) -> Any:
        with waiting(f"{job.label}: {_ACTIVITIES[name]}", animate=job.side_by_side == 1):
            result, was_cached = run_stage(name, key if name == SPLIT or may_reuse else None, work)
        if was_cached:
            cached_stages.append(name)
        return result

    clear_folder(job.folder)
    with TrackedRun(job, "train", parameters(job, settings)).opened() as run:
        # Counted before the test and outside the cache: an attempt counts even if its result is never seen.
        attempts = record_attempt(dataset, settings.describe(), attempt_ledger(job.config.home))
        split = stage(SPLIT, keys.split, partial(split_data, len(dataset), settings))
        selection = stage(SELECT, keys.selection, partial(select_candidate, dataset, split, settings))
        outcome = stage(TEST, keys.safety, partial(run_safety_test, dataset, split, selection))
        certificate = outcome.certificate.with_attempts(attempts)

        with waiting(f"{job.label}: writing the results", animate=job.side_by_side == 1):
            with publishing(job.folder, "train") as draft:
                write_text(draft / "certificate.json", certificate.to_json())
                write_certificate_page(certificate, draft / "report.html")
                if certificate.passed:
                    save_model(outcome.model, certificate, draft / "model")
            run.log_metrics({len(dataset): _metrics(certificate, attempts)})
            run.log_files([job.folder / "certificate.json", job.folder / "report.html"])
            if certificate.passed:
                run.log_model(job.folder / "model")
    return TrainResult(certificate, cached_stages, run.run_id, run.error)


def _metrics(certificate: Certificate, attempts: int) -> dict[str, float]:
    predicted = math.nan if certificate.predicted_bound is None else certificate.predicted_bound
    return {
        "predicted_bound": predicted,
        "actual_bound": certificate.actual_bound,
        "predicted_bound_infinite": float(math.isinf(predicted)),
        "actual_bound_infinite": float(math.isinf(certificate.actual_bound)),
        "nsf_rate": float(not certificate.passed),
        "solution_rate": float(certificate.passed),
        "attempts": attempts,
    }
