"""From the settings to a monitor, and from its files to batches. None of it needs a server."""

import hashlib
import io
import re
import time
from contextlib import nullcontext, redirect_stderr, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from fair_seldonian.errors import InputError
from fair_seldonian.models.model import Model
from fair_seldonian.monitor.batches import AlreadyCounted, with_batch
from fair_seldonian.monitor.state import STATE_FILE, State, for_model, locked, read_state
from fair_seldonian.monitor.terms import Terms
from fair_seldonian.options import Options
from fair_seldonian.storage.model_folder import read_model
from fair_seldonian.tables import fold_name, naming
from fair_seldonian.tables.samples import read_batch

from .config.code import digest
from .config.schema import AlgorithmConfig, Config
from .results.folder import MONITOR_FILES, check_folder
from .runtime.home import check_home
from .runtime.terminal import note

_ENDINGS = (".csv", ".tsv", ".txt", ".parquet", ".pq", ".xlsx", ".gz", ".bz2", ".xz", ".zip")
_SETTLING_SECONDS = 2


_KEYS = {"constraints": "the constraint", "pos_label": "data.positive", "y_range": "data.range"}


class Source(NamedTuple):
    """What tells a file again. The last two are None if it cannot be read, which reading it as a table explains."""

    name: str
    digest: str | None = None
    stamp: int | None = None


class BatchFiles:
    """A monitor's first state, its folder, and the way to read each of its files."""

    def __init__(self, config: Config) -> None:
        _refuse_unused(config)
        self.model: Model | None = None
        self._measures = config.own_measures()
        if config.model is None:
            config = config.with_scores_as_outputs()
            terms = Terms.of(config.options(is_audit=True), config.alpha)
            self.start, self.data = State(terms), config.data
            config.require_constraint()
        else:
            self._watch_the_model(config, config.model)
        roles = self.data.model_dump(include={"label", "prediction", "cluster"})
        columns = {f"data.{key}": fold_name(name) if name else None for key, name in roles.items()}
        self.start = replace(self.start, terms=replace(self.start.terms, columns=columns))
        # A monitor's folder is named by this, so a term that is unset by default counts only once it is set.
        named = {
            key: each
            for key, each in (self.start.terms.stored | {"control": self.data.control}).items()
            if key not in ("unknown_groups", "bands", "own_measures", "control") or each is not None
        }
        self.name = f"monitor-{digest(named, self.data.sensitive)[:8]}"
        self.folder = config.out or config.home / "monitors" / self.name
        self.path = Path(config.data.path or "")
        if self.path.is_dir() and self.folder.exists() and self.folder.samefile(self.path):
            raise InputError("out is the folder where the batches arrive. Give the monitor one of its own.")

    def _watch_the_model(self, config: Config, folder: Path) -> None:
        config.refuse(
            "monitor", "the model brings its own.", "threshold", "low_is_positive", "data.score", "data.range"
        )
        model, certificate = read_model(
            folder, config.trusted, allow_other_version=config.allow_other_version
        )
        if certificate.version_change:
            note(f"Warning: {certificate.version_change}")
        gaps = {"missing_groups": config.missing_groups, "unknown_groups": config.data.unknown_groups}
        own = {"costs": config.costs, "bands": config.data.bands, "measures": self._measures}
        options = Options(random_state=config.seed, **own, **gaps, is_audit=True)
        self.model = model
        self.start = for_model(model, certificate.record, config.alpha, options, config.constraint.build())
        terms, scope, data = self.start.terms, self.start.scope, config.data
        if data.positive is not None and str(data.positive).casefold() != str(terms.pos_label).casefold():
            raise InputError(
                f"data.positive={data.positive}, but the model's positive label is {terms.pos_label!r}."
            )
        needs_label = scope is not None and scope.reads_labels
        subject = certificate.record.subject
        label = data.label or (subject.label if subject and needs_label else None)
        self.data = data.model_copy(
            update={
                "sensitive": data.sensitive or list(model.sensitive_names),
                "control": data.control or certificate.record.evidence.controls or None,
                "label": label,
            }
        )

    def files(self) -> list[Path]:
        """A folder's tables in the order of their names, week2 before week10. One still being written waits."""
        if not self.path.is_dir():
            return [self.path]
        found = [
            each for each in self.path.iterdir() if each.is_file() and not each.name.startswith((".", "~$"))
        ]
        if others := sorted(each.name for each in found if each.suffix.lower() not in _ENDINGS):
            note(f"Note: not read, since the name does not end as a table's: {', '.join(others[:10])}")
        stamps = {each: _stamp(each) for each in found if each.name not in others}
        if any(abs(time.time() - changed) < _SETTLING_SECONDS for changed, _ in stamps.values()):
            time.sleep(_SETTLING_SECONDS)
        return sorted((each for each, stamp in stamps.items() if _stamp(each) == stamp), key=_natural_order)

    def stored_state(self) -> State:
        """Or the first, if the folder has none yet. Call it under the state's lock."""
        check_folder(self.folder, "monitor", MONITOR_FILES)
        if not (self.folder / STATE_FILE).exists():
            return self.start
        state = read_state(self.folder / STATE_FILE)
        if changed := [_KEYS.get(each, each) for each in state.terms.differences(self.start.terms)]:
            raise InputError(
                f"The monitor in {self.folder} was started with other settings: {', '.join(changed)}. "
                "They are fixed for its life. Repeat them, or start another monitor with another out=."
            )
        return state.with_code(self._measures)

    def with_file(self, state: State, path: Path, source: Source) -> State:
        data = self.data.model_copy(update={"path": path})
        options = data.for_a_test(replace(state.reading_options, missing_labels=data.missing_labels))
        batch = read_batch(data, state, options, self.model, note)
        try:
            return with_batch(state, replace(batch, name=path.name, source=source.digest, stamp=source.stamp))
        except AlreadyCounted:
            raise
        except InputError:
            with naming(path):
                raise


