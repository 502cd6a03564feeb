"""Cache keys. Each names everything that its stage's result depends on, so none can go stale."""

import hashlib
import json
import sys
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import NamedTuple

import fair_seldonian
from fair_seldonian.findings import sentences

from .jobs import Job

_DISTRIBUTIONS = ("fair-seldonian-pipeline", "numpy", "scipy", "pandas", "scikit-learn")


class StageKeys(NamedTuple):
    """None where a stage's result is not kept."""

    split: str | None
    selection: str | None
    safety: str | None

    def narrowed(self, *part: object) -> "StageKeys":
        """The keys for one part of the work, such as a chunk of trials."""
        return StageKeys(*(key and _key(key.split("-")[0], key, part) for key in self))


def stage_keys(command: str, job: Job) -> StageKeys:
    config, settings, dataset = job.config, job.options(), job.dataset
    split = _key(
        "split",
        command,
        code_digest(),
        dataset.digest,
        dataset.shuffle_digests,
        settings.describe_split(),
        settings.tested_tables(dataset.sampling_frame),
        settings.unlabeled_rows,
    )
    selection = _key(
        "selection",
        split,
        settings.describe(),
        settings.describe_rows(),  # in case one changes a part of the sample that its digest leaves out
        config.model_dump(include={"constraint", "estimator"}),
        [part for part in (config.algorithm.inequality, config.algorithm.selector) if isinstance(part, dict)],
        job.own_code.key,
        _version("fairlearn") if config.algorithm.name == "fairlearn" else None,
        (dataset.label_name, sentences(dataset.notes)),  # outside the digest, but on the certificate
        dataset.written,  # and in the model
    )
    return StageKeys(split, selection, _key("safety", selection))


def training_keys(job: Job) -> StageKeys:
    """A user's code can read anything, so no key could prove that a cached certificate still describes it."""
    keys = stage_keys("train", job)
    return StageKeys(keys.split, None, None) if job.config.own_packages else keys


@cache
def code_digest() -> str:
    """The library's source and the versions that it computes with. Equal wherever those are equal."""
    library = Path(fair_seldonian.__file__).parent
    sources = {path.relative_to(library).as_posix(): path for path in library.rglob("*.py")}
    # A wheel has flows/ and conf/ inside the library and a checkout has them beside it.
    sources = {name: path for name, path in sources.items() if not name.startswith(("flows/", "conf/"))}
    sources["chunk_work"] = Path(__file__).parents[1] / "trials" / "chunk_work.py"
    return digest(
        {name: _file_digest(path) for name, path in sources.items()},
        [version(name) for name in _DISTRIBUTIONS],
        sys.version_info[:2],
    )


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=repr).encode()).hexdigest()[:32]


def _key(stage: str, *parts: object) -> str:
    return f"{stage}-{digest(*parts)}"


def _file_digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()


def _version(distribution: str) -> str | None:
    try:
        return version(distribution)
    except PackageNotFoundError:
        return None
