"""A user's own measure. Its code is trusted with nothing: each value is checked, and a certificate keeps none of it."""

import hashlib
import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, NoReturn, cast

import numpy as np

from ..errors import InputError
from ..guarantee.measures import MEASURES, OwnMeasure

_FARTHEST, _NARROWEST = 1e15, 1e-6  # of its range, past which floating point could not test it faithfully
_GRID, _DRAWN, _BATCHES = 41, 4000, 16  # of the made-up rows on which a measure of predictions is tried
_ROUNDING = 1e-12  # as a share of its range
ROW_BY_ROW = (
    "A row's value must follow from its own label and output alone. With np.vectorize, give otypes=[float]."
)


@dataclass(frozen=True, eq=False)
class Measure:
    """The mean of your own value of a label and an output, which a formula can name like TPR or MAE.

    Give it as `measures` to an estimator, `audit`, `plan` or `Monitor`. It is tested as ours are. Its certificate keeps
    its sums and says where it was defined, and is verified without its code.

    Parameters
    ----------
    name : str
        A word that is not one of our measures.
    value : callable
        value(y, output), on two arrays, gives a number for each row from that row alone. With two classes, both hold
        1 for the positive label and 0 for the other. With more they hold the labels, and in a regression the numbers.
    range : tuple of float
        The lowest and highest that a value could be, for any label and output. A value outside it is an error.
    where : callable, optional
        where(y, output) says which rows count. By default all do.

    Examples
    --------
    >>> table = fs.make_synthetic(rows=4000, task="regression")
    >>> over = fs.Measure("OVER", lambda y, output: output > y + 0.5, range=(0, 1))
    >>> given = {"sensitive_features": table.group, "y_range": (0, 4), "measures": [over]}
    >>> fs.audit(table.label, [1.0] * 4000, constraints="OVER(0) <= 0.1", **given).passed
    True
    """

    name: str
    value: Callable[[Any, Any], Any]
    range: tuple[float, float]
    where: Callable[[Any, Any], Any] | None = None

    def __post_init__(self) -> None:
        name, ends = self.name, self.range
        is_word = isinstance(name, str) and re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name)
        if not is_word or name.upper() in (*MEASURES, "ABS", "MIN", "MAX", "NEG", "GROUP"):
            raise InputError(
                f"A measure's name must be one word that formulas do not have yet, not {name!r}."
            )
        if not callable(self.value) or not (self.where is None or callable(self.where)):
            raise InputError(f"The value and where of {name} must be functions of (y, output).")
        is_pair = (
            isinstance(ends, tuple | list) and len(ends) == 2 and all(isinstance(end, Real) for end in ends)
        )
        if not (is_pair and -_FARTHEST <= ends[0] <= ends[1] - _NARROWEST <= _FARTHEST):
            raise InputError(
                f"The range of {name} must be two finite numbers, the lower first, not {ends!r}."
            )

    def __repr__(self) -> str:
        return f"<Measure {self.name}, from {self.range[0]:g} to {self.range[1]:g}>"


class _Unread:
    """In place of the labels. Any use of it fails, and is remembered, since a library may swallow the error."""

    def __init__(self, uses: list[bool]) -> None:
        self.uses = uses

    def _use(self, *_: Any, **__: Any) -> NoReturn:
        object.__getattribute__(self, "uses").append(True)
        raise TypeError("the labels are not known")

    __getattribute__ = __bool__ = __eq__ = __ne__ = __hash__ = __repr__ = __array__ = _use


