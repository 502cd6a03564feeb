"""Whether a row is like the others: to tell data from a header, and swallowed rows from an address."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from ..spelling import fold
from .cell_text import MISSING_NUMBER, as_text

_SAMPLE_CELLS = 200_000
_ROWS_TO_JUDGE = 30
_FEW_FIGURES = 3  # as in a label or a decision, where just any number will not do
_FIGURES = re.compile(r"\W*\d[\d\W]*(e[+-]?\d+)?")  # numbers, amounts and dates
# As in [kg], %, -----, yes/no, 0-100 or a type's name. In brackets, a plain number is a negative amount.
_LEGEND = re.compile(
    r"[(\[](\D*|.*([a-z]|\d ?- ?\d).*)[)\]]|\W+|\w+ ?/ ?\w+|[01] ?- ?(1|5|7|10|100)|units?|text|string|category|categorical"
)


class Votes(NamedTuple):
    """How many of a row's cells are like their columns and how many are not."""

    like: int
    unlike: int
    words_for_figures: int  # of the unlike
    figures: int  # of the like


def describes_columns(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether a row of folded texts has words where figures belong, or only legends, and nothing seen below."""
    if any(row) and not "".join(row).strip("-–—"):
        return True  # a dash is the unit of a plain number
    words = figures = legends = others = 0
    for at, text in enumerate(row):
        if text in MISSING_NUMBER:
            continue
        column = [each[at] for each in below if each[at] not in MISSING_NUMBER]
        if text in column and not _FIGURES.fullmatch(text):
            return False
        is_legend = _LEGEND.fullmatch(text) and not any(map(_LEGEND.fullmatch, column))
        if _FIGURES.fullmatch(text) and not is_legend:
            figures += 1
        elif sum(bool(_FIGURES.fullmatch(each)) for each in column) > 0.6 * len(column):
            words += 1
        elif is_legend and column:
            legends += 1
        else:
            others += 1
    return words > 2 * figures or (legends > 0 and figures == others == 0)


class Likeness:
    """Knows which columns hold figures, and the values of those that repeat a few. Others have no vote."""

    def __init__(self, cells: pd.DataFrame) -> None:
        self._rows = len(cells)
        self._figures: list[int] = []
        self._values: dict[int, set[str]] = {}
        for position, (_, column) in enumerate(cells.iloc[:: cells.size // _SAMPLE_CELLS + 1].items()):
            written = (text for text in map(as_text, column.tolist()) if not re.search("[\r\n]", text))
            texts = [text for text in map(fold, written) if text not in MISSING_NUMBER]
            if texts and sum(bool(_FIGURES.fullmatch(text)) for text in texts) >= 0.9 * len(texts):
                self._figures.append(position)
            most = (
                min(_FEW_FIGURES, len(texts) / 10) if position in self._figures else min(100, len(texts) / 2)
            )
            if 0 < len(set(texts)) <= most:
                self._values[position] = set(texts)

    def votes(self, row: Sequence[object]) -> Votes:
        texts = {
            at: text for at, cell in enumerate(row) if (text := fold(as_text(cell))) not in MISSING_NUMBER
        }
        figures = [bool(_FIGURES.fullmatch(texts[at])) for at in self._figures if at in texts]
        every = figures + [texts[at] in values for at, values in self._values.items() if at in texts]
        return Votes(every.count(True), every.count(False), figures.count(False), figures.count(True))

    def is_data(self, row: Sequence[object]) -> bool:
        votes = self.votes(row)
        return votes.like > votes.unlike

    def may_be_data(self, row: Sequence[object], *, is_mixed: bool) -> bool:
        """In doubt it may, unless it `is_mixed`: partly a record's own cells, which vote for it whatever the rest."""
        votes = self.votes(row)
        if self._rows < _ROWS_TO_JUDGE or not (self._figures or self._values):
            return votes.like >= votes.unlike
        return votes.like > votes.unlike or (votes.like == votes.unlike > 0 and not is_mixed)

    def is_header(self, row: Sequence[object]) -> bool:
        votes = self.votes(row)
        texts = [fold(as_text(cell)) for cell in row]
        counts_up = any(texts == [str(start + at) for at in range(len(row))] for start in (0, 1))
        return (
            votes.unlike > max(1, votes.like)
            or (votes.words_for_figures > 0 and votes.figures == votes.like == 0)
            or votes.words_for_figures > max(1, votes.figures)
            or (counts_up and len(row) > 2)
        )
