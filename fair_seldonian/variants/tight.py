"""`tight`: a path of models goes to the safety rows, where fixed-sequence tests find the fair ones."""

from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import log_ndtr

from ..constraints.formulas import constraint_text, group_name
from ..declarations import PUBLISHED_INFLATION
from ..errors import InputError
from ..findings import Finding, finding
from ..guarantee.hypotheses import Rooted
from ..guarantee.hypothesis_test import HypothesisTest
from ..guarantee.order_statistics import OrderStatisticRule, comparisons_in
from ..guarantee.reported_bound import least_passing_level
from ..guarantee.rules import FixedSequenceRule, hypothesis_tests
from ..guarantee.safety import Claim, FixedSequence, Procedure, Rule, Verdict
from ..guarantee.statistics import SufficientStatistics
from ..selection.forecast import SURELY, ExpectedStatistics, Forecast, NormalApproximation, Sizes
from ..selection.group_plan import usual_widths, windows_around
from ..selection.path import Path
from ..selection.variant import Prospect, TestedExpression


@dataclass(frozen=True)
class Tight:
    name: ClassVar[str] = "tight"
    rule: ClassVar[Rule] = FixedSequenceRule()
    default_inequality: ClassVar[str] = "exact"
    interval_sides: ClassVar[int] = 1
    has_joint_test: ClassVar[bool] = True
    is_choosy: ClassVar[bool] = False

    @property
    def by_group(self) -> "TightByGroup":
        return TightByGroup()

    def inflated(self, inflation: float) -> Self:
        if inflation != PUBLISHED_INFLATION:
            raise InputError(
                "inflation has no effect on tight, which simulates its safety test and inflates no width. "
                "Use it with base, mod, const, bound, opt or affine."
            )
        return self

    def check(self, claim: Claim) -> None:
        pass

    def span(self, survey: Path, forecast: Forecast) -> tuple[int, int]:
        """Around the most promising model, as far as a model might pass and none nearer surely does."""
        headroom = forecast.headroom(forecast.usual_share).min(axis=1)
        focus = int(np.argmax(log_ndtr(headroom) + 4 * np.log(survey.worth)))
        floor = min(-SURELY, headroom[focus] - 2)

        def end(step: int) -> int:
            at = focus
            while 0 <= at + step < len(headroom) and headroom[at] > floor:
                if headroom[at] > SURELY and (at - survey.unconstrained) * step >= 0:
                    break
                at += step
            return at

        return end(-1), end(+1)

    def prospect(self, path: Path, forecast: Forecast, slack: float = 0.0) -> Prospect:
        simulation = _Simulation(path, forecast)
        sequences, returned = max(
            map(simulation.run, _layouts(simulation.usual, simulation.centre)),
            key=lambda run: _worth(path, run[1]),
        )
        found = returned[returned >= 0]
        return Prospect(
            Procedure(sequences, tuple(path.preference.tolist()), simulation.least_bound(sequences)),
            _worth(path, returned),
            len(found) / _DRAWS,
            float(path.is_useful[found].sum()) / _DRAWS,
            float(path.regret[found].mean()) if len(found) else 1.0,
        )

    def predicted_bounds(
        self, approximation: NormalApproximation, counted: SufficientStatistics, sizes: Sizes
    ) -> np.ndarray:
        claim, forecast = approximation.claim, approximation.forecast(counted.counts, sizes)
        bounds = forecast.bounds(forecast.headroom(claim.delta))
        for at, each in enumerate(claim.hypotheses):
            if isinstance(each, Rooted):  # whose units are the tangent's, which hold only near the limit
                levels = bounds[:, at] * forecast.units[:, at] * approximation.magnitudes[at]
                bounds[:, at] = list(map(each.in_units_of_g, levels))
        return np.where(counted.value(claim.expression) < np.inf, bounds.max(axis=1), np.inf)

    def predicted_bound(
        self, claim: Claim, procedure: Procedure, counted: SufficientStatistics, sizes: Sizes
    ) -> float:
        expected = ExpectedStatistics(counted.strata, counted.counts, sides=counted.sides, scale=sizes.safety)
        return least_passing_level(hypothesis_tests(claim, *procedure.sequences), expected)

    def comparisons(
        self, claim: Claim, procedure: Procedure, reported: SufficientStatistics, passed: bool
    ) -> list[TestedExpression]:
        return [
            TestedExpression(
                test.hypothesis,
                passed or bool(test.leading_passes(reported)),
                test.share,
                _method(test, reported),
            )
            for test in hypothesis_tests(claim, *procedure.sequences)
        ]

    def spending(
        self, claim: Claim, procedure: Procedure, stats: SufficientStatistics, verdict: Verdict
    ) -> list[tuple[float, Finding]]:
        spending = []
        for sequence, accepted in zip(procedure.sequences, verdict.accepted, strict=True):
            figures: dict[str, Any] = {"first": constraint_text(claim.hypotheses[sequence.hypotheses[0]])}
            if len(sequence.hypotheses) > 1:
                figures["count"] = len(sequence.hypotheses)
            if len(sequence.order) > 1:
                figures |= {"models": len(sequence.order), "accepted": accepted}
            spending.append((sequence.share, finding("comparisons", **figures)))
        return spending

    def blame(
        self, claim: Claim, procedure: Procedure, stats: SufficientStatistics, bound: float
    ) -> tuple[list[int], Finding]:
        reported = stats.only([procedure.fallback])
        places = (at for sequence in procedure.sequences for at in sequence.hypotheses)
        tests = zip(places, hypothesis_tests(claim, *procedure.sequences), strict=True)
        return [at for at, test in tests if not test.leading_passes(reported)], finding("never_reached")


