"""`fair-seldonian audit`: the safety test alone, for decisions made elsewhere."""

from fair_seldonian.auditing import audit_dataset
from fair_seldonian.errors import InputError

from ..config.composing import Request
from ..config.loading import load_decisions
from ..config.schema import Config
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
    config.refuse(
        "audit",
        "it tests the decisions as they were made. To adjust them, use train.",
        *("prefit", "selection_rate", "choose", "reasons", "data.unlabeled", "data.unlabeled_rows"),
    )
    job = request.jobs[0].model_copy(update={"config": _with_scores_as_decisions(config)})
    settings, folder = job.settings(), request.maker.folder
    check_folder(folder, "audit", _FILES)
    check_writable(config.home, "home")
    dataset, decisions = load_decisions(job.config.data, settings.recipe)
    certificate = audit_dataset(
        dataset, decisions, settings, ledger=attempt_ledger(config.home), attempt=job.attempt()
    )
    write_certificate(folder, "audit", certificate)
    print(f"{certificate.explain().rstrip()}\n")
    print(f"Certificate:    {folder / 'certificate.json'}")
    print(f"Report:         {folder / 'report.html'}")
    return 0 if certificate.passed else NOT_CERTIFIED


def _with_scores_as_decisions(config: Config) -> Config:
    """The keys that train takes for a column of scores mean the same here."""
    data = config.data
    if data.score is not None and data.prediction not in (None, data.score):
        raise InputError(
            "data.score and data.prediction each name the column to audit. Give only one of them."
        )
    if config.threshold is not None and data.threshold not in (None, config.threshold):
        raise InputError("threshold and data.threshold differ. Give only one of them.")
    threshold = data.threshold if config.threshold is None else config.threshold
    data = data.model_copy(
        update={"prediction": data.prediction or data.score, "score": None, "threshold": threshold}
    )
    return config.model_copy(update={"threshold": None, "data": data})
