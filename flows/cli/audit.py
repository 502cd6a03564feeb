"""`fair-seldonian audit`: the safety test alone, for decisions made elsewhere."""

from fair_seldonian.auditing import audit_dataset
from fair_seldonian.errors import InputError

from ..config.composing import Request
from ..config.loading import load_decisions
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
    settings, folder = request.jobs[0].settings(), request.maker.folder
    check_folder(folder, "audit", _FILES)
    check_writable(config.home, "home")
    dataset, decisions = load_decisions(config.data)
    certificate = audit_dataset(
        dataset, decisions, settings, ledger=attempt_ledger(config.home), attempt=request.jobs[0].attempt()
    )
    write_certificate(folder, "audit", certificate)
    print(f"{certificate.explain().rstrip()}\n")
    print(f"Certificate:    {folder / 'certificate.json'}")
    print(f"Report:         {folder / 'report.html'}")
    return 0 if certificate.passed else NOT_CERTIFIED
