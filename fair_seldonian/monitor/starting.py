"""A monitor before its first batch."""

from dataclasses import replace
from typing import Any

from ..certificate.record import Certificate
from ..data.sensitive import KEEP
from ..models.model import Model
from ..settings import Settings, task_of
from .scope import Scope
from .state import State
from .terms import Terms, plain


def for_model(
    model: Model, certificate: Certificate, alpha: Any, options: Settings, constraints: Any = None
) -> State:
    """It watches what was certified, unless `constraints` says otherwise. `options` give the seed and the gaps' rule."""
    record, is_certified = certificate.to_dict(), constraints is None
    y_range = record.get("range", {}).get("labels")
    scope, groups = Scope.certified(record) if is_certified else (None, [])
    asked = record["constraints"] if is_certified else constraints
    settings = replace(
        options,
        constraints=asked,
        costs=record.get("costs") or options.costs,
        task=task_of(asked, y_range),
        y_range=y_range,
        missing_groups=KEEP if model.missing_groups == KEEP else options.missing_groups,
    )
    terms = Terms.of(
        settings, alpha, plain(model.classes[1]) if model.classes else None, None, record["digests"]["model"]
    )
    if scope is not None:
        trained = (
            ((column, value),)
            for column, values in zip(scope.columns, model.groups, strict=False)
            for value in values
        )
        groups = list(dict.fromkeys([*groups, *(group for group in trained if group[0][1]), *scope.named]))
    seen: list[Any] = list(map(dict, groups))
    return State(terms, scope, list(map(plain, model.classes)), seen, [0] * len(seen))
