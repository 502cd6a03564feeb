"""A model as one SQL expression. It uses CASE, comparisons, arithmetic and EXP, which every database has.

Names are in double quotes, and SQLite takes an unknown one for a text, so each category's column must exist. Numbers
must be as `predict` reads them: 0.12 for 12%, and NULL for NaN. SQLite needs its mathematical functions. Rounding can
decide a row otherwise only within about 1e-12 of a cut-off that varies by row, or 1e-7 if the database holds a float32
column in another precision.
"""

import math
from collections.abc import Iterable, Iterator
from itertools import product
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ..data.bands import band_names
from ..data.encoder import Category, Encoder, Quantity
from ..data.features import as_frame, group_level
from ..data.sample import Sample
from ..data.targets import Continuous
from ..errors import InputError
from ..guarantee.groups import UNKNOWN
from ..spelling import is_worded_as, listing, matching, value_text
from .adjustments import LEAST
from .model import Model
from .scorers import ColumnScorer, LinearScorer, PredictionColumnScorer, ScoreColumnScorer, rising

_MOST_TERMS = 50  # in one bracket, since a database limits an expression's depth
_TRUE, _FALSE = "1 = 1", "1 = 0"


def spellings_of(model: Model, sample: Sample) -> dict[str, Any] | None:
    """SQL cannot fold a text, so it lists how these rows wrote each value: pairs, of what two rows or more share.

    A column of durations, which a database holds in a unit of its own, has None. So has a model with no SQL.
    """
    if not isinstance(model.scorer, LinearScorer | ColumnScorer):
        return None
    found: dict[str, Any] = {}
    columns = {each.name: each for each in sample.features.columns}
    kinds = {str(name): dtype.kind for name, dtype in as_frame(sample.features.given[:0]).dtypes.items()}
    groups = model.sensitive_names if model.use_sensitive else ()
    for part in (
        each for each in model.scorer.encoder.parts if each.name in columns and each.name not in groups
    ):
        column, pairs = columns[part.name], list(sample.written.get(part.name, {}).items())
        if isinstance(part, Category) and column.levels is not None:
            shared = column.levels[np.bincount(column.values + 1, minlength=len(column.levels) + 1)[1:] > 1]
            keyed = (
                (each, UNKNOWN if value is None else part.key(value))
                for each, value in [*zip(shared, shared, strict=True), *pairs]
            )
            found[part.name] = [[_stored(each), key] for each, key in keyed if key in part.categories]
        elif kinds[part.name] == "m":
            found[part.name] = None
        elif (
            pairs
            or kinds[part.name] == "b"
            or pd.api.types.infer_dtype(column.levels if column.levels is not None else []) == "boolean"
        ):
            found[part.name] = [[False, 0], [True, 1], *([text, _stored(value)] for text, value in pairs)]
    for name in groups:
        named = (
            [text, _group_of(model, name, value)] for text, value in sample.written.get(name, {}).items()
        )
        found[name] = [each for each in named if each[1] is not None]
    return {
        name: pairs and sorted({repr(each): each for each in pairs}.values(), key=repr)
        for name, pairs in found.items()
    }


def _stored(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, str | int | float) else str(value)


def _group_of(model: Model, column: str, value: Any) -> str | None:
    known = model.groups[model.sensitive_names.index(column)]
    text = value_text("" if value is None else value)
    if UNKNOWN in known and is_worded_as([text], model.unknown_groups)[0]:
        return UNKNOWN
    return next(iter(matching(text, known)), None)


def to_sql(model: Model) -> str:
    """NULL where `predict` would refuse the row: it has no score, text for a number, or a group that is not known."""
    model.require_one_score("SQL")
    scorer, writer = model.scorer, _Writer(model)
    if isinstance(scorer, LinearScorer):
        text = writer.linear(scorer)
    elif isinstance(scorer, ScoreColumnScorer):
        text = writer.adjusted(scorer)
    elif isinstance(scorer, PredictionColumnScorer):
        text = writer.shifted(scorer)
    else:
        raise InputError(
            "SQL is written for a column of scores, and for the built-in linear models without control features. This "
            "model is neither. Put its scores in a column, and certify that as score_column (data.score)."
        )
    if len({name.casefold() for name in writer.named}) < len(writer.named):
        raise InputError(
            f"SQL cannot tell apart columns whose names differ only in case: {listing(writer.named)}."
        )
    if writer.required:
        text = _case([(_joined(list(writer.required), "AND"), text)])
    if "\0" in text:
        raise InputError("A column's name or a category holds a NUL character, which SQL cannot.")
    return text


