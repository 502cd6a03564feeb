"""What the safety test may see: how each model's outputs fell, by label and group."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial
from itertools import zip_longest
from typing import Any

import numpy as np
from scipy.special import ndtri

from .disclosure import FEWEST_PEOPLE, Pools, coarsened, few_rows_vary, grain, to_grain
from .expression import Estimand, Expression, place_in_shape, shape_of
from .groups import Strata
from .hedged_bet import Hedge, has_won, until_won
from .inequalities import Bound
from .intervals import evaluate
from .means import Group, Mean
from .rows import DecisionRows, Ordered, PredictionRows, totals_by

_FEWEST_UNROUNDED = 50  # up to 14 exact sums are 14 equations, which a few rows' values can be solved from
_MOST_VALUES_KEPT = 4_000_000
_NO_VARIANCE = 1e-15  # what rounding can leave of none


def normal_bound(estimate: Any, error: Any, delta: float) -> Any:
    return estimate + max(0.0, -float(ndtri(delta))) * error


def question(terms: Iterable[tuple[Mean, float]], *numbers: float | None) -> str:
    """Names a test of a weighted sum of means by every digit of all that it depends on, besides the rows."""
    return json.dumps(
        [[[float(weight), *_named(mean)] for mean, weight in terms], *numbers], ensure_ascii=False
    )


@lru_cache(maxsize=4096)
def _named(mean: Mean) -> list[Any]:
    """By names and never by places, so that another measure changes no question."""
    factors = {name: str(each) for name, each in zip(mean.numbers, mean.factors, strict=True) if each}
    return [
        dict(mean.group),
        mean.without and dict(mean.without),
        mean.row_names,
        dict(sorted(factors.items())),
    ]


@dataclass(frozen=True)
class Transcript:
    """What the tests that read the rows themselves found. A certificate keeps this in place of people's values.

    Answers are by question and model. A live one works them out from the rows; a stored one only has them."""

    models: np.ndarray  # by which the answers know the statistics' models
    is_live: bool
    bounds: dict[tuple[str, int], float] = field(default_factory=dict)
    rounds: dict[tuple[str, int], np.ndarray] = field(default_factory=dict)

    def only(self, models: Any) -> "Transcript":
        return replace(self, models=self.models[models])

    def bounds_for(self, asked: str, bound: Callable[[int], float], least: np.ndarray) -> np.ndarray:
        """Each is raised to `least`, which the sums give. That keeps it valid, and checks a stored one."""
        found = np.array(least)
        for at in np.flatnonzero(~np.isnan(least)):
            key = asked, int(self.models[at])
            if self.is_live and key not in self.bounds:
                self.bounds[key] = float(bound(int(at)))
            found[at] = np.maximum(found[at], _stated(self.bounds, key))
        return found

    def leading_wins(self, asked: str, hedge: Hedge, top: float, blocks: Callable[[], np.ndarray]) -> int:
        """How many of the models win the bet, in order, before the first that does not."""
        keys = [(asked, model) for model in self.models.tolist()]
        played = None
        if self.is_live and not self.rounds.keys() >= set(keys):
            played = until_won(hedge.play(blocks(), top))
        for at, key in enumerate(keys):
            if played is not None:
                self.rounds[key] = played[at]
            if not self.is_live:
                hedge.check(_stated(self.rounds, key), top)
            if not has_won(self.rounds[key]):
                return at
        return len(keys)


def _stated(answers: dict[tuple[str, int], Any], key: tuple[str, int]) -> Any:
    if key not in answers:
        raise ValueError("the transcript lacks a test that the procedure calls for")
    return answers[key]


@dataclass(eq=False)
class SufficientStatistics:
    """`counts[model, stratum]` holds the sums that a `Mean` reads: for a classifier, the count of each cell."""

    strata: Strata
    counts: np.ndarray
    rows: Ordered | None = None
    fewest_rows: float = 0  # that a mean needs, besides having any
    # A regressor's certificate has only these.
    by_group: dict[Group, np.ndarray] = field(default_factory=dict)
    transcript: Transcript | None = None
    is_coarse: bool = False  # its groups' sums are rounded, so no bound may rest on them
    anchor: np.ndarray | None = None  # one model's `counts`, for `coarsened`
    extremes: np.ndarray | None = None  # likewise
    pools: Pools | None = None
    # `[model, pool, cell]`. `counts` then has a single stratum, of all the rows that are not withheld.
    pooled: np.ndarray | None = None
    sides: tuple[int, ...] = ()  # of a regressor's tables of sums

    def __post_init__(self) -> None:
        self._counted: dict[Mean, np.ndarray] = {}
        self._estimated: dict[Mean, np.ndarray] = {}
        self._values: dict[Mean, np.ndarray] = {}

    @classmethod
    def of(cls, strata: Strata, rows: DecisionRows | PredictionRows) -> "SufficientStatistics":
        counts = rows.sums(len(strata.values))
        transcript = Transcript(np.arange(len(counts)), is_live=True)
        if isinstance(rows, DecisionRows):
            return cls(strata, counts, rows, transcript=transcript)
        return cls(strata, counts, rows, FEWEST_PEOPLE, transcript=transcript, sides=rows.sides)._discreet(
            rows
        )

    def with_counts(self, counts: np.ndarray) -> "SufficientStatistics":
        """Of other models on such rows. They describe, and no test takes them."""
        return SufficientStatistics(self.strata, counts, sides=self.sides)

    @classmethod
    def of_pools(cls, strata: Strata, pools: Pools, pooled: np.ndarray) -> "SufficientStatistics":
        every = pools.matching(pools.counted > 0)
        return cls(strata, pooled[:, every].sum(axis=1, keepdims=True), pools=pools, pooled=pooled)

    def in_pools(self, pools: Pools) -> "SufficientStatistics":
        """A regressor's sums are by group and rounded already, so they stay as they are."""
        if not isinstance(rows := self.rows, DecisionRows):
            return replace(self, pools=pools)
        counts = self.counts
        if pools.withheld.any():
            rows = rows.among(pools.keeps(rows.stratum))
            counts = rows.sums(len(self.strata.values))
        pooled = SufficientStatistics.of_pools(self.strata, pools, pools.members @ counts)
        return replace(pooled, rows=rows, transcript=self.transcript)

    def _discreet(self, rows: PredictionRows) -> "SufficientStatistics":
        """With its sums rounded, if exact ones could give one row's values away."""
        is_path, fewest = len(self.counts) > 1, self.sizes.min(initial=_FEWEST_UNROUNDED)
        anchor = self.counts[0] if is_path and fewest < FEWEST_PEOPLE else None
        is_coarse, extremes = is_path or bool(fewest < _FEWEST_UNROUNDED), None
        if rows.catalogue.own:  # a user's measure may pick only a few rows, or be 0 in all but a few
            extremes = rows.extremes(len(self.sizes))
            is_coarse = is_coarse or len(self.sides) > 1 or few_rows_vary(self.counts[0], extremes[0])
        return replace(self, is_coarse=is_coarse, anchor=anchor, extremes=extremes)

    def by_table(self, sums: np.ndarray) -> list[np.ndarray]:
        return np.split(sums, np.cumsum(np.square(self.sides))[:-1], axis=-1)

    @property
    def row_reading(self) -> np.ndarray:
        """Turns a stratum's sums into its number of rows: the total of its cells, or else the sum of 1."""
        places = np.arange(self.counts.shape[-1])
        return (places == 0).astype(int) if self.sides else np.ones_like(places)

    @cached_property
    def sizes(self) -> np.ndarray:
        """Of the strata, with any rows that are withheld."""
        if self.pools is not None:
            return self.pools.sizes
        return self.counts[0] @ self.row_reading

    @property
    def n_rows(self) -> int:
        """That are counted."""
        return int((self.sizes if self.pooled is None else self.counts[0]).sum())

    @property
    def parts(self) -> np.ndarray:
        """The counts as a certificate keeps them: by pool if there are pools, and otherwise by stratum."""
        return self.counts if self.pooled is None else self.pooled

    @cached_property
    def part_sizes(self) -> np.ndarray:
        return self.sizes if self.pools is None else self.pools.members @ self.pools.counted

    def count_by_part(self, stratum: np.ndarray, events: np.ndarray) -> np.ndarray:
        """`[kind of event, part]`, from `events[kind, row]`."""
        counts = totals_by(stratum, len(self.sizes), events)
        return counts if self.pools is None else counts @ self.pools.members.T

    def parts_of(self, members: np.ndarray) -> np.ndarray:
        """Those that make up these strata. There are none if their counts are withheld."""
        return members if self.pools is None else self.pools.matching(members)

    def cells_of(self, members: np.ndarray) -> np.ndarray:
        """The exact sums of these strata, by model."""
        if self.pooled is None:
            return self.counts[:, members].sum(axis=1)
        return self.pooled[:, self.parts_of(members)].sum(axis=1)

    def withholds_from(self, group: Group) -> bool:
        return self.pooled is not None and self.cells(group)[0].sum() < self.rows_of(group)

    def rows_of(self, group: Group) -> int:
        return int(self.sizes[self.strata.members(group)].sum())

    def only(self, models: Any) -> "SufficientStatistics":
        """The same evidence for some of the models."""
        return replace(
            self,
            counts=self.counts[models],
            pooled=None if self.pooled is None else self.pooled[models],
            rows=self.rows and self.rows.only(models),
            extremes=None if self.extremes is None else self.extremes[models],
            by_group={group: sums[models] for group, sums in self.by_group.items()},
            transcript=self.transcript and self.transcript.only(models),
        )

    def cells(self, group: Group) -> np.ndarray:
        """The group's sums, by model."""
        if group not in self.by_group:
            members = self.strata.members(group)
            sums = self.cells_of(members)
            if self.is_coarse and self.rows_of(group):
                anchors = () if self.anchor is None else self.by_table(self.anchor[members].sum(axis=0))
                ends = (
                    []
                    if self.extremes is None
                    else np.split(self.extremes[:, members], np.cumsum(self.sides)[:-1], -1)
                )
                sums = np.hstack(
                    [coarsened(*each) for each in zip_longest(self.by_table(sums), anchors, ends)]
                )
            self.by_group[group] = sums
        return self.by_group[group]

    def sums(self, mean: Mean) -> np.ndarray:
        """Its n, its total and its total of squares, by model."""
        if mean not in self._counted:
            left_out = 0 if mean.without is None else self.cells(mean.without)
            self._counted[mean] = mean.readings @ (self.cells(mean.group) - left_out).T
        return self._counted[mean]

    def row_values(self, mean: Mean) -> np.ndarray:
        """`[model, row]`, for models under which it has as many rows. Each group is in many pairs, so they are kept."""
        if mean in self._values:
            return self._values[mean]
        values = np.array(self.ordered.values(self.strata, mean))
        if len(self.counts) * self.n_rows <= _MOST_VALUES_KEPT:
            self._values[mean] = values
        return values

    def count(self, mean: Mean) -> tuple[np.ndarray, np.ndarray]:
        """The total, which for a rate is its events, and n, by model."""
        sums = self.sums(mean)
        return sums[1], sums[0]

    def is_known(self, mean: Mean) -> np.ndarray:
        n = self.sums(mean)[0]
        return n >= self.fewest_rows if self.fewest_rows else n > 0

    def estimate(self, mean: Mean) -> np.ndarray:
        if mean not in self._estimated:
            total, n = self.count(mean)
            estimate = np.divide(total, n, out=np.full(len(n), np.nan), where=self.is_known(mean))
            self._estimated[mean] = estimate.clip(0, 1)
        return self._estimated[mean]

    def variance(self, mean: Mean) -> np.ndarray:
        """Of the values, divided by n - 1."""
        n, total, squares = self.sums(mean)
        variance = (squares - total**2 / np.maximum(n, 1e-9)) / np.maximum(n - 1, 1)
        return np.where(variance > _NO_VARIANCE, variance, 0.0)

    def measured(self, estimand: Estimand) -> np.ndarray:
        """In the measure's own units; NaN where it is unknown."""
        return float(estimand.low) + float(estimand.high - estimand.low) * self.estimate(estimand.mean)

    def value(self, expression: Expression) -> np.ndarray:
        """On these rows, by model; infinite where it is undefined."""
        values = evaluate(expression, lambda measure: self.estimate(measure.mean))
        return np.broadcast_to(values, len(self.counts))

    def values_of(self, expressions: Sequence[Expression]) -> np.ndarray:
        """Each one's `value` for the first model. Those of one shape are worked out together."""
        by_shape: dict[Expression, dict[int, list[Group]]] = defaultdict(dict)
        for at, expression in enumerate(expressions):
            shape, groups = shape_of(expression)
            by_shape[shape][at] = groups
        values = np.empty(len(expressions))
        for shape, alike in by_shape.items():
            values[list(alike)] = evaluate(shape, partial(self._estimates, list(alike.values())))
        return values

    def _estimates(self, groups: list[list[Group]], leaf: Estimand) -> np.ndarray:
        place = place_in_shape(leaf.group)
        return np.array([self.estimate(leaf.mean.over(each[place]))[0] for each in groups])

    def upper(self, mean: Mean, inequality: Bound, delta: float) -> np.ndarray:
        """A one-sided bound for each model, NaN where the mean is unknown."""
        if not inequality.needs_order and not self.is_coarse:
            return self.expected_upper(mean, inequality, delta)

        def bound(model: int) -> float:
            return inequality.upper_of_any(self.ordered.only([model]).values(self.strata, mean)[0], delta)

        if mean.is_binomial and inequality.keeps_events:
            return np.array([bound(at) if known else np.nan for at, known in enumerate(self.is_known(mean))])
        n = np.maximum(self.count(mean)[1], 1)
        error = np.sqrt(self.variance(mean) / n)
        if inequality.needs_order:
            least = normal_bound(self.estimate(mean), error, delta)
        else:
            least = self.expected_upper(mean, inequality, delta)
        one_row = error / np.sqrt(n)
        stated = self.stated(question([(mean, 1)], delta), bound, least, one_row, inequality.rounds_bounds)
        return np.minimum(stated, 1)

    def stated(
        self,
        asked: str,
        bound: Callable[[int], float],
        least: np.ndarray,
        one_row: np.ndarray,
        rounded: bool = False,
    ) -> np.ndarray:
        """Bounds that take the rows themselves, by way of the transcript. `one_row` is about what one adds."""
        steps = grain(one_row) * (self.is_coarse or rounded)
        return self.written.bounds_for(asked, lambda at: to_grain(bound(at), steps[at], np.ceil), least)

    def lower(self, mean: Mean, inequality: Bound, delta: float) -> np.ndarray:
        return 1 - self.upper(mean.mirrored, inequality, delta)

    def expected_upper(self, mean: Mean, inequality: Bound, delta: float) -> np.ndarray:
        """From the sums alone. Under an inequality that needs the order, it is only a forecast."""
        total, n = self.count(mean)
        if mean.is_binomial:
            return inequality.upper_from_counts(total, n, delta)
        return inequality.upper_from_sums(self.estimate(mean), self.variance(mean), n, delta)

    @property
    def ordered(self) -> Ordered:
        if self.rows is None:
            raise ValueError("the test needs the rows in order; an order rebuilt from counts is invalid")
        return self.rows

    @property
    def written(self) -> Transcript:
        if self.transcript is None:
            raise ValueError("the test depends on the rows' order, and there is no transcript of it")
        return self.transcript
