"""A saved model is a folder: model.json, certificate.json and the scorer's own files.

The certificate holds the SHA-256 of the definition in model.json, which has the encoding, the labels, the weights, the
cut-offs or clipping, and the digests of the alternatives and of estimator.skops. No certificate binds code: for that
the definition has scikit-learn's version and the probe rows' scores. A pipeline that rejects made-up rows has no
probes.
"""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..certificate import Certificate
from ..certificate.record import FORMAT_VERSION, CertificateRecord, VersionChange, check_format
from ..data.encoder import Encoder
from ..errors import DAMAGE, InputError
from ..files import replacing
from ..findings import finding
from ..migrations.models import lift_model
from ..models.estimator_scorers import ESTIMATOR_FILE, SCORERS, EstimatorScorer
from ..models.model import Model, definition_digest
from ..models.scorers import Stored
from ..spelling import value_text

_MODEL, _CERTIFICATE = "model.json", "certificate.json"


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
        "format_version": FORMAT_VERSION,
        "definition": model.definition,
        "files": {name: hashlib.sha256(content).hexdigest() for name, content in files.items()},
    }
    files[_MODEL] = json.dumps(document, indent=1).encode()
    with replacing(folder) as draft:
        draft.mkdir()
        for name, content in files.items():
            (draft / name).write_bytes(content)


def without_probes(model: Model, certificate: Certificate) -> tuple[Model, Certificate]:
    """The same decisions. The digest covers the probes, so the certificate gets a new one and names the old."""
    if not isinstance(model.scorer, EstimatorScorer) or model.scorer.probes is None:
        return model, certificate
    model = replace(
        model, scorer=replace(model.scorer, probes=None), definition=model.definition | {"probes": None}
    )
    record = certificate.record
    changes = {
        "notes": [*record.notes, finding("probes_removed", digest=record.digests.model)],
        "digests": record.digests.model_copy(update={"model": model.digest}),
    }
    return model, Certificate(record.model_copy(update=changes))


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
    except (OSError, *DAMAGE) as error:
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

    record = CertificateRecord.from_json(checked(_CERTIFICATE).decode())
    definition = document["definition"]
    if not _describes(record, definition):
        raise InputError(
            f"{_MODEL} was damaged or edited: it is not the model that its certificate describes."
        )
    lifted = lift_model(definition, record.issued_in_format, checked)
    (kind,) = (each for each in SCORERS if each.marker in definition)
    encoder = Encoder.from_list(definition["encoder"], lifted.category_key)
    scorer = kind.restore(Stored(encoder, lifted.definition, checked, trusted, allow_other_version))
    if scorer.version_change:
        record = record.model_copy(update={"version_change": VersionChange(**scorer.version_change)})
    return replace(Model.from_definition(definition, scorer), name_key=lifted.name_key), Certificate(record)


def _describes(record: CertificateRecord, definition: dict[str, Any]) -> bool:
    labels = record.labels.classes if record.labels else []
    return (
        record.passed
        and record.digests.model == definition_digest(definition)
        and labels == list(map(value_text, definition["classes"]))
        and (record.range and record.range.predictions) == definition.get("clip")
        and record.evidence.sensitive == definition["sensitive_names"]
    )
