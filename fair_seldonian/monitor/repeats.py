"""Recognises rows that a monitor has counted: a batch again, a part of one, or a log that has grown or slid since.

A batch leaves a few marks, each a hash of five rows or more. A match counts only if it is beyond chance: two quiet
days can be equal, and to drop them would keep only the eventful ones.

Without ids these look new: an overlap of under 5 rows, or about 50 if rows hold only a group and a decision; a middle
part under about a twentieth of its batch; and reordered rows that no other column tells apart, or that are under about
a third of a batch, or of a batch of under 100 rows.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from ..data.features import Feature
from ..data.sample import Sample
from ..errors import InputError
from ..guarantee.disclosure import FEWEST_PEOPLE
from ..spelling import spelling_key
from .figures import output_totals
from .hashes import (
    Keys,
    Mark,
    beyond_pattern,
    digest,
    frequency_bits,
    mixed,
    packed,
    shortened,
    text_hashes,
    unpacked,
)
from .terms import Scope

_BEYOND_CHANCE = 36  # bits
_WINDOW_BITS = 48  # more, since a window is sought at every row
_BITS_BESIDE_A_NAME = 16
_WINDOWS, _SAMPLED_ROWS, _SAMPLED_BYTES = 24, 32, 3
_SHORTEST_END = 64  # rows
_CHANGES = 24  # of the output along a window, from which it does not recur by chance whatever the groups
_DIFFERENT_ROWS = 16  # from which a batch's rows, in any order, do not
_SPARSITY = 64  # of a sampled row's hash: values for each row of the batch. Too few to work its features out.

# What is stored of a batch. It always has rows, whole, ends and all.
#   rows              how many it has
#   whole             digests of its rows, in order and then in any order
#   ends, all         hashes of its first and last windows of outcomes; failing those, of all its rows
#   layout, start     digests of its groups and features, with and without the last row
#   prefix or totals  a digest of its outputs, to know a file that has grown
#   stretches, seams  hashes of evenly spaced windows: of outcomes, and of features
#   sampled           short hashes of some rows' features, to know them in another order
Marks = dict[str, Any]


class MarkIndex:
    """Batches' numbers by their marks. A new batch is then compared only with the few that it may repeat."""

    def __init__(self) -> None:
        self.batches: list[Marks] = []
        self.by_digest: dict[str, list[int]] = defaultdict(list)
        # By the kind of mark and its width, or for sampled rows their batch's size; and then by hash.
        self.by_hash: dict[tuple[str, int], dict[int, list[int]]] = {}

    def of(self, batches: Sequence[Marks]) -> "MarkIndex":
        """Itself, extended, if these begin with the batches that it has."""
        known = len(self.batches)
        is_continued = known <= len(batches) and (not known or batches[known - 1] is self.batches[-1])
        index = self if is_continued else MarkIndex()
        for marks in batches[len(index.batches) :]:
            index._add(marks)
        return index

    def _add(self, marks: Marks) -> None:
        self.batches.append(marks)
        for text in [*marks["whole"], marks.get("layout", "")]:
            self.by_digest[text].append(len(self.batches))
        hashes = []
        for kind, mark in [*(("outcomes", end) for end in marks["ends"]), ("rows", marks["all"])]:
            if mark:
                hashes.append((kind, mark[0], [int(mark[1], 16)]))
        for kind, mark in [("outcomes", marks.get("stretches")), ("features", marks.get("seams"))]:
            if mark:
                hashes.append((kind, mark[0], unpacked(mark[1]).tolist()))
        if "sampled" in marks:
            hashes.append(("sampled", marks["rows"], unpacked(marks["sampled"], _SAMPLED_BYTES).tolist()))
        for kind, width, values in hashes:
            for value in values:
                self.by_hash.setdefault((kind, width), {}).setdefault(value, []).append(len(self.batches))

    def with_digests(self, digests: Iterable[str]) -> set[int]:
        return {number for each in digests for number in self.by_digest.get(each, ())}

    def widths(self, kind: str) -> list[int]:
        return [width for own, width in self.by_hash if own == kind]

    def hits(self, kind: str, width: int, hashes: np.ndarray) -> Counter[int]:
        """How many marks of each batch are among these hashes."""
        known = self.by_hash[kind, width]
        return Counter(chain.from_iterable(map(known.__getitem__, known.keys() & set(hashes.tolist()))))


