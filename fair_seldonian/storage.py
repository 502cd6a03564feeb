"""A saved model is a folder: model.json, certificate.json and, for a user's estimator, estimator.skops."""

import hashlib
import json
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from .certificate.record import Certificate
from .data.encoding import Encoder
from .errors import InputError
from .files import replacing
from .model import Model
from .selection.logistic import LogisticScorer

FORMAT_VERSION = 1
_MODEL, _CERTIFICATE, _ESTIMATOR = "model.json", "certificate.json", "estimator.skops"


def model_digest(model: Model) -> str:
    return _digest(_definition(model))


def save_model(model: Model, certificate: Certificate, folder: str | Path) -> None:
    folder = Path(folder)
    ours = {_MODEL, _CERTIFICATE, _ESTIMATOR}
    if folder.exists() and not (folder.is_dir() and {each.name for each in folder.iterdir()} <= ours):
        raise InputError(
            f"{folder} exists and holds something other than a saved model. Choose another folder."
        )
    if not all(isinstance(each, str | int | float) for each in model.classes):
        raise InputError(
            f"Only labels that are text, numbers or booleans can be saved, not {model.classes!r}."
        )
    files = {_CERTIFICATE: certificate.to_json().encode()}
    if not isinstance(model.scorer, LogisticScorer):
        from .estimator_storage import dump_estimators

        files[_ESTIMATOR] = dump_estimators(model.scorer)
    document = {
        "format_version": FORMAT_VERSION,
        "definition": _definition(model),
        "files": {name: hashlib.sha256(content).hexdigest() for name, content in files.items()},
    }
    files[_MODEL] = json.dumps(document, indent=1).encode()
    with replacing(folder) as draft:
        draft.mkdir()
        for name, content in files.items():
            (draft / name).write_bytes(content)


def read_model(folder: str | Path, trusted: Iterable[str] = ()) -> tuple[Model, Certificate]:
    folder = Path(folder)
    if not (folder / _MODEL).is_file():
        raise InputError(f"{folder} is not a saved model: it has no {_MODEL}.")
    try:
        return _read(folder, trusted)
    except InputError as error:
        raise InputError(f"Cannot load the model in {folder}: {error}") from None
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"Cannot load the model in {folder}: it is damaged ({error!r}).") from None


def _read(folder: Path, trusted: Iterable[str]) -> tuple[Model, Certificate]:
    document = json.loads((folder / _MODEL).read_bytes())
    if document["format_version"] != FORMAT_VERSION:
        raise InputError(
            f"its format version is {document['format_version']!r}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade Fair-Seldonian."
        )

    def checked(name: str) -> bytes:
        content = (folder / name).read_bytes()
        # Version control on Windows may rewrite a text file's line ends.
        content = content.replace(b"\r\n", b"\n") if name == _CERTIFICATE else content
        if hashlib.sha256(content).hexdigest() != document["files"][name]:
            raise InputError(f"{name} was damaged or edited after it was saved.")
        return content

    certificate = Certificate.from_json(checked(_CERTIFICATE).decode())
    definition = document["definition"]
    if not certificate.passed or certificate.to_dict()["digests"]["model"] != _digest(definition):
        raise InputError(
            f"{_MODEL} was damaged or edited: it is not the model that its certificate describes."
        )
    encoder = Encoder.from_list(definition["encoder"])
    scorer: Any
    if "weights" in definition:
        scorer = LogisticScorer(encoder, np.array(definition["weights"]))
    else:
        from .estimator_storage import load_scorer

        scorer = load_scorer(checked(_ESTIMATOR), encoder, definition, trusted)
    model = Model(
        scorer,
        definition["multiplier"],
        tuple(definition["classes"]),
        tuple(definition["columns"]),
        definition["has_names"],
        tuple(definition["sensitive_names"]),
        tuple(map(tuple, definition["groups"])),
        definition["use_sensitive"],
    )
    return model, certificate


def _definition(model: Model) -> dict[str, Any]:
    scorer: Any = model.scorer
    definition = {
        "classes": [each if isinstance(each, str | int | float) else str(each) for each in model.classes],
        "columns": list(model.columns),
        "has_names": model.has_names,
        "sensitive_names": list(model.sensitive_names),
        "groups": [list(values) for values in model.groups],
        "use_sensitive": model.use_sensitive,
        "multiplier": model.multiplier,
        "encoder": scorer.encoder.to_list(),
    }
    if isinstance(scorer, LogisticScorer):
        return definition | {"weights": scorer.weights.tolist()}
    return definition | {
        "costs": scorer.costs.tolist(),
        "reads_raw_columns": scorer.reads_raw_columns,
        "scikit_learn": import_module("sklearn").__version__,
        "probes": scorer.probes,
    }


def _digest(definition: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(definition, sort_keys=True).encode()).hexdigest()
