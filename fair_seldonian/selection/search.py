"""Candidate selection from end to end. It is given the candidate rows and the number of safety rows."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import cast

import numpy as np

from ..findings import Finding, finding
from ..guarantee.groups import Strata
from ..guarantee.order_statistics import OrderStatisticRule
from ..guarantee.safety import Claim, Procedure
from ..guarantee.statistics import SufficientStatistics
from ..models.adjustments import Limits
from ..models.scorers import Scorer
from .forecast import SURELY, Forecast, NormalApproximation, Sizes
from .group_plan import GroupPlan, rows_of
from .loss import Loss
from .path import USEFUL_REGRET, Path
from .problem import SelectionProblem
from .variant import Prospect, Variant

_SURVEY_MODELS = 97
_MODELS_ON_THE_WAY = 12  # on either side of those looked at closely
_GROUP_PREMIUM = 0.01  # of worth, for which a path's alternatives are given up
_PLAIN_PREMIUM = 1.02  # on the cost, that one cut-off for all is worth
_PLAIN_RISK = 0.02  # and on the chance of No Solution Found
_SAFE_CHANCE = 0.95  # of a useful model, above which no more tilts are tried
_PLAIN_PARTS = (-1.5, -0.5, 0.5, 1.5)  # of a tilt's spread
_WIDER = (1.5, 2, 4, 10)  # times max_shift


@dataclass(frozen=True)
class Candidate:
    claim: Claim
    variant: Variant
    procedure: Procedure
    scorer: Scorer
    path: Path
    strata: Strata
    sizes: Sizes
    notes: tuple[Finding, ...]
    loss: Loss
    limits: Limits | None
    group_plan: GroupPlan | None = None  # whether or not it was chosen
    advice: tuple[Finding, ...] = ()  # for after No Solution Found, that takes the candidate rows

    @property
    def cuts_by_group(self) -> bool:
        return isinstance(self.claim.rule, OrderStatisticRule)

    def counted(self, model: int) -> SufficientStatistics:
        """How one model's decisions fell on the candidate rows."""
        return SufficientStatistics(self.strata, self.path.counts[[model]], sides=self.claim.sides)

    @cached_property
    def approximation(self) -> NormalApproximation:
        return NormalApproximation(self.claim, self.variant, self.counted(self.path.unconstrained))

    def predicted_bound(self, model: int) -> float:
        return self.variant.predicted_bound(self.claim, self.procedure, self.counted(model), self.sizes)


_Proposal = tuple[Candidate, Prospect]


def propose(problem: SelectionProblem, sizes: Sizes) -> _Proposal:
    """Every variant searches the same family the same way. Around a user's model, one cut-off for all comes first."""
    mixes, restrictions = problem.mixes(sizes), problem.family.restrictions
    best = _best_along(problem, mixes, sizes)
    if (
        restrictions
        and best[1].useful_chance < _SAFE_CHANCE
        and (blends := _towards_plain(problem.tilts, mixes[-1]))
    ):
        best = max(best, _best_along(problem, blends, sizes), key=lambda each: each[1].worth)
    if problem.group_plan is not None:
        by_group = _by_group(problem, problem.group_plan, best[0])
        best = by_group if by_group[1].worth > best[1].worth + _GROUP_PREMIUM else best
    if restrictions:
        plain = _best_along(replace(problem, family=problem.family.plain()), [np.ones(1)], sizes)
        is_constant = not np.ptp(problem.family.tilts, axis=0).any() and not best[0].cuts_by_group
        if is_constant or _is_about_as_good(plain[1], best[1], restrictions.loss / problem.lead):
            best = plain
    return replace(best[0], group_plan=problem.group_plan), best[1]


