"""Cache keys. Each names everything that its stage's result depends on, so none can go stale."""

import hashlib
import json
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import fair_seldonian
from fair_seldonian.data.dataset import Dataset
from fair_seldonian.settings import Settings

from .config import Config

_DISTRIBUTIONS = ("fair-seldonian-pipeline", "numpy", "scipy", "pandas", "scikit-learn")


@dataclass(frozen=True)
class StageKeys:
    split: str
    selection: str
    safety: str

    def narrowed(self, *part: object) -> "StageKeys":
        """The keys for one part of the work, such as a chunk of trials."""
        return StageKeys(
            *(_key(key.split("-")[0], key, part) for key in (self.split, self.selection, self.safety))
        )


def stage_keys(command: str, config: Config, settings: Settings, dataset: Dataset) -> StageKeys:
    split = _key("split", command, code_digest(), dataset.digest, settings.describe_split())
    selection = _key(
        "selection",
        split,
        settings.describe(),
        config.constraint.model_dump(),
        config.estimator,
        sorted(_estimator_sources(config.estimator)),
        _version("fairlearn") if config.algorithm.name == "fairlearn" else None,
        (dataset.label_name, dataset.notes),  # outside the digest, but on the certificate
    )
    return StageKeys(split, selection, _key("safety", selection))


@cache
def code_digest() -> str:
    """The library's source and the versions that it computes with. Equal wherever those are equal."""
    library = Path(fair_seldonian.__file__).parent
    sources = {path.relative_to(library).as_posix(): path for path in library.rglob("*.py")}
    # A wheel has flows/ and conf/ inside the library and a checkout has them beside it.
    sources = {name: path for name, path in sources.items() if not name.startswith(("flows/", "conf/"))}
    sources["flows/chunk_work.py"] = Path(__file__).with_name("chunk_work.py")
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


def uses_foreign_code(config: Config) -> bool:
    """Such code can import anything, so no key can prove that a cached certificate still describes it."""
    return any(_foreign_packages(config.estimator))


def _foreign_packages(node: object) -> Iterator[str]:
    if isinstance(node, list):
        for item in node:
            yield from _foreign_packages(item)
    elif isinstance(node, dict):
        yield from _foreign_packages(list(node.values()))
        # Hydra's own targets, such as get_method, name the real one in `path`.
        package = str(node.get("_target_") or "").partition(".")[0]
        package = str(node.get("path") or package).partition(".")[0] if package == "hydra" else package
        if package not in ("", "sklearn", "numpy", "scipy"):
            yield package


def _estimator_sources(estimator: object) -> Iterator[str]:
    """Digests of the packages behind `_target_`s from outside scikit-learn, which users may edit."""
    for module in filter(None, map(sys.modules.get, _foreign_packages(estimator))):
        files = [path for folder in getattr(module, "__path__", []) for path in Path(folder).rglob("*.py")]
        if not files and getattr(module, "__file__", None):
            files = [Path(str(module.__file__))]
        yield from map(_file_digest, files)
