"""`fair-seldonian audit`: the safety test alone, for decisions made elsewhere."""

from fair_seldonian.auditing import audit_dataset
from fair_seldonian.errors import InputError
from fair_seldonian.files import write_text
from fair_seldonian.report.certificate_page import write_certificate_page
from fair_seldonian.settings import BASELINES

from ..config import Config
from ..home import attempt_ledger, check_writable
from ..loading import load_decisions
from ..out_folder import check_folder, publishing

NOT_CERTIFIED = 3
_FILES = ("certificate.json", "report.html")


def run(config: Config) -> int:
    if config.algorithm.name in BASELINES:
        raise InputError(f"algorithm={config.algorithm.name} has no safety test. Audit with algorithm=tight.")
    if config.model is not None:
        raise InputError(
            "audit reads decisions from a column, not from model=. "
            "Run predict first, then audit its output with data.prediction=decision."
        )
    settings, folder = config.settings(), config.run_folder("audit")
    check_folder(folder, "audit", _FILES)
    check_writable(config.home, "home")
    dataset, decisions = load_decisions(config.data)
    certificate = audit_dataset(dataset, decisions, settings, ledger=attempt_ledger(config.home))
    with publishing(folder, "audit") as draft:
        write_text(draft / "certificate.json", certificate.to_json())
        write_certificate_page(certificate, draft / "report.html")
    print(f"{certificate.explain().rstrip()}\n")
    print(f"Certificate:    {folder / 'certificate.json'}")
    print(f"Report:         {folder / 'report.html'}")
    return 0 if certificate.passed else NOT_CERTIFIED