class _Writer:
    def __init__(self, model: Model) -> None:
        self.model = model
        # Sets that keep their order: the columns that it has named, and what a row needs in order to be decided.
        self.named: dict[str, None] = {}
        self.required: dict[str, None] = {}

    def linear(self, scorer: LinearScorer) -> str:
        model = self.model
        weights = scorer.weights[0] - model.multiplier * scorer.weights[1]
        score = self._weighted(scorer.encoder, np.r_[weights[0] - model.offset, weights[1:]])
        if isinstance(model.target, Continuous):
            return _clipped(score, *model.target.range)
        return self._decision([(f"{score} > {self._by_group(0.0)}", True)])

    def adjusted(self, scorer: ScoreColumnScorer) -> str:
        model, adjustment = self.model, self.model.adjusted_scorer.adjustment
        if model.group_cut_offs is not None:
            return self._decision([(self._passes(scorer, self._by_group(scorer.cut_off)), True)])
        if not (model.multiplier and scorer.tilt_columns):
            return self._decision([(self._passes(scorer, model.plain_cut_off()), True)])
        terms = [
            f"{_number(model.multiplier * cost)} / (1 + EXP({self._weighted(scorer.encoder, -weights)}))"
            for weights, cost in zip(adjustment.weights, adjustment.costs, strict=True)
        ]
        branches = []
        if model.limits is not None:
            easiest, hardest = scorer.own_at(np.array(model.limits))
            branches = [
                (self._passes(scorer, hardest), True),
                (f"NOT ({self._passes(scorer, easiest)})", False),
            ]
        return self._decision(
            [*branches, (f"{self._base(scorer)} > {_sum([_number(model.offset), *terms])}", True)]
        )

    def shifted(self, scorer: PredictionColumnScorer) -> str:
        model, weights = self.model, self.model.multiplier * scorer.shift.weights
        base = _clipped(self._score(scorer), *scorer.shift.y_range)
        shift = self._weighted(scorer.encoder, weights[:-1])
        if weights[-1]:
            shift = _sum([shift, f"{_number(weights[-1])} * {base}"])
        if model.limits is not None:
            shift = _clipped(shift, *model.limits)
        assert isinstance(model.target, Continuous)
        return _clipped(f"({base} - {shift})", *model.target.range)

    def _decision(self, branches: list[tuple[str, bool]]) -> str:
        labels = list(map(_literal, self.model.classes))
        return _case([(test, labels[is_positive]) for test, is_positive in branches], labels[0])

    def _column(self, name: str) -> str:
        self.named[name] = None
        return '"' + name.replace('"', '""') + '"'

    def _score(self, scorer: ColumnScorer) -> str:
        self.required[_is_number(self._column(scorer.column))] = None
        return self._column(scorer.column)

    def _passes(self, scorer: ScoreColumnScorer, cut_off: float | str) -> str:
        score = self._score(scorer)
        if not isinstance(cut_off, str) and math.isinf(cut_off):
            return _TRUE if (cut_off > 0) == scorer.low_is_positive else _FALSE
        written = cut_off if isinstance(cut_off, str) else _number(cut_off)
        return f"{score} {'<' if scorer.low_is_positive else '>='} {written}"

    def _base(self, scorer: ScoreColumnScorer) -> str:
        """The score's chance, less that at the cut-off, and never on the wrong side of 0."""
        adjustment, accepted = scorer.adjustment, self._passes(scorer, scorer.cut_off)
        centre = rising(float(adjustment.score_at(0.0)), scorer.low_is_positive)
        branches = [
            (f"{accepted} AND NOT ({self._passes(scorer, centre)})", _number(LEAST)),
            (f"NOT ({accepted}) AND {self._passes(scorer, centre)}", _number(-LEAST)),
        ]
        score = f"(1 - {self._score(scorer)})" if scorer.low_is_positive else self._score(scorer)
        places, bases = adjustment.knots[0], adjustment.knots[1] - adjustment.centre
        branches.append((f"{score} < {_number(places[0])}", _number(bases[0])))
        for at, slope in enumerate(np.diff(bases) / np.diff(places)):
            line = f"{_number(slope)} * ({score} - {_number(places[at])}) + {_number(bases[at])}"
            branches.append((f"{score} < {_number(places[at + 1])}", line))
        return _case(branches, _number(bases[-1]))

    def _by_group(self, usual: float) -> str:
        by_group = self.model.group_cut_offs
        if by_group is None:
            return _number(usual)
        tests = (
            " AND ".join(self._is_group(str(name), value) for name, value in each) for each in by_group.groups
        )
        return _case(zip(tests, map(_number, by_group.cut_offs), strict=True), _number(usual))

    def _weighted(self, encoder: Encoder, weights: np.ndarray) -> str:
        terms = [_number(weights[0])]
        for part, own in encoder.by_part(weights):
            if own.any():
                terms.append(
                    self._quantity(part, own) if isinstance(part, Quantity) else self._category(part, own)
                )
        return _sum(terms)

    def _quantity(self, part: Quantity, weights: np.ndarray) -> str:
        column = number = self._column(part.name)
        if part.name in (self.model.spellings or ()):  # a boolean
            spellings = self._spellings(part.name)
            self.required[self._is_among(part.name, [each for each, _ in spellings], takes_gaps=True)] = None
            number = _case([(self._written_as(part.name, spellings, 1), "1")], "0")
            is_gap = self._written_as(part.name, spellings, None)
        else:
            is_gap = f"{column} IS NULL"
            self.required[f"({is_gap} OR {_is_number(column)})"] = None
        term = f"{_number(weights[0])} * (({number} - {_number(part.centre)}) / {_number(part.scale)})"
        return f"CASE WHEN {is_gap} THEN {_number(weights[1:].sum())} ELSE {term} END"

    def _category(self, part: Category, weights: np.ndarray) -> str:
        weight = dict(zip(part.categories, map(_number, weights), strict=True))
        return _case(((test, weight[key]) for key, test in self._tests(part) if key in weight), "0")

    def _tests(self, part: Category) -> Iterator[tuple[str, str]]:
        """Each category's key, and whether a row has it."""
        model = self.model
        names = [
            name for name in model.sensitive_names if part.name in (name, " & ".join(model.sensitive_names))
        ]
        if model.use_sensitive and names:
            for values in product(*(model.groups[model.sensitive_names.index(name)] for name in names)):
                if (key := part.key(group_level(" & ".join(values)))) in part.categories:
                    yield key, " AND ".join(map(self._is_group, names, values))
            return
        spellings = self._spellings(part.name)
        if any(isinstance(each, str) for each, _ in spellings):  # so the database holds texts
            spellings = [(str(each), key) for each, key in spellings]
        for key in part.categories:
            yield key, self._written_as(part.name, spellings, key)

    def _is_group(self, column: str, value: str) -> str:
        """As text, which a database turns into the column's type. SQLite keeps booleans as numbers."""
        known = self.model.groups[self.model.sensitive_names.index(column)]
        if edges := self.model.bands.get(column):
            return self._is_in_band(self._column(column), edges, known, value)
        spellings = {each: each for each in known if each != UNKNOWN} | dict(self._spellings(column))
        if set(known) <= {"True", "False", UNKNOWN}:
            spellings |= {"1": "True", "0": "False"}
        self.required[self._is_among(column, list(spellings), UNKNOWN in known)] = None
        return self._written_as(column, spellings.items(), value)

    def _is_in_band(self, column: str, edges: list[float], known: Iterable[str], band: str) -> str:
        lows = [_is_number(column), *(f"{column} >= {_number(each)}" for each in edges)]
        highs = [*(f"{column} < {_number(each)}" for each in edges), _is_number(column)]
        tests = {
            name: f"({low} AND {high})"
            for name, low, high in zip(band_names(edges), lows, highs, strict=True)
        }
        tests[UNKNOWN] = f"{column} IS NULL"
        self.required[_joined([tests[each] for each in known], "OR")] = None
        return tests[band]

    def _written_as(self, name: str, spellings: Iterable[Any], value: Any) -> str:
        return self._is_among(
            name, [each for each, read in spellings if read == value], value in (None, UNKNOWN)
        )

    def _is_among(self, name: str, values: list[Any], takes_gaps: bool) -> str:
        tests = [f"{self._column(name)} IS NULL"] * takes_gaps
        if values:
            tests.append(f"{self._column(name)} IN ({', '.join(map(_literal, values))})")
        return f"({' OR '.join(tests)})" if len(tests) > 1 else next(iter(tests), _FALSE)

    def _spellings(self, name: str) -> list[Any]:
        if self.model.spellings is None:
            raise InputError(
                f"This model was stored without the spellings of {name!r}, which SQL needs. Use predict, or train it "
                "again on fresh rows."
            )
        if self.model.spellings[name] is None:
            raise InputError(
                f"The column {name!r} holds durations, which each database keeps in its own way. "
                "Train on a number of days or seconds."
            )
        return self.model.spellings[name]