def _by_group(problem: SelectionProblem, plan: GroupPlan, other: Candidate) -> _Proposal:
    """The second model of its path stands for the cut-offs that the safety rows will place."""
    family, restrictions = problem.family, problem.family.restrictions
    rates, _, chance, regret = plan.outlook(other.sizes)
    score, decided = family.base if restrictions is None else restrictions.score, family.base > 0
    for (members, counted), rate in zip(rows_of(plan.comparisons, problem.rows), rates, strict=True):
        decided[members] = score[members] > np.quantile(score[counted], 1 - rate)
    scorer = family.scorer(np.zeros(family.tilts.shape[1]))
    if restrictions:
        by_band = np.bincount(restrictions.band, decided)[None]
        scorer, chance = restrictions.plain, chance * float(restrictions.keeps_rising(by_band, by_band)[0])
    counts = np.concatenate([problem.counts(family.base), problem.counts(decided)]).astype(np.int64)
    path = Path(np.arange(2.0), counts, np.array([0, regret]), np.zeros(2))
    variant, procedure = cast(Variant, other.variant.by_group), Procedure((), (1,), 0)
    claim = replace(other.claim, rule=variant.rule)
    candidate = replace(other, claim=claim, variant=variant, procedure=procedure, scorer=scorer, path=path)
    return candidate, Prospect(procedure, chance * path.worth[1], chance, chance * path.is_useful[1], regret)


def _towards_plain(tilts: np.ndarray, mix: np.ndarray) -> list[np.ndarray]:
    """Where a tilt alone stops outputs rising with the score, one that also moves every row alike may not."""
    alike = np.linalg.lstsq(tilts, np.ones(len(tilts)), rcond=1e-6)[0] * (tilts @ mix).std()
    if not np.abs((tilts @ alike).mean()) > 1e-6 * np.abs(tilts @ mix).max():  # as under a selection rate
        return []
    return [mix + part * alike for part in _PLAIN_PARTS]


def _is_about_as_good(plain: Prospect, other: Prospect, start: float) -> bool:
    """`start` is the user's model's loss, in the units of regret."""
    if plain.worth > other.worth:
        return True
    if plain.worth <= 0 or not other.regret:  # a rule that passes as it is keeps the path towards parity
        return False
    is_as_likely = plain.chance >= other.chance - _PLAIN_RISK
    return is_as_likely and start + plain.regret <= _PLAIN_PREMIUM * (start + other.regret)


def larger_shift(problem: SelectionProblem, sizes: Sizes, chance: float) -> list[Finding]:
    """The `max_shift` that would probably do, where `chance` is too low under the present one."""
    max_shift = problem.family.max_shift
    if max_shift is None or chance >= TARGET_CHANCE:
        return []

    @cache
    def prospect(factor: float | None) -> Prospect:
        return propose(problem.widened(factor), sizes)[1]

    factors = [*(math.ceil(max_shift * each) for each in _WIDER), None]
    for kind in ("useful_chance", "chance"):
        # Each try is a whole search, so two of them first show whether any is worth making.
        if any(getattr(prospect(each), kind) >= TARGET_CHANCE for each in factors[2::2]):
            factor = next(each for each in factors if getattr(prospect(each), kind) >= TARGET_CHANCE)
            return [finding("larger_shift", factor=factor, is_of_little_use=kind == "chance")]
    return []


def _best_along(problem: SelectionProblem, mixes: list[np.ndarray], sizes: Sizes) -> _Proposal:
    return max((_along(problem, mix, sizes) for mix in mixes), key=lambda each: each[1].worth)


def _along(problem: SelectionProblem, mix: np.ndarray, sizes: Sizes, *, may_narrow: bool = True) -> _Proposal:
    """The direction is searched coarsely, and then closely."""
    approximation, family, line = problem.approximation, problem.family, problem.line(mix)
    survey = line.survey(_SURVEY_MODELS)
    forecast = approximation.forecast(survey.counts, sizes)
    first, last = approximation.variant.span(survey, forecast)
    if may_narrow:
        narrower = problem.narrowed(mix, survey.multipliers[[first, last]])
        if narrower and forecast.headroom(forecast.usual_share)[survey.unconstrained].min() < SURELY:
            return _along(narrower, mix, sizes, may_narrow=False)
    closely = line.between(survey.multipliers[first], survey.multipliers[last], problem.path_models)
    path = line.at(np.r_[closely, _on_the_way(survey, forecast, first, last)])
    prospect = approximation.variant.prospect(path, approximation.forecast(path.counts, sizes))
    candidate = Candidate(
        approximation.claim,
        approximation.variant,
        prospect.procedure,
        family.scorer(mix),
        path,
        approximation.strata,
        sizes,
        family.notes,
        family.loss,
        family.limits,
    )
    return candidate, prospect


