"""Another certified model of the same path, as the same attempt."""

from dataclasses import replace
from typing import Any

from .certificate.alternatives import with_choice
from .certificate.record import Certificate
from .certificate.verification import contradictions
from .errors import InputError
from .models.model import Model
from .storage.model_folder import model_digest


def choose(model: Model, certificate: Certificate, row: Any) -> tuple[Model, Certificate]:
    if problem := next(contradictions(certificate, model), None):
        raise InputError(f"The certificate does not verify against its model. {problem}.")
    record, multiplier, offset = with_choice(certificate, row)
    chosen = replace(model, multiplier=multiplier, offset=offset)
    record["digests"]["model"] = model_digest(chosen)
    return chosen, Certificate(record)