class TightByGroup(Tight):
    """Its path is the unconstrained model, and that model with a cut-off for each group."""

    rule: ClassVar[OrderStatisticRule] = OrderStatisticRule()

    def predicted_bound(
        self, claim: Claim, procedure: Procedure, counted: SufficientStatistics, sizes: Sizes
    ) -> float:
        expected = ExpectedStatistics(counted.strata, counted.counts, sides=counted.sides, scale=sizes.safety)
        comparisons = comparisons_in(claim)
        n, accepted = comparisons.sizes(expected), [expected.count(each)[0][0] for each in comparisons.rates]
        return comparisons.least_level(windows_around(np.array(accepted), usual_widths(n)), n, claim.delta)

    def comparisons(
        self, claim: Claim, procedure: Procedure, reported: SufficientStatistics, passed: bool
    ) -> list[TestedExpression]:
        shares = self.rule.shares(claim, procedure, reported).tolist()
        return [
            TestedExpression(hypothesis, passed, share, finding("order_statistics"))
            for hypothesis, share in zip(claim.hypotheses, shares, strict=True)
        ]

    def spending(
        self, claim: Claim, procedure: Procedure, stats: SufficientStatistics, verdict: Verdict
    ) -> list[tuple[float, Finding]]:
        share = min(float(self.rule.shares(claim, procedure, stats).sum()), claim.delta)
        return [(share, finding("cut_offs_placed", groups=len(procedure.windows)))]

    def blame(
        self, claim: Claim, procedure: Procedure, stats: SufficientStatistics, bound: float
    ) -> tuple[list[int], Finding]:
        if self.rule.shares(claim, procedure, stats).sum() > claim.delta:
            return [], finding("no_windows")
        missed = [group_name(each.group) for each in self.rule.missed(claim, procedure, stats)]
        return [], finding("windows_missed", groups=missed)


def _method(test: HypothesisTest, reported: SufficientStatistics) -> Finding:
    methods = [_case_method(case, reported) for case in test.cases(reported)]
    if len(methods) == 1:
        return methods[0]
    return finding("against_the_rest", methods=list({each.code: each for each in methods}.values()))


def _case_method(case: HypothesisTest, reported: SufficientStatistics) -> Finding:
    if case.is_joint(reported):
        return finding("joint_test")
    if case.is_hedged(reported):
        return finding("hedged_bet")
    return finding("union_bound", inequality=case.inequality.name)


_DRAWS = 128
_MOST_SIMULATED = 40  # hypotheses; the safer rest are taken to pass
_MOST_SEQUENCES = 8
_OWN_NOISE = 0.08  # the part of a hypothesis's noise that does not move with the rest of the path
_ROOM_TO_SPARE = 0.5  # standard deviations

Layout = list[tuple[list[int], float]]  # each sequence's hypotheses and its part of delta


def _worth(path: Path, returned: np.ndarray) -> float:
    return float(((returned >= 0) * path.worth[returned]).mean())


