"""Recognises rows that a monitor has counted: a batch again, a part of one, or a log that has grown or slid since.

A batch leaves a few marks, each a hash of five rows or more. A match counts only if it is beyond chance: two quiet
days can be equal, and to drop them would keep only the eventful ones.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from ..data.features import Feature
from ..data.logs import Log
from ..errors import InputError
from ..guarantee.pools import FEWEST_PEOPLE
from ..spelling import spelling_key
from .chance import beyond_pattern, frequency_bits
from .figures import output_totals
from .hashes import Keys, Mark, digest, mixed, packed, shortened, text_hashes, unpacked
from .scope import Scope

_BEYOND_CHANCE = 36  # bits
_STRETCH_BITS = 48  # more, since a stretch is sought at every row
_BITS_BESIDE_A_NAME = 16
_STRETCHES, _SAMPLED_ROWS, _SAMPLED_BYTES = 24, 32, 3
_SHORTEST_END = 64  # rows
_CHANGES = 24  # of the output along a stretch, from which it does not recur by chance whatever the groups
_DIFFERENT_ROWS = 16  # from which a batch's rows, in any order, do not
_SPARSITY = 64  # of a sampled row's hash: values for each row of the batch. Too few to work its features out.

Marks = dict[str, Any]  # those of format 2 have only rows, whole, counts, all and ends


@dataclass(frozen=True)
class RowKeys:
    """`others` hash whatever else came with each row, and `places` its index, which a shuffle keeps."""

    log: Log
    scope: Scope
    earlier: Sequence[Marks]
    features: Sequence[Feature] = ()
    others: np.ndarray | None = None
    places: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.log.outputs)

    @cached_property
    def _groups(self) -> np.ndarray:
        dataset = self.log.dataset
        return text_hashes(repr(list(map(spelling_key, each))) for each in dataset.strata.values)[
            dataset.stratum
        ]

    @cached_property
    def _core(self) -> Keys:
        """From a row's groups, output and label, in single precision: two formats may differ in the last digits."""
        keys = self._groups
        for values in (self.log.outputs, *[self.log.dataset.labels] * self.scope.reads_labels):
            keys = mixed(keys ^ _single_precision(values))
        return Keys(keys)

    @cached_property
    def _rich(self) -> Keys:
        return self._core if self.others is None else Keys(mixed(self._core.keys ^ self.others))

    @cached_property
    def _traits(self) -> Keys:
        """From a row's features alone, but for a column that only numbers the rows."""
        keys = np.zeros(len(self), dtype=np.uint64)
        for each in self.features:
            if each.levels is not None:
                keys += np.r_[text_hashes(map(spelling_key, each.levels)), np.uint64(0)][each.values]
            elif not any(np.array_equal(each.values, np.arange(len(self)) + first) for first in (0, 1)):
                with np.errstate(over="ignore"):
                    values = np.where(
                        each.values == np.floor(each.values), each.values, np.float32(each.values)
                    )
                keys += mixed(np.nan_to_num(values + 0.0, nan=np.pi).view(np.uint64))
        return Keys(keys)

    def _layout(self, rows: int) -> str:
        """Of who the first rows are, whatever their outcomes."""
        return digest((self._groups ^ self._traits.keys)[:rows].tobytes())[:8]

    def _prefix(self, rows: int) -> str:
        """Of the first rows with their outputs, but for the last, which may have been cut short."""
        outputs = _single_precision(self.log.outputs)
        return digest((mixed(self._groups ^ self._traits.keys) ^ outputs)[: rows - 1].tobytes())

    def _totals(self, start: int, stop: int) -> str:
        """For rows so quiet that their prefix could be found by trying."""
        return digest(repr(output_totals(self.scope, self.log, np.arange(start, stop))).encode())[:6]

    def _differs_from(self, marks: Marks) -> bool:
        """In the outputs of as many rows. Labels may have been corrected since."""
        if "prefix" in marks:
            return bool(marks["prefix"] != self._prefix(marks["rows"]))
        if "totals" in marks:
            return bool(marks["totals"][1] != self._totals(marks["totals"][0], marks["rows"]))
        return False

    @cached_property
    def _core_bits(self) -> np.ndarray:
        """The groups may follow a rota, so they count for no more than the outcomes do."""
        of_groups = frequency_bits(self._groups)
        of_outcomes = np.maximum(frequency_bits(self._core.keys) - of_groups, 0)
        bits = beyond_pattern(self.log.outputs, of_outcomes)
        return bits + np.minimum(beyond_pattern(self._groups, of_groups), bits)

    @cached_property
    def _trait_bits(self) -> np.ndarray:
        """None if an earlier batch had these features with other outcomes, which makes them a plan."""
        layout = self._layout(len(self))
        for each in self.earlier:
            is_alike = each.keys() & {"prefix", "totals"} and each["layout"] == layout
            if is_alike and (self._any_whole.isdisjoint(each["whole"]) or self._differs_from(each)):
                return np.zeros(len(self))
        return beyond_pattern(self._traits.keys, frequency_bits(self._traits.keys))

    def _bits(self, rows: slice) -> float:
        return float(self._core_bits[rows].sum() + self._trait_bits[rows].sum())

    @cached_property
    def _changes(self) -> np.ndarray:
        return np.flatnonzero(self.log.outputs[1:] != self.log.outputs[:-1])

    @cached_property
    def _is_varied(self) -> bool:
        return len(self._changes) >= _CHANGES

    @cached_property
    def _is_telling(self) -> bool:
        return self._is_varied or self._bits(slice(None)) >= _BEYOND_CHANCE

    def _wholes(self, *more: np.ndarray) -> list[str]:
        """Of the rows in order, and then in any order."""
        core, unordered = self._core.keys, [mixed(self._core.keys ^ self._traits.keys), *more]
        if self.places is not None and self._is_varied:
            unordered.append(mixed(core ^ self.places))
        ordered = core if self._is_varied else self._rich.keys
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
        of_outputs = beyond_pattern(self.log.outputs, frequency_bits(self.log.outputs))
        if self._is_varied or (of_outputs + self._trait_bits)[:-1].sum() >= _BEYOND_CHANCE:
            marks["prefix"] = self._prefix(rows)
        elif (start := int(counted[0])) + len(counted) == rows:
            marks["totals"] = [start, self._totals(start, rows)]
        if not self._is_telling:
            return marks
        marks["whole"] = self._wholes()
        if self._is_varied:
            reaches = (self._changes[_CHANGES - 1] + 2, rows - self._changes[-_CHANGES])
            widths = (min(rows, max(_SHORTEST_END, 1 << int(each - 1).bit_length())) for each in reaches)
            marks["ends"] = [self._core.mark(width, at) for width, at in zip(widths, (0, -1), strict=True)]
        if not all(marks["ends"]):  # the outputs are sorted or rare
            marks["all"] = self._rich.mark(rows, 0)
        marks["stretches"] = _stretches(self._core, self._core_bits, _STRETCHES)
        marks["seams"] = _stretches(self._traits, self._trait_bits, 2)
        if self._twinned < 0.5:
            marks["sampled"] = packed(self._row_hashes(rows)[_spaced(rows, _SAMPLED_ROWS)], _SAMPLED_BYTES)
        return marks

    def equal_batches(self) -> list[int]:
        return [number for number, marks in enumerate(self.earlier, start=1) if self._is_whole_of(marks)]

    def counted_in(self, numbers: Sequence[int]) -> np.ndarray:
        """For each row, the number of the first of these batches that held it, or 0."""
        found = np.zeros(len(self), dtype=int)
        for number in reversed(numbers):
            found[self._stretch_of(self.earlier[number - 1], number)] = number
        return found

    def refuse_scattered(self, fresh: np.ndarray) -> None:
        """If rows that seem fresh were in an earlier batch, as in a log that is sorted anew."""
        for number, marks in enumerate(self.earlier, start=1):
            if "sampled" not in marks:
                continue
            rows, sampled = marks["rows"], unpacked(marks["sampled"], _SAMPLED_BYTES)
            hashes, at = self._row_hashes(rows), _spaced(rows, _SAMPLED_ROWS)
            # Features that stay in their places, with other outcomes, are a fixed plan.
            has_moved = hashes[np.minimum(at, len(self) - 1)] != sampled
            hits = int((np.isin(sampled, hashes[fresh]) & has_moved).sum())
            # The benefit of the doubt, for few rows and for draws from one population.
            rate = len(fresh) / rows * (self._twinned + rows / _sampled_range(rows) + 0.02) + 20 / min(
                rows, len(self)
            )
            if hits and bdtrc(hits - 1, len(sampled), min(rate, 1)) < 1e-9:
                raise _mixed_with(number)

    def continued(self, namesakes: Sequence[Marks]) -> int:
        """How many of the first rows are those of the last batch with this name, as of a file that was half written."""
        *earlier, rows = map(self._as_start, namesakes)
        if "prefix" in namesakes[-1]:
            return rows
        # Where only its last rows were new, the batch before it vouches for the first.
        is_whole = rows < FEWEST_PEOPLE or namesakes[-1].get("totals", [None])[0] == 0
        if earlier and not earlier[-1] and not is_whole:
            return 0
        # A name that is given to each day's rows says little.
        if not all(earlier) and self._bits(slice(rows)) < _BITS_BESIDE_A_NAME:
            return 0
        return rows

    def _as_start(self, marks: Marks) -> int:
        """That batch's rows if these begin with them, and else 0. Its last row may have been cut short."""
        rows = marks["rows"]
        if rows > len(self):
            return 0
        if rows < FEWEST_PEOPLE:
            return rows
        if "start" not in marks:  # format 2
            return 0 if self._any_whole.isdisjoint(marks["whole"]) else rows
        if marks["start"] != self._layout(rows - 1):
            return 0
        if "prefix" in marks:
            return 0 if self._differs_from(marks) else rows
        was_cut = marks["layout"] != self._layout(rows)
        if was_cut or not self._differs_from(marks):
            return rows
        # A number that was cut short changes the totals.
        return rows if rows < len(self) and self.log.dataset.y_range else 0

    @cached_property
    def _twinned(self) -> float:
        return float(pd.Series(self._traits.keys).duplicated(keep=False).mean())

    def _row_hashes(self, rows: int) -> np.ndarray:
        return shortened(mixed(self._traits.keys)) % np.uint64(_sampled_range(rows))

    @cached_property
    def _any_whole(self) -> set[str]:
        return set(self._wholes(self._core.keys, self._rich.keys))  # format 2 has these two

    def _is_whole_of(self, marks: Marks) -> bool:
        return bool(self._any_whole & set(marks["whole"])) and (self._is_telling or all(marks["ends"]))

    def _stretch_of(self, marks: Marks, number: int) -> slice:
        if self._is_whole_of(marks):
            return slice(None)
        rows, (head, tail) = marks["rows"], map(self._core.place_of, marks["ends"])
        if head is not None and tail is not None:
            stop = tail + marks["ends"][1][0]
            if not 0 < stop - head <= rows:
                raise _mixed_with(number)
            return slice(head, stop)
        start = self._rich.place_of(marks["all"])
        if start is not None and self._bits(slice(start, start + rows)) >= _BEYOND_CHANCE:
            return slice(start, start + rows)
        # Where that batch would start, by each of its marks that is here.
        starts = _starts(self._core, self._core_bits, marks.get("stretches"), rows)
        # Features alone tell of an overlap that is too short for the ends. In their old places they may be a plan.
        longest = max(each[0] for each in marks["ends"]) if all(marks["ends"]) else rows
        for start in _starts(self._traits, self._trait_bits, marks.get("seams"), rows) - {0}:
            if min(start + rows, len(self) - start) < longest:
                starts.add(start)
        if head is not None:
            starts.add(head)
        if tail is not None:
            starts.add(tail + marks["ends"][1][0] - rows)
        if len(starts) > 1:
            raise _mixed_with(number)
        return next((slice(max(0, start), start + rows) for start in starts), slice(0))


