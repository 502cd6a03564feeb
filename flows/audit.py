"""The `audit` flow: the safety test alone, for decisions made elsewhere."""

from dataclasses import replace

from prefect import flow, task
from prefect.cache_policies import NO_CACHE

from fair_seldonian.audit import audit_sample
from fair_seldonian.certificate import Certificate

from .jobs import Job
from .results.certificates import CertificateResult
from .runtime.failures import withholding
from .runtime.home import attempt_ledger
from .tasks import TEST
from .tracking.runs import job_run, track_test


@flow(name="audit", flow_run_name="{job.run_name}", persist_result=False, log_prints=False)
@withholding
def audit(job: Job) -> CertificateResult:
    with job_run(job) as run:
        result = CertificateResult.of(job, test_decisions(job))
        track_test(run, result, result.write("audit"))
    return replace(result, run_id=run.id, tracking_error=run.error)


@task(name=TEST, tags=[TEST], cache_policy=NO_CACHE, persist_result=False)
@withholding
def test_decisions(job: Job) -> Certificate:
    """Not cached: it takes less time than its key would."""
    return audit_sample(
        job.dataset, job.options(), ledger=attempt_ledger(job.config.home), attempt=job.attempt()
    )