class _Simulation:
    """Safety tests on made-up safety rows. A hypothesis passes if its noise is within its headroom."""

    def __init__(self, path: Path, forecast: Forecast) -> None:
        self.path, self.forecast, self.headroom = path, forecast, cache(forecast.headroom)
        self.usual = self.headroom(forecast.usual_share)
        self.centre = int(np.argmax(self.usual.min(axis=1)))  # the model likeliest to pass
        self.riskiest = set(np.argsort(self.usual[self.centre], kind="stable")[:_MOST_SIMULATED].tolist())
        self.noise = draw_noise(forecast, self.centre)

    def run(self, layout: Layout) -> tuple[tuple[FixedSequence, ...], np.ndarray]:
        """The layout's sequences, and the model that each draw returns, or -1 for none."""
        sequences, preference = [], self.path.preference
        accepted = np.ones((_DRAWS, len(preference)), dtype=bool)
        for hypotheses, part in layout:
            share = self.forecast.approximation.claim.delta * part
            headroom = self.headroom(share)
            order = _order(headroom[:, hypotheses].min(axis=1), self.path, is_alone=len(layout) == 1)
            accepted &= self._accepted(hypotheses, order, headroom)
            errors: tuple[float, ...] = ()
            if self.forecast.approximation.may_bet[hypotheses].any():
                errors = tuple(self.forecast.errors(self.centre)[hypotheses].tolist())
            sequences.append(FixedSequence(tuple(hypotheses), tuple(order.tolist()), share, errors))
        best = preference[accepted[:, preference].argmax(axis=1)]
        return tuple(sequences), np.where(accepted.any(axis=1), best, -1)

    def _accepted(self, hypotheses: list[int], order: np.ndarray, headroom: np.ndarray) -> np.ndarray:
        """By draw and model. A sequence reaches a model only if all before it pass, and none outside its order."""
        least_so_far = np.full(headroom.shape, -np.inf)
        least_so_far[order] = np.minimum.accumulate(headroom[order], axis=0)
        simulated = [hypothesis for hypothesis in hypotheses if hypothesis in self.riskiest] or hypotheses[:1]
        return np.all(
            [self.noise[:, [hypothesis]] <= least_so_far[:, hypothesis] for hypothesis in simulated], axis=0
        )

    def least_bound(self, sequences: tuple[FixedSequence, ...]) -> int:
        """The useful model whose worst hypothesis has the least predicted bound, in g's units."""
        bounds = [
            self.forecast.bounds(self.headroom(each.share))[:, list(each.hypotheses)] for each in sequences
        ]
        return int(np.argmin(np.where(self.path.is_useful, np.hstack(bounds).max(axis=1), np.inf)))


def draw_noise(forecast: Forecast, model: int) -> np.ndarray:
    """Standard normal draws by hypothesis, correlated through the rates that hypotheses share."""
    random = np.random.default_rng(0)  # a fixed quadrature, not a source of randomness
    by_rate = random.standard_normal((_DRAWS // 2, forecast.rates.shape[1]))
    loadings = forecast.term_spread[model] / forecast.spread[model][:, None]
    shared = (by_rate[:, forecast.approximation.term_rates] * loadings).sum(axis=2)
    noise = np.sqrt(1 - _OWN_NOISE**2) * shared + _OWN_NOISE * random.standard_normal(shared.shape)
    return np.vstack([noise, -noise])


def _layouts(headroom: np.ndarray, centre: int) -> list[Layout]:
    """One sequence; two from opposite ends; or one for each hypothesis at risk."""
    everything = list(range(headroom.shape[1]))
    layouts: list[Layout] = [[(everything, 1.0)]]
    eases = headroom[-1] > headroom[0]
    forward, backward = np.flatnonzero(eases).tolist(), np.flatnonzero(~eases).tolist()
    if forward and backward:
        parts = [0.5]
        # Uneven shares buy a little accuracy but narrow the range that passes, so they need room to spare.
        if headroom[centre].min() > _ROOM_TO_SPARE:
            parts += [0.75, 0.25, 0.9375, 0.0625]
        layouts += [[(forward, part), (backward, 1 - part)] for part in parts]
    at_risk = np.flatnonzero(headroom[centre] < SURELY).tolist()
    if 2 < len(at_risk) <= _MOST_SEQUENCES:
        own = [[hypothesis] for hypothesis in at_risk]
        for hypothesis in sorted(set(everything) - set(at_risk)):
            alike = [sequence for sequence in own if eases[sequence[0]] == eases[hypothesis]]
            (alike or own)[0].append(hypothesis)
        layouts.append([(hypotheses, 1 / len(own)) for hypotheses in own])
    return layouts


def _order(headroom: np.ndarray, path: Path, is_alone: bool) -> np.ndarray:
    """Safest first. Along a steady trend the path's own order is truer than the noisy estimates."""
    models = np.arange(len(headroom))
    if is_alone:
        # Only models better than the first are worth the risk of a failure.
        start, goal = int(np.argmax(headroom)), path.unconstrained
        step = 1 if start <= goal else -1
        return np.arange(start, goal + step, step)
    for order in (models, models[::-1]):
        setback = (headroom[order] - np.minimum.accumulate(headroom[order])).max()
        if setback < 0.5 and headroom[order[0]] >= headroom[order[-1]]:
            return order
    return np.argsort(-headroom, kind="stable")