@dataclass(frozen=True)
class RowKeys:
    """A new batch's rows as hashes: to make its marks, and to find earlier batches among them.

    `others` hash whatever else came with each row, and `places` its index, which a shuffle keeps.
    """

    sample: Sample
    scope: Scope
    earlier: MarkIndex
    features: Sequence[Feature] = ()
    others: np.ndarray | None = None
    places: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.sample.outputs)

    @cached_property
    def _groups(self) -> np.ndarray:
        names = (repr(list(map(spelling_key, each))) for each in self.sample.strata.values)
        return text_hashes(names)[self.sample.stratum]

    @cached_property
    def _outcome_keys(self) -> Keys:
        """From a row's groups, output and label, in single precision: two formats may differ in the last digits."""
        keys = mixed(self._groups ^ _single_precision(self.sample.outputs))
        if self.scope.reads_labels:
            keys = mixed(keys ^ _single_precision(self.sample.labels))
        return Keys(keys)

    @cached_property
    def _row_keys(self) -> Keys:
        """From all that came with a row."""
        if self.others is None:
            return self._outcome_keys
        return Keys(mixed(self._outcome_keys.keys ^ self.others))

    @cached_property
    def _feature_keys(self) -> Keys:
        """From a row's features alone, but for a column that only numbers the rows."""
        keys = np.zeros(len(self), dtype=np.uint64)
        for each in self.features:
            if each.levels is not None:
                keys += np.r_[text_hashes(map(spelling_key, each.levels)), np.uint64(0)][each.values]
            elif not any(np.array_equal(each.values, np.arange(len(self)) + first) for first in (0, 1)):
                keys += _number_hashes(each.values)
        return Keys(keys)

    def _layout(self, rows: int) -> str:
        """Of who the first rows are, whatever their outcomes."""
        return digest((self._groups ^ self._feature_keys.keys)[:rows].tobytes())[:8]

    def _prefix(self, rows: int) -> str:
        """Of the first rows with their outputs, but for the last, which may have been cut short."""
        outputs = _single_precision(self.sample.outputs)
        return digest((mixed(self._groups ^ self._feature_keys.keys) ^ outputs)[: rows - 1].tobytes())

    def _totals(self, start: int, stop: int) -> str:
        """For rows so quiet that their prefix could be found by trying."""
        return digest(repr(output_totals(self.scope, self.sample, np.arange(start, stop))).encode())[:6]

    def _differs_from(self, marks: Marks) -> bool:
        """In the outputs of as many rows. Labels may have been corrected since."""
        if "prefix" in marks:
            return bool(marks["prefix"] != self._prefix(marks["rows"]))
        if "totals" in marks:
            return bool(marks["totals"][1] != self._totals(marks["totals"][0], marks["rows"]))
        return False

    @cached_property
    def _outcome_bits(self) -> np.ndarray:
        """The groups may follow a rota, so they count for no more than the outcomes do."""
        of_groups = frequency_bits(self._groups)
        of_outcomes = np.maximum(frequency_bits(self._outcome_keys.keys) - of_groups, 0)
        bits = beyond_pattern(self.sample.outputs, of_outcomes)
        return bits + np.minimum(beyond_pattern(self._groups, of_groups), bits)

    @cached_property
    def _feature_bits(self) -> np.ndarray:
        """All 0 if an earlier batch had these features with other outcomes, which makes them a plan."""
        layout = self._layout(len(self))
        for number in self.earlier.with_digests([layout]):
            each = self.earlier.batches[number - 1]
            is_alike = each.keys() & {"prefix", "totals"} and each["layout"] == layout
            if is_alike and (self._every_digest.isdisjoint(each["whole"]) or self._differs_from(each)):
                return np.zeros(len(self))
        return beyond_pattern(self._feature_keys.keys, frequency_bits(self._feature_keys.keys))

    def _bits(self, rows: slice) -> float:
        return float(self._outcome_bits[rows].sum() + self._feature_bits[rows].sum())

    @cached_property
    def _changes(self) -> np.ndarray:
        return np.flatnonzero(self.sample.outputs[1:] != self.sample.outputs[:-1])

    @cached_property
    def _is_varied(self) -> bool:
        return len(self._changes) >= _CHANGES

    @cached_property
    def _is_distinctive(self) -> bool:
        return self._is_varied or self._bits(slice(None)) >= _BEYOND_CHANCE

    def _batch_digests(self, *more: np.ndarray) -> list[str]:
        """Of the rows in order, and then in any order."""
        outcomes = self._outcome_keys.keys
        unordered = [mixed(outcomes ^ self._feature_keys.keys), *more]
        if self.places is not None and self._is_varied:
            unordered.append(mixed(outcomes ^ self.places))
        ordered = outcomes if self._is_varied else self._row_keys.keys
        varied = (np.sort(each) for each in unordered if len(pd.unique(each)) >= _DIFFERENT_ROWS)
        return [digest(each.tobytes()) for each in (ordered, *varied)]

    def marks(self, counted: np.ndarray) -> Marks:
        """Without outcomes where few rows are new: the difference from earlier marks would show theirs."""
        rows = len(self)
        marks: Marks = {"rows": rows, "whole": [], "all": None, "ends": [None, None]}
        if rows < FEWEST_PEOPLE:  # their values could be found by trying
            return marks
        marks |= {"layout": self._layout(rows), "start": self._layout(rows - 1)}
        if len(counted) < FEWEST_PEOPLE:
            return marks
        of_outputs = beyond_pattern(self.sample.outputs, frequency_bits(self.sample.outputs))
        if self._is_varied or (of_outputs + self._feature_bits)[:-1].sum() >= _BEYOND_CHANCE:
            marks["prefix"] = self._prefix(rows)
        elif (start := int(counted[0])) + len(counted) == rows:
            marks["totals"] = [start, self._totals(start, rows)]
        if not self._is_distinctive:
            return marks
        marks["whole"] = self._batch_digests()
        if self._is_varied:
            marks["ends"] = [
                self._end_mark(self._changes[_CHANGES - 1] + 2, at=0),
                self._end_mark(rows - self._changes[-_CHANGES], at=-1),
            ]
        if not all(marks["ends"]):  # the outputs are sorted or rare
            marks["all"] = self._row_keys.mark(rows, 0)
        marks["stretches"] = _window_marks(self._outcome_keys, self._outcome_bits, _WINDOWS)
        marks["seams"] = _window_marks(self._feature_keys, self._feature_bits, 2)
        if self._duplicated_share < 0.5:
            marks["sampled"] = packed(self._row_hashes(rows)[_spaced(rows, _SAMPLED_ROWS)], _SAMPLED_BYTES)
        return marks

    def _end_mark(self, fewest_rows: int, at: int) -> Mark | None:
        """Its width is a power of two, so that many batches share one."""
        width = max(_SHORTEST_END, 1 << int(fewest_rows - 1).bit_length())
        return self._outcome_keys.mark(min(len(self), width), at)

    def equal_batches(self) -> list[int]:
        alike = sorted(self.earlier.with_digests(self._every_digest))
        return [number for number in alike if self._equals(self.earlier.batches[number - 1])]

    def counted_in(self, numbers: Sequence[int]) -> np.ndarray:
        """For each row, the number of the first of these batches that held it, or 0."""
        found = np.zeros(len(self), dtype=int)
        suspects = self.earlier.with_digests(self._every_digest)
        by_kind = {"outcomes": self._outcome_keys, "rows": self._row_keys, "features": self._feature_keys}
        for kind, keys in by_kind.items():
            for width in self.earlier.widths(kind):
                suspects.update(self.earlier.hits(kind, width, keys.sealed(width)))
        for number in sorted(suspects.intersection(numbers), reverse=True):
            found[self._overlap_with(self.earlier.batches[number - 1], number)] = number
        return found

    def refuse_scattered(self, fresh: np.ndarray) -> None:
        """If rows that seem fresh were in an earlier batch, as in a log that is sorted anew."""
        for rows in self.earlier.widths("sampled"):
            hashes, at = self._row_hashes(rows), _spaced(rows, _SAMPLED_ROWS)
            # The benefit of the doubt, for few rows and for draws from one population.
            collisions = self._duplicated_share + rows / _sampled_range(rows) + 0.02
            rate = len(fresh) / rows * collisions + 20 / min(rows, len(self))
            by_chance = np.count_nonzero(bdtrc(np.arange(len(at)), len(at), min(rate, 1)) >= 1e-9)
            for number, hits in self.earlier.hits("sampled", rows, hashes[fresh]).items():
                if hits <= by_chance:
                    continue
                sampled = unpacked(self.earlier.batches[number - 1]["sampled"], _SAMPLED_BYTES)
                # Features that stay in their places, with other outcomes, are a fixed plan.
                has_moved = hashes[np.minimum(at, len(self) - 1)] != sampled
                if (np.isin(sampled, hashes[fresh]) & has_moved).sum() > by_chance:
                    raise _mixed_with(number)

    def continued(self, same_name: Sequence[Marks]) -> int:
        """How many of the first rows are those of the last batch with this name, as of a file that was half written."""
        *earlier, rows = map(self._rows_continued, same_name)
        if "prefix" in same_name[-1]:
            return rows
        # Where only its last rows were new, the batch before it vouches for the first.
        is_whole = rows < FEWEST_PEOPLE or same_name[-1].get("totals", [None])[0] == 0
        if earlier and not earlier[-1] and not is_whole:
            return 0
        # A name that is given to each day's rows says little.
        if not all(earlier) and self._bits(slice(rows)) < _BITS_BESIDE_A_NAME:
            return 0
        return rows

    def _rows_continued(self, marks: Marks) -> int:
        """That batch's rows if these begin with them, and else 0. Its last row may have been cut short."""
        rows = marks["rows"]
        if rows > len(self):
            return 0
        if rows < FEWEST_PEOPLE:
            return rows
        if "start" not in marks:
            return 0 if self._every_digest.isdisjoint(marks["whole"]) else rows
        if marks["start"] != self._layout(rows - 1):
            return 0
        if "prefix" in marks:
            return 0 if self._differs_from(marks) else rows
        was_cut = marks["layout"] != self._layout(rows)
        if was_cut or not self._differs_from(marks):
            return rows
        # A number that was cut short changes the totals.
        return rows if rows < len(self) and self.sample.outputs.dtype == float else 0

    @cached_property
    def _duplicated_share(self) -> float:
        return float(pd.Series(self._feature_keys.keys).duplicated(keep=False).mean())

    def _row_hashes(self, rows: int) -> np.ndarray:
        return shortened(mixed(self._feature_keys.keys)) % np.uint64(_sampled_range(rows))

    @cached_property
    def _every_digest(self) -> set[str]:
        """With two more, which a stored batch may have."""
        return set(self._batch_digests(self._outcome_keys.keys, self._row_keys.keys))

    def _equals(self, marks: Marks) -> bool:
        return bool(self._every_digest & set(marks["whole"])) and (self._is_distinctive or all(marks["ends"]))

    def _overlap_with(self, marks: Marks, number: int) -> slice:
        """The rows that were in that batch."""
        if self._equals(marks):
            return slice(None)
        rows = marks["rows"]
        head, tail = map(self._outcome_keys.place_of, marks["ends"])
        if head is not None and tail is not None:
            stop = tail + marks["ends"][1][0]
            if not 0 < stop - head <= rows:
                raise _mixed_with(number)
            return slice(head, stop)
        start = self._row_keys.place_of(marks["all"])
        if start is not None and self._bits(slice(start, start + rows)) >= _BEYOND_CHANCE:
            return slice(start, start + rows)
        starts = _starts(self._outcome_keys, self._outcome_bits, marks.get("stretches"), rows)
        # Features alone tell of an overlap that is too short for the ends. In their old places they may be a plan.
        longest = max(each[0] for each in marks["ends"]) if all(marks["ends"]) else rows
        for start in _starts(self._feature_keys, self._feature_bits, marks.get("seams"), rows) - {0}:
            if min(start + rows, len(self) - start) < longest:
                starts.add(start)
        if head is not None:
            starts.add(head)
        if tail is not None:
            starts.add(tail + marks["ends"][1][0] - rows)
        if len(starts) > 1:
            raise _mixed_with(number)
        if not starts:
            return slice(0)
        (start,) = starts
        return slice(max(0, start), start + rows)


