"""Another certified model of the same path, as the same attempt."""

from dataclasses import replace
from typing import Any

from .certificate.alternatives import with_choice
from .certificate.record import Certificate
from .models.model import Model
from .storage.model_folder import model_digest


def choose(model: Model, certificate: Certificate, row: Any) -> tuple[Model, Certificate]:
    record, multiplier, offset = with_choice(certificate, row)
    chosen = replace(model, multiplier=multiplier, offset=offset)
    record["digests"]["model"] = model_digest(chosen)
    return chosen, Certificate(record)
