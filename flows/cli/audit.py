"""`fair-seldonian audit`: the safety test alone, for decisions made elsewhere."""

from fair_seldonian.auditing import audit_log
from fair_seldonian.errors import InputError

from ..config.composing import Request
from ..config.logs import load_log, with_scores_as_decisions
from ..results.certificate_files import write_certificate
from ..results.folder import check_folder
from ..runtime.home import attempt_ledger, check_writable
from .usage import NOT_CERTIFIED

_FILES = ("certificate.json", "report.html")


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
    job = request.jobs[0].model_copy(update={"config": with_scores_as_decisions(config)})
    settings, folder = job.settings(), request.maker.folder
    check_folder(folder, "audit", _FILES)
    check_writable(config.home, "home")
    log = load_log(job.config.data_to_test, settings.recipe)
    config.require_constraint()
    certificate = audit_log(log, settings, ledger=attempt_ledger(config.home), attempt=job.attempt())
    certificate = certificate.about_file(config.data_name)
    tables = [name for name in write_certificate(folder, "audit", certificate) if name not in _FILES]
    print(f"{certificate.explain().rstrip()}\n")
    print(f"Certificate:    {folder / 'certificate.json'}")
    print(f"Report:         {folder / 'report.html'}")
    if tables:
        print(f"Tables:         {folder / ' and '.join(tables)}")
    return 0 if certificate.passed else NOT_CERTIFIED