def _single_precision(values: np.ndarray) -> np.ndarray:
    """As bits, with one zero."""
    return (values.astype(np.float32) + np.float32(0)).view(np.uint32)


def _number_hashes(values: np.ndarray) -> np.ndarray:
    """Whole numbers exactly, and others in single precision."""
    with np.errstate(over="ignore"):
        values = np.where(values == np.floor(values), values, values.astype(np.float32))
    return mixed(np.nan_to_num(values + 0.0, nan=np.pi).view(np.uint64))


def _sampled_range(rows: int) -> int:
    return min(_SPARSITY * rows, 256**_SAMPLED_BYTES)


def _spaced(places: int, count: int) -> np.ndarray:
    """From the first to the last."""
    return np.unique(np.arange(count) * (places - 1) // (count - 1))


def _window_marks(keys: Keys, bits: np.ndarray, count: int) -> Mark | None:
    """Their width, and their hashes. That of one which could recur by chance is 0."""
    if bits.sum() < _WINDOW_BITS:
        return None
    width = min(len(bits), max(FEWEST_PEOPLE, int(np.ceil(_WINDOW_BITS / bits.mean()))))
    hashes = keys.sealed(width)
    at = _spaced(len(hashes), count)
    is_distinctive = [
        bits[each : each + width].sum() >= _BEYOND_CHANCE and (hashes == hashes[each]).sum() == 1
        for each in at
    ]
    return [width, packed(np.where(is_distinctive, hashes[at], np.uint64(0)))]


def _starts(keys: Keys, bits: np.ndarray, windows: Mark | None, rows: int) -> set[int]:
    """Where a batch of so many rows would start, by each of its windows that is here."""
    if windows is None:
        return set()
    width, marks = windows[0], unpacked(windows[1])
    hashes = pd.Index(keys.sealed(width))
    offsets = dict(zip(marks.tolist(), _spaced(rows - width + 1, max(len(marks), 2)).tolist(), strict=True))
    return {
        at - offsets[hashes[at]]
        for at in np.flatnonzero(hashes.isin(marks[marks > 0])).tolist()
        if bits[at : at + width].sum() >= _BEYOND_CHANCE - 6  # another batch's frequencies differ a little
    }


def _mixed_with(number: int) -> InputError:
    return InputError(
        f"These rows hold those of batch {number:,} mixed with others, so the new ones cannot be told apart. "
        "Give only the rows that are new, or each row's id as cluster (data.cluster)."
    )
