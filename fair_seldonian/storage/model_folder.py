"""A saved model is a folder: model.json, certificate.json and the scorer's own files."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..certificate.record import Certificate, check_format
from ..data.encoder import Encoder
from ..errors import InputError
from ..files import replacing
from ..models.model import Model
from ..models.registry import SCORERS
from ..models.scorer import Stored

_MODEL, _CERTIFICATE = "model.json", "certificate.json"


def model_digest(model: Model) -> str:
    return _digest(_definition(model))


def save_model(model: Model, certificate: Certificate, folder: str | Path) -> None:
    folder = Path(folder)
    ours = {_MODEL, _CERTIFICATE, *(name for each in SCORERS for name in each.file_names)}
    if folder.exists() and not (folder.is_dir() and {each.name for each in folder.iterdir()} <= ours):
        raise InputError(
            f"{folder} exists and holds something other than a saved model. Choose another folder."
        )
    if not all(isinstance(each, str | int | float) for each in model.classes):
        raise InputError(
            f"Only labels that are text, numbers or booleans can be saved, not {model.classes!r}."
        )
    files = {_CERTIFICATE: certificate.to_json().encode(), **model.scorer.files()}
    document = {
        "format_version": certificate.format_version,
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
    check_format("its", document["format_version"])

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
    (scorer,) = (each for each in SCORERS if each.marker in definition)
    model = Model(
        scorer.restore(Stored(Encoder.from_list(definition["encoder"]), definition, checked, trusted)),
        definition["multiplier"],
        tuple(definition["classes"]),
        tuple(definition["columns"]),
        definition["has_names"],
        tuple(definition["sensitive_names"]),
        tuple(map(tuple, definition["groups"])),
        definition["use_sensitive"],
        certificate.format_version,
    )
    return model, certificate


def _definition(model: Model) -> dict[str, Any]:
    return {
        "classes": [each if isinstance(each, str | int | float) else str(each) for each in model.classes],
        "columns": list(model.columns),
        "has_names": model.has_names,
        "sensitive_names": list(model.sensitive_names),
        "groups": [list(values) for values in model.groups],
        "use_sensitive": model.use_sensitive,
        "multiplier": model.multiplier,
        "encoder": model.scorer.encoder.to_list(),
        **model.scorer.definition(),
    }


def _digest(definition: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(definition, sort_keys=True).encode()).hexdigest()
