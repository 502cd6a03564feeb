"""Finished trials, kept by the command: one file for each chunk, named by the trials that it holds.

A trial's result depends on its configuration, n and number alone, so chunks of any size, from any
executor, serve any later study.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from fair_seldonian.files import replacing

from ..runtime.failures import RunFailed

_FORMAT_VERSION = 1


class TrialStore:
    def __init__(self, cache: Path, key: str | None) -> None:
        self._folder = cache / f"v{_FORMAT_VERSION}-{key}"

    def add(self, n: int, trials: range, rows: list[dict[str, Any]]) -> None:
        with replacing(self._folder / str(n) / f"{trials.start}-{trials.stop}.parquet") as draft:
            pq.write_table(pa.Table.from_pylist(rows), draft, write_page_checksum=True)

    def forget_errors(self) -> None:
        for path in self._folder.glob("*/[0-9]*.parquet"):
            with suppress(OSError, pa.ArrowException):
                if any(pq.read_table(path, columns=["error"])["error"].to_pylist()):
                    path.unlink()

    def missing(self, n: int, wanted: range) -> list[range]:
        gaps, next_trial = [], wanted.start
        for trials, _ in self._pieces(n, wanted):
            gaps.append(range(next_trial, trials.start))
            next_trial = trials.stop
        return [gap for gap in (*gaps, range(next_trial, wanted.stop)) if gap]

    def read(self, n: int, wanted: range) -> pa.Table:
        tables = [table for _, table in self._pieces(n, wanted)]
        if sum(map(len, tables)) != len(wanted):
            raise RunFailed("The cache was cleared while the study ran. Run the command again.")
        return pa.concat_tables(tables).combine_chunks()

    def _pieces(self, n: int, wanted: range) -> Iterator[tuple[range, pa.Table]]:
        """The wanted trials that are on disk, in order and each once, though files may overlap."""
        files = []
        for path in (self._folder / str(n)).glob("*.parquet"):
            if name := re.fullmatch(r"(\d+)-(\d+)", path.stem):
                files.append((int(name[1]), int(name[2]), path))
        next_trial = wanted.start
        for start, stop, path in sorted(files):
            useful = range(max(start, next_trial), min(stop, wanted.stop))
            if useful and (table := _read_whole(path, range(start, stop))) is not None:
                yield useful, table.slice(useful.start - start, len(useful))
                next_trial = useful.stop


def _read_whole(path: Path, trials: range) -> pa.Table | None:
    """None for a damaged file, whose trials are then computed again."""
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            table = file.read(use_threads=False)
        return table if table["trial"].to_pylist() == list(trials) else None
    except (OSError, KeyError, pa.ArrowException):
        return None