def _is_number(column: str) -> str:
    """SQLite would take a text for 0, or compare it as a text. The unary plus keeps it from converting either side."""
    return f"{column} + 0 = +{column}"


def _number(value: float) -> str:
    """With an exponent, which makes it a double and not a decimal."""
    text = repr(float(value))
    return text if "e" in text else f"{text}e0"


def _literal(value: Any) -> str:
    value = _stored(value)
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, Real):
        return _number(float(value)) if isinstance(value, float) else str(value)
    return "'" + value.replace("'", "''") + "'"


def _case(branches: Iterable[tuple[str, str]], otherwise: str = "NULL") -> str:
    return "".join(
        ["CASE", *(f"\n WHEN {test} THEN {value}" for test, value in branches), f"\n ELSE {otherwise} END"]
    )


def _sum(terms: list[str]) -> str:
    return _joined(terms, "+")


def _joined(terms: list[str], operator: str) -> str:
    if len(terms) > _MOST_TERMS:
        terms = [_joined(terms[at : at + _MOST_TERMS], operator) for at in range(0, len(terms), _MOST_TERMS)]
        return _joined(terms, operator)
    return "(" + f"\n {operator} ".join(terms) + ")"


def _clipped(value: str, low: float, high: float) -> str:
    ends = [(f"{value} < {_number(low)}", _number(low)), (f"{value} > {_number(high)}", _number(high))]
    return _case(ends, value)
