"""A user's own measure. Its code is trusted with nothing: each value is checked, and a certificate keeps none of it."""

import hashlib
import math
import re
from collections import UserString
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
_ALONE = 500  # of the user's rows, on each of which it is tried too
_ROUNDING, _ROUGH_ROUNDING = 1e-12, 1e-4  # as shares of its range, in double and in single precision
_ROW_BY_ROW = (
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
class _Values:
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
        return _agree(self.answers(None, outputs), self.answers(labels, outputs))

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
    values, some, (low, high) = _Values(measure), _pairs(np.arange(2)), map(float, measure.range)
    # Code that fails on these may need the classes themselves, and is asked again once they are known.
    if values.answers(*some) is not None:
        values = replace(values, reads_labels=not values.ignores_labels(*some))
    author = f"{getattr(code, '__module__', None)}.{code.__qualname__}".removesuffix(".<lambda>")
    return OwnMeasure(
        measure.name, low, high, author, values.reads_labels, measure.where is not None, values=values
    )


def defined(own: OwnMeasure, classes: Sequence[Any], y_range: tuple[float, float]) -> OwnMeasure:
    """For these classes, or with none for this range."""
    shown = np.arange(2) if len(classes) == 2 else _as_array(classes)
    labels, outputs = _pairs(shown) if classes else _all_over(y_range)
    code = cast(_Values, own.code)
    code = _Values(code.measure, code.reads_labels or not code.ignores_labels(labels, outputs))
    own = replace(own, values=code, reads_labels=code.reads_labels)
    if not classes:
        fingerprint = _digest(_tried(own, labels, outputs, _BATCHES))
        return replace(own, fingerprint=fingerprint, values=replace(code, first=(labels[0], outputs[0])))
    own = _of_classes(own, shown)
    for function in filter(None, (code.measure.value, code.measure.where)):
        if doubt := _other_reading(_Values(replace(code.measure, value=function, where=None)), classes):
            raise InputError(f"The measure {own.name} {doubt}")
    return own


def _of_classes(own: OwnMeasure, shown: np.ndarray) -> OwnMeasure:
    """With its value for each label and decision, after which its code is not needed."""
    values = _tried(own, *_pairs(shown), len(shown) ** 2)
    if len(set(values[~np.isnan(values)])) < 2:
        raise InputError(
            f"The measure {own.name} has one value or none, whatever is decided. It is given labels and decisions "
            f"as {', '.join(map(repr, shown.tolist()))}{', where 1 is the positive label' * (len(shown) == 2)}."
        )
    cells = tuple(None if math.isnan(each) else each for each in values.tolist())
    return replace(own, cells=cells, fingerprint=_digest(values), values=None)


class _Backwards(UserString):
    """A word that sorts the other way."""

    __lt__, __gt__ = UserString.__gt__, UserString.__lt__
    __le__, __ge__ = UserString.__ge__, UserString.__le__


def _other_reading(code: _Values, classes: Sequence[Any]) -> str | None:
    """Its code may have been written for the labels as their owner holds them, and mean something else on ours."""

    def answers(shown: Sequence[Any]) -> np.ndarray | None:
        return code.answers(*_pairs(_as_array(shown)))

    def differ(one: np.ndarray | None, other: np.ndarray | None) -> bool:
        return one is not None and not _agree(one, other)

    if len(classes) > 2:
        words = (
            [kind(each) if isinstance(each, str) else each for each in classes]
            for kind in (UserString, _Backwards)
        )
        if differ(*map(answers, words)):
            return "compares words, which have no order here. Look up their ranks, or write the classes as numbers."
    elif differ(as_written := answers(classes), answers((0, 1))):
        if all(isinstance(each, Real) for each in classes):
            return (
                f"could be about the labels {classes[0]!r} and {classes[1]!r}, or about 0 and 1 in their place, and the "
                "two differ. Write the labels as 0 and 1, with 1 as the positive label, and the measure for those."
            )
        # Code for 0 and 1 answers alike on any two words, in either order.
        if differ(as_written, answers("§¶")) or differ(as_written, answers("¶§")):
            return (
                f"names the labels or compares their order, but it is given 1 for {classes[1]!r} and 0 for "
                f"{classes[0]!r}. Write it for those, as in (y == 0) & (output == 1)."
            )
    return None


def check_spellings(own: OwnMeasure, classes: Sequence[Any], written: Sequence[Any]) -> None:
    """Its code meets the classes alone, so a test for another spelling of one would never be true."""
    given = [*classes, 0, 1] if len(classes) == 2 else classes
    if others := [each for each in written if each not in given]:
        raise InputError(
            f"The measure {own.name} needs each class written in one way, but the labels and decisions have "
            f"{others[0]!r} beside {', '.join(map(repr, classes))}."
        )


def check_scores(own: OwnMeasure, scores: np.ndarray) -> None:
    """These are cut into decisions before its code meets them. Code for 0 and 1 answers alike on all the others."""
    scores = np.setdiff1d(scores, (0, 1))
    scores = scores[:: len(scores) // _ALONE + 1]
    for label in (0, 1):
        values = cast(_Values, own.code).answers(np.full(len(scores), label), scores)
        if values is not None and len(np.unique(values)) > 1:
            raise InputError(
                f"The measure {own.name} could be about the scores, but beside a threshold it is given the decisions. "
                "Write it for those, with output == 1. To test the scores, give y_range and no threshold."
            )


def check_rows(
    own: OwnMeasure, y_range: tuple[float, float], labels: Any, outputs: Any, precisions: Sequence[str]
) -> None:
    """On single rows, in the user's own precision, a measure of predictions must give the values that are tested."""
    own, (labels, outputs) = defined(own, (), y_range), _some_rows(labels, outputs, y_range)
    tested, held = (
        own.values_of(labels, outputs),
        (labels.astype(precisions[0]), outputs.astype(precisions[1])),
    )

    def is_tested(*columns: np.ndarray) -> bool:
        alone = map(cast(_Values, own.code).answers, *(each[:, None] for each in columns))
        values = [math.inf if each is None else each[0] for each in alone]
        return np.allclose(values, tested, 0, _ROUGH_ROUNDING * (own.high - own.low), equal_nan=True)

    if is_tested(*held):
        return
    if not is_tested(labels, outputs):
        raise InputError(f"The measure {own.name} gave some rows other values on their own. {_ROW_BY_ROW}")
    raise InputError(
        f"The measure {own.name} is computed in float64, and gives other values on these rows in {min(precisions)}, "
        "as where a number equals its threshold. Round them to the decimals that they have, as float64."
    )


def fingerprint_on(own: OwnMeasure, classes: Sequence[Any], y_range: Any, labels: np.ndarray) -> str:
    """Two measures of predictions may differ only in a small part of the range, where these labels lie."""
    own = defined(own, classes, y_range)
    if classes:
        return own.fingerprint
    return _digest(own.values_of(*np.hstack([_all_over(y_range), _some_rows(labels, None, y_range)])))


def _some_rows(labels: np.ndarray, outputs: Any, y_range: Any) -> tuple[np.ndarray, np.ndarray]:
    """Before a model gives outputs, they are made up: between a row's label and another's, or near its own."""
    random = np.random.default_rng(0)
    rows = random.choice(len(labels), min(len(labels), _ALONE), replace=False)
    labels = labels[rows]
    if outputs is not None:
        return labels, outputs[rows]
    between = np.clip(labels + (labels[::-1] - labels) * random.random(len(rows)), *y_range)
    return labels, np.where(rows % 2, between, _near(labels, y_range, random))


def _as_array(classes: Sequence[Any]) -> np.ndarray:
    """NumPy would turn numbers beside a word into words."""
    is_plain = any(all(isinstance(each, kind) for each in classes) for kind in (str, Real))
    return np.array(list(classes)) if is_plain else np.fromiter(classes, object)


def _agree(one: np.ndarray | None, other: np.ndarray | None) -> bool:
    return one is not None and other is not None and np.array_equal(one, other, equal_nan=True)


def _pairs(classes: Any) -> tuple[Any, Any]:
    labels, outputs = np.divmod(np.arange(len(classes) ** 2), len(classes))
    return classes[labels], classes[outputs]


def _all_over(y_range: tuple[float, float]) -> tuple[np.ndarray, np.ndarray]:
    """Made-up labels and predictions: a value that the real rows happen not to reach would void the promise."""
    random = np.random.default_rng(0)
    grid = np.stack(np.meshgrid(*[np.linspace(*y_range, _GRID)] * 2)).reshape(2, -1)
    drawn = random.uniform(*y_range, (2, _DRAWN))
    labels, outputs = np.hstack([grid, drawn, [drawn[0], _near(drawn[0], y_range, random)]])
    return labels, outputs


def _near(labels: np.ndarray, y_range: tuple[float, float], random: np.random.Generator) -> np.ndarray:
    """Real errors may be any small part of the range."""
    signs, sizes = random.choice([-1, 1], len(labels)), 10 ** random.uniform(-8, 0, len(labels))
    return np.clip(labels + (y_range[1] - y_range[0]) * signs * sizes, *y_range)


def _tried(own: OwnMeasure, labels: np.ndarray, outputs: np.ndarray, batches: int) -> np.ndarray:
    """Together and in batches. That is a check of the code, and no proof."""
    together = own.values_of(labels, outputs)
    apart = map(own.values_of, np.array_split(labels, batches), np.array_split(outputs, batches))
    if not np.allclose(together, np.concatenate(list(apart)), rtol=1e-9, atol=0, equal_nan=True):
        raise InputError(
            f"The measure {own.name} gave the same rows other values in other batches. {_ROW_BY_ROW}"
        )
    return together


def _digest(values: np.ndarray) -> str:
    return hashlib.sha256(
        np.where(np.isnan(values), np.inf, values + 0.0).astype("<f4").tobytes()
    ).hexdigest()[:16]
