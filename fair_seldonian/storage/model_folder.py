"""A saved model is a folder: model.json, certificate.json and the scorer's own files."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..certificate.record import Certificate, check_format
from ..data.encoder import Encoder
from ..errors import InputError
from ..files import replacing
from ..guarantee.sources import SOURCE
from ..models.holding import ESTIMATOR_FILE, Holding
from ..models.model import Model
from ..models.registry import SCORERS
from ..models.scorer import Stored
from ..spelling import value_text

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


def without_probes(model: Model, certificate: Certificate) -> tuple[Model, Certificate]:
    """The same decisions. The digest covers the probes, so the certificate gets a new one and names the old."""
    if not isinstance(model.scorer, Holding) or model.scorer.probes is None:
        return model, certificate
    model, record = replace(model, scorer=replace(model.scorer, probes=None)), certificate.to_dict()
    record["notes"].append(
        f"Probe rows were removed from the model, whose digest was {record['digests']['model']}."
    )
    record["digests"]["model"] = model_digest(model)
    return model, Certificate(record)


def outside_types(folder: str | Path) -> list[str]:
    """What a saved model needs in `trusted`."""
    path = Path(folder) / ESTIMATOR_FILE
    if not path.exists():
        return []
    from ..models import skops_file  # slow to import

    return skops_file.outside_types(path.read_bytes())


def read_model(
    folder: str | Path, trusted: Iterable[str] = (), *, allow_other_version: bool = False
) -> tuple[Model, Certificate]:
    folder = Path(folder)
    if not (folder / _MODEL).is_file():
        raise InputError(f"{folder} is not a saved model: it has no {_MODEL}.")
    try:
        return _read(folder, [trusted] if isinstance(trusted, str) else trusted, allow_other_version)
    except InputError as error:
        raise InputError(f"Cannot load the model in {folder}: {error}") from None
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"Cannot load the model in {folder}: it is damaged ({error!r}).") from None


def _read(folder: Path, trusted: Iterable[str], allow_other_version: bool) -> tuple[Model, Certificate]:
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
    if not _describes(certificate, definition):
        raise InputError(
            f"{_MODEL} was damaged or edited: it is not the model that its certificate describes."
        )
    (scorer,) = (each for each in SCORERS if each.marker in definition)
    encoder, version = Encoder.from_list(definition["encoder"]), certificate.format_version
    model = Model(
        scorer.restore(Stored(encoder, definition, checked, version, trusted, allow_other_version)),
        definition["multiplier"],
        tuple(definition["classes"]),
        tuple(definition["columns"]),
        definition["has_names"],
        tuple(definition["sensitive_names"]),
        tuple(map(tuple, definition["groups"])),
        definition["use_sensitive"],
        version,
        definition.get("offset", 0.0),
        definition.get("reference"),
        definition.get("choices"),
        definition.get("narrow"),
        tuple(definition["clip"]) if "clip" in definition else None,
        tuple(definition.get("unknown_groups", ())),
    )
    if change := model.scorer.version_change:
        certificate = Certificate(certificate.to_dict() | {"version_change": change})
    return model, certificate


def _describes(certificate: Certificate, definition: dict[str, Any]) -> bool:
    record = certificate.to_dict()
    return (
        certificate.passed
        and record["digests"]["model"] == _digest(definition)
        and [record["labels"][name] for name in ("negative", "positive") if record["labels"]]
        == list(map(value_text, definition["classes"]))
        and record.get("range", {}).get("predictions") == definition.get("clip")
        and [name for name in record["evidence"]["columns"] if name != SOURCE]
        == definition["sensitive_names"]
    )


def _definition(model: Model) -> dict[str, Any]:
    return {
        "classes": [each if isinstance(each, str | int | float) else str(each) for each in model.classes],
        "columns": list(model.columns),
        "has_names": model.has_names,
        "sensitive_names": list(model.sensitive_names),
        "groups": [list(values) for values in model.groups],
        "use_sensitive": model.use_sensitive,
        "multiplier": model.multiplier,
        **({"offset": model.offset} if model.offset else {}),
        **({} if model.reference is None else {"reference": model.reference}),
        **({} if model.choices is None else {"choices": model.choices}),
        **({} if model.narrow is None else {"narrow": model.narrow}),
        **({} if model.clip is None else {"clip": list(model.clip)}),
        **({"unknown_groups": list(model.unknown_groups)} if model.unknown_groups else {}),
        "encoder": model.scorer.encoder.to_list(),
        **model.scorer.definition(),
    }


def _digest(definition: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(definition, sort_keys=True).encode()).hexdigest()
