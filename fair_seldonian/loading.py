"""A stored model as a fitted estimator."""

import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from .certificate.record import Certificate
from .errors import GuaranteeWarning
from .estimator import SeldonianClassifier
from .models.model import Model
from .regressor import SeldonianRegressor
from .storage.model_folder import read_model


def load_model(
    folder: str | Path,
    *,
    trusted: Iterable[str] = (),
    allow_other_version: bool = False,
) -> Any:
    """Read a saved classifier or regressor. `trusted` names types from outside scikit-learn that it may hold."""
    model, certificate = read_model(folder, trusted, allow_other_version=allow_other_version)
    if model.scorer.version_change:
        warnings.warn(str(certificate.version_change), GuaranteeWarning, stacklevel=2)
    return fitted_estimator(model, certificate)


def fitted_estimator(model: Model, certificate: Certificate) -> SeldonianClassifier | SeldonianRegressor:
    record = certificate.to_dict()
    rows = record["rows"]
    shared = {
        **{key: record[key] for key in ("constraints", "delta", "variant", "inequality")},
        "candidate_ratio": rows["candidate"] / (rows["candidate"] + rows["safety"]),
        "estimator": getattr(model.scorer, "estimator", None),
        "use_sensitive": model.use_sensitive,
        "random_state": record["seed"],
        "inflation": record.get("inflation", 2.0),
        "prefit": bool(model.scorer.passed_on),
        "score_column": getattr(model.scorer, "column", None),
        "missing_groups": model.missing_groups,
        "unknown_groups": list(model.unknown_groups) or None,
    }
    estimator: SeldonianClassifier | SeldonianRegressor
    if model.clip is None:
        own = {
            "pos_label": model.classes[1],
            "low_is_positive": getattr(model.scorer, "low_is_positive", False),
            **record.get("operating_point", {}),
        }
        estimator = SeldonianClassifier(**shared, **own)
    else:
        estimator = SeldonianRegressor(**shared, y_range=tuple(record["range"]["labels"]))
    estimator._adopt(model, certificate, model.classes)
    return estimator
