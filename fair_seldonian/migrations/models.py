"""Saved models of formats 1 and 2. A certificate binds a definition as it was written, so that is only read here."""

import hashlib
from collections.abc import Callable
from typing import Any, NamedTuple

from ..spelling import as_number, fold, spelling_key, value_text


class LiftedModel(NamedTuple):
    definition: dict[str, Any]  # to restore it from
    category_key: Callable[[object], str]
    name_key: Callable[[str], str]


def lift_model(
    definition: dict[str, Any], issued_in_format: int, read: Callable[[str], bytes]
) -> LiftedModel:
    """Format 1 told more spellings apart, and must go on deciding as it was certified."""
    if issued_in_format >= 3:
        return LiftedModel(definition, spelling_key, fold)
    categories = [part for part in definition["encoder"] if "categories" in part]
    category_key = spelling_key if all("spelling" in part for part in categories) else _format_1_key
    if issued_in_format == 2:
        return LiftedModel(definition, category_key, fold)
    if "scikit_learn" in definition:  # it bound its estimator only through the probe rows
        definition = {"estimator_sha256": hashlib.sha256(read("estimator.skops")).hexdigest(), **definition}
    return LiftedModel(definition, category_key, _format_1_key)


def real_probes_warning(definition: dict[str, Any], issued_in_format: int) -> str | None:
    if issued_in_format > 1 or not (definition.get("probes") or {}).get("raw"):
        return None
    return (
        "The probe rows in model.json hold values copied from people's rows. To remove them: "
        "load_model(folder).save(new_folder, keep_probes=False)."
    )


def _format_1_key(value: object) -> str:
    return as_number(" ".join(value_text(value).split()).casefold())