def check_monitor(config: Config) -> BatchFiles:
    """Refuses what it can before any server starts, and writes nothing. The flow gives the notes."""
    check_home(config.home)
    with redirect_stderr(io.StringIO()):
        batch_files = BatchFiles(config)
        with locked(batch_files.folder / STATE_FILE) if batch_files.folder.is_dir() else nullcontext():
            state = batch_files.stored_state()
        if not batch_files.path.is_dir() and not counted_as(state, source := source_of(batch_files.path)):
            with suppress(AlreadyCounted):
                batch_files.with_file(state, batch_files.path, source)
    return batch_files


def counted_as(state: State, source: Source) -> int | None:
    """The number of the batch that this file surely was. Any other file is read, and its rows decide."""
    for number, batch in enumerate(state.batches, start=1):
        has_its_bytes = source.digest is not None and batch.source == source.digest
        if batch.name != source.name:
            # Two quiet days can have the same bytes, but not with outputs so varied that both ends are marked.
            if has_its_bytes and all(batch.marks["ends"]):
                return number
        elif has_its_bytes or (batch.source is None and source.stamp and batch.stamp == source.stamp):
            return number
    return None


def source_of(path: Path) -> Source:
    with suppress(OSError):
        if path.is_file():
            stamp = path.stat().st_mtime_ns
            with path.open("rb") as file:
                return Source(path.name, hashlib.file_digest(file, "sha256").hexdigest()[:16], stamp)
    return Source(path.name)


def _refuse_unused(config: Config) -> None:
    if config.data.path is None:
        raise InputError("Set data.path to a batch's file, or to the folder where such files arrive.")
    config.refuse_training_keys("monitor", "it watches the decisions as they were made.")
    config.refuse("monitor", "its batches are plain samples.", "data.weight", "max_weight", "target_shares")
    if config.delta != Config().delta or config.algorithm != AlgorithmConfig():
        raise InputError("monitor takes no delta and no algorithm. Its chance of a false alarm is alpha.")


def _stamp(path: Path) -> tuple[float, int]:
    with suppress(OSError):
        return path.stat().st_mtime, path.stat().st_size
    return 0, 0


def _natural_order(path: Path) -> list[str]:
    return [part.zfill(30) if part.isdigit() else part for part in re.split(r"(\d+)", path.name.casefold())]