def _single_precision(values: np.ndarray) -> np.ndarray:
    """As bits, with one zero."""
    return (values.astype(np.float32) + np.float32(0)).view(np.uint32)


def _sampled_range(rows: int) -> int:
    return min(_SPARSITY * rows, 256**_SAMPLED_BYTES)


def _spaced(places: int, count: int) -> np.ndarray:
    """From the first to the last."""
    return np.unique(np.arange(count) * (places - 1) // (count - 1))


def _stretches(keys: Keys, bits: np.ndarray, count: int) -> Mark | None:
    """Their width, and their hashes. That of one which could recur by chance is 0."""
    if bits.sum() < _STRETCH_BITS:
        return None
    width = min(len(bits), max(FEWEST_PEOPLE, int(np.ceil(_STRETCH_BITS / bits.mean()))))
    hashes = keys.sealed(width)
    at = _spaced(len(hashes), count)
    is_telling = [
        bits[each : each + width].sum() >= _BEYOND_CHANCE and (hashes == hashes[each]).sum() == 1
        for each in at
    ]
    return [width, packed(np.where(is_telling, hashes[at], np.uint64(0)))]


def _starts(keys: Keys, bits: np.ndarray, stretches: Mark | None, rows: int) -> set[int]:
    if stretches is None:
        return set()
    width, marks = stretches[0], unpacked(stretches[1])
    if not keys.has_any(width, marks):
        return set()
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
