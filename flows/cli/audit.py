"""`fair-seldonian audit`."""

from fair_seldonian.audit import check_audit
from fair_seldonian.errors import InputError

from ..jobs import Request
from ..results.folder import AUDIT_FILES, check_folder
from ..runtime.home import check_home
from ..services import services
from .usage import NOT_CERTIFIED


def run(request: Request) -> int:
    job, folder = request.jobs[0], request.folder
    if job.config.model is not None:
        raise InputError(
            "audit reads decisions from a column, not from model=. "
            "Run predict first, then audit its output with data.prediction=decision."
        )
    job.config.refuse_training_keys(
        "audit", "it tests the decisions as they were made. To adjust them, use train."
    )
    job.config = job.config.with_scores_as_outputs()
    check_folder(folder, "audit", AUDIT_FILES)
    check_home(job.config.home)
    check_audit(job.dataset, job.options())
    with services([job]):
        from ..audit import audit  # slow to import, which a refused command should not wait for
        from ..launch import run_flow
        from ..tracking.sweeps import TrackingResult

        result = run_flow(audit, job)
        print(f"{result.certificate.explain().rstrip()}\n")
        print(f"Certificate:    {folder / 'certificate.json'}")
        print(f"Report:         {folder / 'report.html'}")
        print(f"Tables:         {folder / 'groups.csv'} and comparisons.csv")
        tracking = TrackingResult.of([result])
        tracking.show(job.config)
        tracking.check(folder)
    return 0 if result.certificate.passed else NOT_CERTIFIED
