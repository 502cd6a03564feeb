"""`fair-seldonian verify`: whether a certificate follows from its own counts, and belongs to a model."""

from pathlib import Path

from fair_seldonian.certificate import Certificate
from fair_seldonian.certificate.verification import contradictions
from fair_seldonian.certificate.wording import verdict_text
from fair_seldonian.errors import InputError
from fair_seldonian.migrations.certificates import unbound_estimator_warning
from fair_seldonian.migrations.models import real_probes_warning
from fair_seldonian.models.model import Model
from fair_seldonian.spelling import listing, wrapped
from fair_seldonian.storage.model_folder import outside_types, read_model
from fair_seldonian.tables import naming

from ..jobs import Request

_MOST_SHOWN = 20
_LIMITS = (
    "This does not show that the counts are true or that the procedure was fixed before they were seen. What the "
    "counts cannot show is taken as stated: the date, the file's name, the attempts, the number of candidate rows and "
    "which groups were small among them, the predicted bound, the operating point, whether rows were counted by "
    "person, and notes and warnings about the file, the features or the estimator. So are the forecasts of rows, the "
    "order behind a bet, what any withheld rows overruled, and a regressor's range, overall MSE, shifts and shares "
    "above the median. So are any weights or target shares, and what a user's own measure means."
)


def run(request: Request) -> int:
    config = request.config
    if config.certificate is None and config.model is None:
        raise InputError("Set certificate= to the file to check, as in certificate=run1/certificate.json.")
    # Loading a model checks it against the copy of the certificate in its folder.
    model, own = None, None
    if config.model is not None:
        model, own = read_model(config.model, config.trusted, allow_other_version=config.allow_other_version)
    certificate = _read(config.certificate) if config.certificate is not None else own
    assert certificate is not None

    problems = certificate.verify()
    if own is not None:
        stated, saved = certificate.to_dict(), own.to_dict()
        if differing := [
            key for key in stated | saved if stated.get(key) != saved.get(key) and key != "version_change"
        ]:
            problems.append(
                f"It is not the certificate of the model in {config.model}: "
                f"they differ in {', '.join(differing)}"
            )
    if model is not None and not problems:
        problems += contradictions(certificate.record, model)
    if problems:
        lines = [f"  - {problem}" for problem in problems[:_MOST_SHOWN]]
        lines += [f"  and {len(problems) - _MOST_SHOWN:,} more"] if len(problems) > _MOST_SHOWN else []
        raise InputError("\n".join(["The certificate does not verify.", *lines]))

    record = certificate.record
    verdict = verdict_text(record) if certificate.passed else "NOT certified"
    if record.approximate and not certificate.passed:
        verdict += ", by an approximate test"
    print(f"The certificate is consistent: its procedure and counts give its verdict, which is {verdict}.")
    unbound = unbound_estimator_warning(record.issued_in_format, record.model if record.passed else None)
    if config.model is not None:
        print(f"It describes {'model.json' if unbound else 'the model'} in {config.model}.")
    warnings = list(filter(None, [unbound, (own or certificate).version_change]))
    if model is not None and config.model is not None:
        warnings += _about_the_model(model, config.model, certificate)
    for text in [*(f"Warning: {each}" for each in warnings), _LIMITS]:
        print(wrapped(text))
    return 0


def _about_the_model(model: Model, folder: Path, certificate: Certificate) -> list[str]:
    probes, warnings = model.definition.get("probes"), []
    if outside := outside_types(folder):
        checked = "It scored the probe rows as before" if probes else "There are no probe rows to check it on"
        warnings.append(f"No certificate binds the code behind {listing(outside)}. {checked}.")
    if real := real_probes_warning(model.definition, certificate.record.issued_in_format):
        warnings.append(real)
    return warnings


def _read(path: Path) -> Certificate:
    path = path / "certificate.json" if path.is_dir() else path
    with naming(path):
        try:
            return Certificate.from_json(path.read_bytes().decode("utf-8-sig"))
        except OSError as error:
            raise InputError(f"the certificate cannot be read: {error.strerror}.") from None
        except UnicodeDecodeError:
            raise InputError("this is not a certificate: it is not UTF-8 text.") from None
