"""`fair-seldonian verify`: whether a certificate follows from its own counts, and belongs to a model."""

from pathlib import Path

from fair_seldonian.certificate.record import Certificate
from fair_seldonian.certificate.verification import verify_certificate
from fair_seldonian.errors import InputError
from fair_seldonian.storage.model_folder import read_model
from fair_seldonian.tables.table import naming

from ..config.composing import Request

_MOST_SHOWN = 20


def run(request: Request) -> int:
    config = request.configs[0]
    if config.certificate is None and config.model is None:
        raise InputError("Set certificate= to the file to check, as in certificate=run1/certificate.json.")
    # Loading a model checks it against the copy of the certificate in its folder.
    own = None if config.model is None else read_model(config.model)[1]
    certificate = _read(config.certificate) if config.certificate is not None else own
    assert certificate is not None

    problems = verify_certificate(certificate)
    if own is not None:
        stated, saved = certificate.to_dict(), own.to_dict()
        if differing := [key for key in stated | saved if stated.get(key) != saved.get(key)]:
            problems.append(
                f"It is not the certificate of the model in {config.model}: "
                f"they differ in {', '.join(differing)}"
            )
    if problems:
        lines = [f"  - {problem}" for problem in problems[:_MOST_SHOWN]]
        lines += [f"  and {len(problems) - _MOST_SHOWN:,} more"] if len(problems) > _MOST_SHOWN else []
        raise InputError("\n".join(["The certificate does not verify.", *lines]))

    verdict = "certified" if certificate.passed else "NOT certified"
    print(f"The certificate is consistent: its procedure and counts give its verdict, which is {verdict}.")
    if own is not None:
        print(f"It describes the model in {config.model}.")
    print(
        "This does not show that the counts are true or that the procedure was fixed before they were seen,\n"
        "and it takes the rest (label names, attempts, notes, the predicted bound) as stated."
    )
    return 0


def _read(path: Path) -> Certificate:
    path = path / "certificate.json" if path.is_dir() else path
    with naming(path):
        try:
            return Certificate.from_json(path.read_bytes().decode("utf-8-sig"))
        except OSError as error:
            raise InputError(f"the certificate cannot be read: {error.strerror}.") from None
        except UnicodeDecodeError:
            raise InputError("this is not a certificate: it is not UTF-8 text.") from None
