"""`fair-seldonian audit`: the safety test alone, for decisions made elsewhere."""

from fair_seldonian.audit import audit_sample
from fair_seldonian.errors import InputError
from fair_seldonian.tables.samples import read_log

from ..config.composing import Request
from ..results.certificate_files import about_file, write_certificate
from ..results.folder import check_folder
from ..runtime.home import attempt_ledger, check_writable
from ..runtime.terminal import note
from .usage import NOT_CERTIFIED

_TABLES = ("groups.csv", "comparisons.csv")


def run(request: Request) -> int:
    config = request.configs[0]
    if config.model is not None:
        raise InputError(
            "audit reads decisions from a column, not from model=. "
            "Run predict first, then audit its output with data.prediction=decision."
        )
    config.refuse_training_keys(
        "audit", "it tests the decisions as they were made. To adjust them, use train."
    )
    job = request.jobs[0].model_copy(update={"config": config.with_scores_as_outputs(), "is_audit": True})
    settings, folder = job.options(), request.maker.folder
    check_folder(folder, "audit", ("certificate.json", "report.html", *_TABLES))
    check_writable(config.home, "home")
    log = read_log(job.config.data, settings, note)
    config.require_constraint()
    certificate = audit_sample(log, settings, ledger=attempt_ledger(config.home), attempt=job.attempt())
    certificate = about_file(certificate, config.data_name)
    write_certificate(folder, "audit", certificate)
    print(f"{certificate.explain().rstrip()}\n")
    print(f"Certificate:    {folder / 'certificate.json'}")
    print(f"Report:         {folder / 'report.html'}")
    print(f"Tables:         {folder / ' and '.join(_TABLES)}")
    return 0 if certificate.passed else NOT_CERTIFIED