@dataclass(frozen=True)
class Values:
    """A measure's value for each row, or NaN if the row does not count."""

    measure: Measure
    reads_labels: bool = False
    # A label and an output that go ahead of every batch. Some code, like np.vectorize, takes its type from the first.
    first: tuple[float, float] | None = None

    def answers(self, labels: Any, outputs: Any) -> np.ndarray | None:
        """None if its code fails."""
        with suppress(Exception):
            values, counted = self._ask(labels, outputs)
            return np.where(counted > 0, values, np.nan)
        return None

    def ignores_labels(self, labels: np.ndarray, outputs: np.ndarray) -> bool:
        """Whether it answers without them, and just as it does with them."""
        return agree(self.answers(None, outputs), self.answers(labels, outputs))

    def __call__(self, labels: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        name, (low, high) = self.measure.name, self.measure.range
        y, rows = np.broadcast_to(labels if self.reads_labels else 0, outputs.shape).ravel(), outputs.ravel()
        if self.first:
            y, rows = np.r_[self.first[0], y], np.r_[self.first[1], rows]
        try:
            values, counted = self._ask(y if self.reads_labels else None, rows)
        except MemoryError:
            raise
        except Exception as error:  # the user's code may raise anything
            raise InputError(
                f"The measure {name} must take two arrays and give a number for each row, but it raised "
                f"{type(error).__name__}: {error}"
            ) from error
        if not np.isin(counted, (0, 1)).all():
            raise InputError(f"The where of {name} must give true or false for each row.")
        within = values.clip(low, high)
        if (outside := values[(counted > 0) & ~(abs(values - within) <= _ROUNDING * (high - low))]).size:
            raise InputError(
                f"The measure {name} has the value {outside[0]:.3g}, outside its range of {low:g} to {high:g}. The range "
                "must hold for every label and output that could occur. Widen it, or clip the value."
            )
        return np.where(counted > 0, within, np.nan)[bool(self.first) :].reshape(outputs.shape)

    def _ask(self, labels: Any, outputs: Any) -> tuple[np.ndarray, np.ndarray]:
        def ask(function: Callable[[Any, Any], Any]) -> np.ndarray:
            uses: list[bool] = []
            with np.errstate(all="ignore"):  # a row that does not count may have no value
                given = function(_Unread(uses) if labels is None else labels.copy(), outputs.copy())
            if np.ma.isMaskedArray(given):
                raise TypeError("it gave a masked array. Say which rows count with where")
            answer = np.asarray(given, dtype=float)
            if uses:
                raise TypeError("it reads the labels for some outputs only")
            if answer.shape != outputs.shape:
                raise ValueError("it did not give one value for each row")
            return answer

        where = self.measure.where
        return ask(self.measure.value), np.ones(len(outputs)) if where is None else ask(where)


def own_measures(measures: Any) -> tuple[OwnMeasure, ...]:
    """Those of the option `measures`, before they meet any classes or range."""
    measures = [] if measures is None else measures
    if not isinstance(measures, list | tuple) or not all(isinstance(each, Measure) for each in measures):
        raise InputError(f"measures must be a list of fair_seldonian.Measure, not {measures!r}.")
    if len({each.name.upper() for each in measures}) < len(measures):
        raise InputError("measures has two of the same name.")
    return tuple(map(_own, measures))


def _own(measure: Measure) -> OwnMeasure:
    code = measure.value if hasattr(measure.value, "__qualname__") else type(measure.value)
    values, some, (low, high) = Values(measure), pairs(np.arange(2), np.arange(2)), map(float, measure.range)
    # Code that fails on these may need the classes themselves, and is asked again once they are known.
    if values.answers(*some) is not None:
        values = replace(values, reads_labels=not values.ignores_labels(*some))
    author = f"{getattr(code, '__module__', None)}.{code.__qualname__}".removesuffix(".<lambda>")
    return OwnMeasure(
        measure.name, low, high, author, values.reads_labels, measure.where is not None, values=values
    )


def defined(own: OwnMeasure, classes: Sequence[Any], y_range: tuple[float, float]) -> OwnMeasure:
    """For these classes, or with none for this range."""
    shown = as_shown(classes)
    labels, outputs = pairs(shown, shown) if classes else _all_over(y_range)
    code = cast(Values, own.code)
    code = Values(code.measure, code.reads_labels or not code.ignores_labels(labels, outputs))
    own = replace(own, values=code, reads_labels=code.reads_labels)
    if not classes:
        fingerprint = fingerprint_of(_tried(own, labels, outputs, _BATCHES))
        return replace(own, fingerprint=fingerprint, values=replace(code, first=(labels[0], outputs[0])))
    return _of_classes(own, shown)


def _of_classes(own: OwnMeasure, shown: np.ndarray) -> OwnMeasure:
    """With its value for each label and decision, after which its code is not needed."""
    values = _tried(own, *pairs(shown, shown), len(shown) ** 2)
    if len(set(values[~np.isnan(values)])) < 2:
        raise InputError(
            f"The measure {own.name} has one value or none, whatever is decided. It is given labels and decisions "
            f"as {', '.join(map(repr, shown.tolist()))}{', where 1 is the positive label' * (len(shown) == 2)}."
        )
    cells = tuple(None if math.isnan(each) else each for each in values.tolist())
    return replace(own, cells=cells, fingerprint=fingerprint_of(values), values=None)


def as_shown(classes: Sequence[Any]) -> np.ndarray:
    """To a measure's code."""
    return np.arange(2) if len(classes) == 2 else as_array(classes)


def as_array(classes: Sequence[Any]) -> np.ndarray:
    """NumPy would turn numbers beside a word into words."""
    is_plain = any(all(isinstance(each, kind) for each in classes) for kind in (str, Real))
    return np.array(list(classes)) if is_plain else np.fromiter(classes, object)


def agree(one: np.ndarray | None, other: np.ndarray | None) -> bool:
    return one is not None and other is not None and np.array_equal(one, other, equal_nan=True)


def pairs(labels: Any, outputs: Any) -> tuple[Any, Any]:
    """Each label with each output."""
    first, second = np.divmod(np.arange(len(labels) * len(outputs)), len(outputs))
    return labels[first], outputs[second]


def _all_over(y_range: tuple[float, float]) -> tuple[np.ndarray, np.ndarray]:
    """Made-up labels and predictions: a value that the real rows happen not to reach would void the promise."""
    random, width = np.random.default_rng(0), y_range[1] - y_range[0]
    grid = np.stack(np.meshgrid(*[np.linspace(*y_range, _GRID)] * 2)).reshape(2, -1)
    drawn = random.uniform(*y_range, (2, _DRAWN))
    # Real errors may be any small part of the range.
    errors = width * random.choice([-1, 1], _DRAWN) * 10 ** random.uniform(-8, 0, _DRAWN)
    labels, outputs = np.hstack([grid, drawn, [drawn[0], np.clip(drawn[0] + errors, *y_range)]])
    return labels, outputs


def _tried(own: OwnMeasure, labels: np.ndarray, outputs: np.ndarray, batches: int) -> np.ndarray:
    """Together and in batches. That is a check of the code, and no proof."""
    together = own.values_of(labels, outputs)
    apart = map(own.values_of, np.array_split(labels, batches), np.array_split(outputs, batches))
    if not np.allclose(together, np.concatenate(list(apart)), rtol=1e-9, atol=0, equal_nan=True):
        raise InputError(
            f"The measure {own.name} gave the same rows other values in other batches. {ROW_BY_ROW}"
        )
    return together


def fingerprint_of(values: np.ndarray) -> str:
    return hashlib.sha256(
        np.where(np.isnan(values), np.inf, values + 0.0).astype("<f4").tobytes()
    ).hexdigest()[:16]