def _on_the_way(survey: Path, forecast: Forecast, first: int, last: int) -> np.ndarray:
    """Multipliers that carry a range of models back to the unconstrained model and on to parity, as alternatives."""
    zero, g = survey.unconstrained, (forecast.values / forecast.units).max(axis=1)
    step = -1 if last <= zero and g[first] < g[zero] else 1
    near, far = (first, max(last, zero))[::step]
    after = np.arange(far, len(g) if step > 0 else -1, step)
    # Past parity g rises again, or falls only because nearly every row is decided alike.
    has_risen = g[after] > np.minimum.accumulate(g[after]) + forecast.noise[far].max()
    after = after[: max(1, np.argmax(np.r_[has_risen | ~survey.is_useful[after], True]))]
    before, after = np.arange(zero, near, step)[1:], after[1 : np.argmin(g[after]) + 1]
    return survey.multipliers[np.r_[_thinned(before), _thinned(after)]]


def _thinned(models: np.ndarray) -> np.ndarray:
    return models[::-1][:: len(models) // _MODELS_ON_THE_WAY + 1]


TARGET_CHANCE = 0.8
MOST_ROWS = 100_000_000


def least_enough(is_enough: Callable[[float], bool], start: float, most: float) -> float | None:
    """Doubles from `start` and then bisects, to within about 3%."""
    short, enough = start / 2, start
    while not is_enough(enough):
        short, enough = enough, 2 * enough
        if enough > most:
            return None
    for _ in range(5):
        middle = (short * enough) ** 0.5
        short, enough = (short, middle) if is_enough(middle) else (middle, enough)
    return enough


def chance_of_passing(
    candidate: Candidate, approximation: NormalApproximation, growth: float = 1, slack: float = 0
) -> float:
    """With a useful model: advice must not lead to one that decides all alike."""
    sizes = Sizes(candidate.sizes.candidate * growth, candidate.sizes.safety * growth)
    forecast = approximation.forecast(candidate.path.counts, sizes)
    forecast.values = forecast.values - slack * forecast.units
    chance = candidate.variant.prospect(candidate.path, forecast, slack).useful_chance
    by_group = candidate.group_plan and candidate.group_plan.outlook(sizes, slack)
    return max(chance, by_group.chance) if by_group and by_group.regret <= USEFUL_REGRET else chance


def needs_of(candidate: Candidate) -> tuple[float, float | None, float | None]:
    """The chance as it was, and the growth in rows or the slack in g that would reach the target."""
    approximation = candidate.approximation
    chance = chance_of_passing(candidate, approximation)
    if chance >= TARGET_CHANCE:
        return chance, None, None
    growth = least_enough(
        lambda each: chance_of_passing(candidate, approximation, growth=each) >= TARGET_CHANCE, 2, 5000
    )
    size = float(approximation.magnitudes.max())
    least = 0.004 if size == 1 else 1e-6 * min(size, 1000)  # errors may fill little of their range
    slack = least_enough(
        lambda each: chance_of_passing(candidate, approximation, slack=each) >= TARGET_CHANCE,
        least,
        1.1 * size,
    )
    return chance, growth, slack


def rounded(rows: float) -> int:
    """Up, to two significant figures."""
    unit = 10 ** max(0, int(math.log10(rows)) - 1)
    return math.ceil(rows / unit) * unit
