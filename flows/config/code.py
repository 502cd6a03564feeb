"""The code that a job runs, ours and the user's: what it is now, and that every process runs exactly that."""

import ast
import atexit
import hashlib
import importlib.util
import json
import shutil
import sys
import tempfile
import threading
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from importlib.machinery import EXTENSION_SUFFIXES, PathFinder
from importlib.metadata import version
from pathlib import Path
from typing import Any

import psutil

import fair_seldonian

from ..runtime.failures import RunFailed

LIBRARIES = ("numpy", "scipy", "pandas", "scikit-learn")  # that results depend on
# `code_digest` covers these.
_OURS = {"fair_seldonian", "numpy", "scipy", "pandas", "sklearn"}

_imported: dict[str, str] = {}  # the digest that each of the user's packages had when this process loaded it
_loading = threading.Lock()


@cache
def code_digest() -> str:
    """The library's source and the versions that it computes with. Equal wherever those are equal."""
    library = Path(fair_seldonian.__file__).parent
    paths = {path.relative_to(library).as_posix(): path for path in library.rglob("[!.]*.py")}
    # A wheel has flows/ and conf/ inside the library and a checkout has them beside it.
    paths = {name: path for name, path in paths.items() if not name.startswith(("flows/", "conf/"))}
    paths["chunks"] = Path(__file__).parents[1] / "trials" / "chunks.py"
    sources = {name: path.read_text(encoding="utf-8") for name, path in paths.items()}
    return digest(
        sources, [version(name) for name in ("fair-seldonian-pipeline", *LIBRARIES)], sys.version_info[:2]
    )


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=repr).encode()).hexdigest()[:32]


def packages_of(targets: Iterable[Any]) -> tuple[str, ...]:
    """Those of others, behind some `_target_`s."""
    names = {str(each).partition(".")[0] for each in targets if each}
    return tuple(sorted(names - _OURS - {"hydra"}))


@contextmanager
def importable(folders: Iterable[Path]) -> Iterator[None]:
    """Last on the path, so that a file there hides no installed package."""
    added = [each for each in dict.fromkeys(map(str, folders)) if each not in sys.path]
    sys.path += added
    try:
        yield
    finally:
        sys.path[:] = [each for each in sys.path if each not in added]


@dataclass(frozen=True)
class Package:
    sources: dict[str, bytes]  # by path from the folder that it is imported from
    is_installed: bool  # or compiled; either way it cannot be sent to a worker or imported afresh

    @classmethod
    def read(cls, name: str) -> "Package":
        spec = PathFinder.find_spec(name) or importlib.util.find_spec(name)
        folders = list(map(Path, spec.submodule_search_locations or ())) if spec else []
        files = {
            f"{name}/{each.relative_to(folder).as_posix()}": each
            for folder in folders
            for each in folder.rglob("*.py")
        }
        if spec and spec.has_location and not folders:
            files = {Path(str(spec.origin)).name: Path(str(spec.origin))}
        is_installed = any({"site-packages", "dist-packages"} & set(each.parts) for each in files.values())
        is_compiled = any(each.suffix != ".py" for each in files.values()) or any(
            any(folder.rglob(f"*{EXTENSION_SUFFIXES[-1]}")) for folder in folders
        )
        sources = {path: files[path].read_bytes().replace(b"\r\n", b"\n") for path in sorted(files)}
        return cls(sources, is_installed or is_compiled)

    @classmethod
    def of_script(cls) -> "Package":
        """A notebook has no source, and a script that was edited while it ran has another. Those match nothing."""
        script = Path(getattr(sys.modules["__main__"], "__file__", None) or "")
        is_known = script.is_file() and script.stat().st_mtime < psutil.Process().create_time() + 2
        return cls({"": script.read_bytes() if is_known else f"# {uuid.uuid4()}".encode()}, False)

    @property
    def digest(self) -> str:
        return hashlib.sha256(repr(self.sources).encode()).hexdigest()

    def imports(self) -> Iterator[str]:
        for source in self.sources.values():
            with suppress(SyntaxError, ValueError):  # importing it will say so
                for node in ast.walk(ast.parse(source)):
                    if isinstance(node, ast.Import):
                        yield from (each.name.partition(".")[0] for each in node.names)
                    elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                        yield node.module.partition(".")[0]


class OwnCode:
    """The named packages, and those of the user's own that they import, as they are on disk now."""

    def __init__(self, names: Iterable[str]) -> None:
        found = _with_their_imports(names)
        self.key = {name: package.digest for name, package in found.items()}  # for the cache
        # What the user may edit between two attempts.
        self.edits = {name: self.key[name] for name, package in found.items() if not package.is_installed}
        found.pop("__main__", None)  # its classes travel to the workers as pickles
        self.digests = {name: self.key[name] for name in found}
        self._editable = {name: package for name, package in found.items() if not package.is_installed}

    def refresh(self) -> None:
        """Forget modules that were imported before an edit, or their results would be cached as the new code's."""
        if any(_imported.get(name, digest) != digest for name, digest in self.digests.items()):
            _forget(_imported)  # all of them, since an unchanged one may hold on to a changed one
            _imported.clear()
        _forget(self._editable.keys() - _imported)
        _imported.update({name: self.digests[name] for name in self._editable})

    def bring_to_worker(self) -> None:
        """A worker that lacks the user's files, or has other versions of them, gets the command's."""
        with _loading:
            if self._differing():
                folder = Path(tempfile.mkdtemp(prefix="fair-seldonian-"))
                atexit.register(shutil.rmtree, folder, ignore_errors=True)
                for package in self._editable.values():
                    write_sources(folder, package.sources)
                sys.path.insert(0, str(folder))
                _forget(self._editable)
            if differing := self._differing():
                raise RunFailed(f"A worker lacks this machine's version of {differing[0]}. Install it there.")
            self.refresh()

    def _differing(self) -> list[str]:
        importlib.invalidate_caches()
        return [name for name, digest in self.digests.items() if Package.read(name).digest != digest]


def write_sources(folder: Path, sources: dict[str, bytes]) -> None:
    for path, source in sources.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(source)


def _with_their_imports(names: Iterable[str]) -> dict[str, Package]:
    importlib.invalidate_caches()
    found = {name: Package.of_script() if name == "__main__" else Package.read(name) for name in names}
    waiting, seen = list(found), {*found, *_OURS, *sys.stdlib_module_names, "__main__"}
    while waiting:
        importer = waiting.pop()
        for name in set(() if found[importer].is_installed else found[importer].imports()) - seen:
            seen.add(name)
            if not (imported := Package.read(name)).sources:
                with suppress(Exception):  # the importer may be what puts it on the path
                    importlib.import_module(importer)
                imported = Package.read(name)
            if imported.sources and not imported.is_installed:
                found[name] = imported
                waiting.append(name)
    return found


def _forget(packages: Iterable[str]) -> None:
    for module in [each for each in list(sys.modules) if each.partition(".")[0] in packages]:
        del sys.modules[module]
