"""What might give a solution, judged from the candidate rows alone. Nothing here affects a verdict."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ..constraints.formulas import group_name, infix
from ..constraints.resolution import tables_wanted
from ..findings import Finding, finding
from ..guarantee.expression import Constant, Expression, Operation
from ..guarantee.groups import LABELLED, UNLABELLED
from ..guarantee.linear import linear_form
from ..guarantee.measures import PredictionMeasure
from ..guarantee.safety import Claim
from ..guarantee.split import SamplingFrame
from ..guarantee.statistics import SufficientStatistics
from ..options import Options, candidate_share
from ..selection.forecast import Sizes
from ..selection.search import TARGET_CHANCE, Candidate, chance_of_passing, least_enough, needs_of, rounded
from .plain_words import RATIO, common_form

_MOST_LISTED = 6
_FEWEST_TO_JUDGE, _FEWEST_TO_FORESEE = 30, 500  # candidate rows of a measure
_SMALL_SHARE, _LARGE = 0.1, 0.05  # of the rows
_LITTLE_OF_A_RANGE = 0.01


class Advice:
    """It is worded later, so it holds nothing of the user's, which may have changed by then."""

    def __init__(self, candidate: Candidate, frame: SamplingFrame, options: Options) -> None:
        tested = options.tested_tables(frame)
        self.candidate, self.candidate_ratio = candidate, options.candidate_ratio
        self.wanted = tables_wanted(options.constraints)  # the measures that each table could serve
        # The independent rows of the first table that is tested, and what they are, as figures of a finding.
        self.n_rows = len(frame.independent_rows(0)[tested[0] == UNLABELLED])
        table = tested[0] if frame.labelled and frame.unlabelled else None
        self.unit = {"table": table, "unit": "rows" if frame.person is None else "people"}
        self.tests_both = len(tested) > 1
        self.has_unlabelled, self.reads_groups = bool(frame.unlabelled), bool(options.use_sensitive)

    def findings(self) -> list[Finding]:
        return [*self._steps(), finding("fresh_rows_needed")]

    def _steps(self) -> Iterator[Finding]:
        candidate, claim = self.candidate, self.candidate.claim
        counted = candidate.counted(candidate.path.unconstrained)
        sizes = {infix(each): int(counted.count(each.mean)[1][0]) for each in claim.estimands}
        scarce = [
            finding("measure_has", measure=name, rows=n) for name, n in sizes.items() if n < _FEWEST_TO_JUDGE
        ]
        if coarser := too_many_groups(claim, counted):
            yield from coarser
            return
        if scarce:
            yield finding("scarce_measures", measures=scarce[:_MOST_LISTED])
            yield from self._unlabelled_rows(None)
            return
        yield from candidate.advice
        chance, growth, slack = needs_of(candidate)
        scarcest, wide = scarcest_group(claim, counted), too_wide_a_range(claim, counted)
        was_likely = chance >= TARGET_CHANCE
        is_rough = bool(scarcest) and min(sizes.values()) < _FEWEST_TO_FORESEE
        if was_likely and candidate.predicted_bound(candidate.procedure.fallback) == math.inf:
            yield finding("divisor_near_zero")
            return
        if was_likely:
            yield finding("likely_to_pass")
        elif growth is not None:
            needed, both = rounded(growth * self.n_rows), self.tests_both
            yield finding("rows_needed", needed=needed, present=self.n_rows, both_tables=both, **self.unit)
        elif wide:
            yield from wide
            return
        elif not (candidate.scorer.tilt_columns or candidate.group_plan):
            yield finding("nothing_to_adjust_on")
        elif not candidate.advice:
            yield finding("too_few_to_foresee" if is_rough else "no_model_looks_fair")
        is_within_reach = was_likely or growth is not None or is_rough
        if not is_within_reach:  # what the user withheld from the model may be why
            if getattr(candidate.loss, "selection_rate", None):
                yield finding("selection_rate_binds")
            if not self.reads_groups:
                yield finding("reading_groups_helps")
        if slack is not None:
            yield _loosened(claim, slack, candidate.counted(candidate.procedure.fallback))
        if is_within_reach:
            yield from self._remedies(growth)
        yield from (*wide, *scarcest)

    def _remedies(self, growth: float | None) -> list[Finding]:
        """Unlabelled rows are cheap, but only another split costs nothing."""
        split, unlabelled = self._automatic_split(), self._unlabelled_rows(growth and growth * self.n_rows)
        if growth:
            split = [each for each in split if each.figures.get("needed", 0) < growth * self.n_rows]
        remedies = [*unlabelled, *split]
        if any(each.figures["is_enough"] for each in split) or LABELLED in self.wanted:
            remedies.reverse()
        return [finding("helps_most", remedy=each) for each in remedies[:1]] + remedies[1:]

    def _unlabelled_rows(self, needed: float | None) -> list[Finding]:
        wanted = self.wanted
        if self.has_unlabelled or UNLABELLED not in wanted:
            return []
        figures: dict[str, Any] = {"measures": wanted[UNLABELLED], "others": wanted.get(LABELLED)}
        if needed and LABELLED not in wanted:
            figures["needed"] = rounded(needed)
        return [finding("unlabelled_rows_count", **figures)]

    def _automatic_split(self) -> list[Finding]:
        share, automatic = (candidate_share(each, self.n_rows) for each in (self.candidate_ratio, "auto"))
        if automatic >= share:
            return []

        def is_enough(growth: float) -> bool:
            own = candidate_share("auto", round(growth * self.n_rows))
            tested = self.candidate.sizes.safety * (1 - own) / (1 - share)
            resplit = replace(self.candidate, sizes=Sizes(own / share, tested))
            return chance_of_passing(resplit, self.candidate.approximation, growth) >= TARGET_CHANCE

        figures: dict[str, Any] = {"tested": 1 - automatic, "now": 1 - share, **self.unit}
        figures["is_enough"] = is_enough(1)
        if not figures["is_enough"] and (growth := least_enough(is_enough, 2, 5000)):
            figures["needed"] = rounded(growth * self.n_rows)
        return [finding("automatic_split", **figures)]


def too_many_groups(claim: Claim, counted: SufficientStatistics) -> list[Finding]:
    """Where covering only the large groups would leave most people out, that is no remedy."""
    groups = list(dict.fromkeys(each.group for each in claim.estimands))
    is_large = [
        counted.strata.members(each) for each in groups if counted.rows_of(each) >= _LARGE * counted.n_rows
    ]
    covered = counted.sizes[np.any(is_large, axis=0)].sum() / counted.n_rows if is_large else 0.0
    if len(groups) > 1 / _LARGE / 2 and covered < 0.5 and not counted.strata.controls:
        return [finding("merge_groups", count=len(groups), share=1 - covered)]
    return []


def scarcest_group(claim: Claim, counted: SufficientStatistics) -> list[Finding]:
    """A remark on a small group among several, which sets the rows needed and blurs any estimate of them."""
    if coarser := too_many_groups(claim, counted):
        return coarser
    rows = {each.group: counted.rows_of(each.group) for each in claim.estimands}
    group = min(rows, key=rows.__getitem__, default=())
    if len(rows) <= 2 or rows[group] >= _SMALL_SHARE * counted.n_rows:
        return []
    return [finding("scarcest_group", group=group_name(group), share=rows[group] / counted.n_rows)]


def too_wide_a_range(claim: Claim, counted: SufficientStatistics) -> list[Finding]:
    """A remark on values that fill little of the declared range, which then sets the rows needed."""
    spreads = [
        float(counted.variance(each.mean)[0]) ** (0.5 / each.measure.power)
        for each in claim.estimands
        if isinstance(each.measure, PredictionMeasure) and each.measure.power
    ]
    if not 0 < max(spreads, default=0) < _LITTLE_OF_A_RANGE:
        return []
    return [finding("wide_range", times=rounded(1 / max(spreads)))]


def _loosened(claim: Claim, slack: float, counted: SufficientStatistics) -> Finding:
    forms = [each for each in map(common_form, claim.comparisons) if each and each.form is RATIO]
    if len(forms) == len(claim.comparisons) and len({each.limit for each in forms}) == 1:
        # A ratio that is multiplied out has its slack in the units of the higher rate.
        highest = max(float(counted.measured(each)[0]) for each in claim.estimands)
        is_divided = any(form and form.divisor for form in map(linear_form, claim.hypotheses))
        lowered = forms[0].limit - (slack if is_divided else slack / max(highest, slack))
        return finding("lower_ratio", ratio=forms[0].limit, lowered=max(math.floor(100 * lowered) / 100, 0))
    limit, *others = set(map(_limit, claim.comparisons))
    if limit is None or others:
        return finding("looser_constraint", slack=slack)
    return finding("looser_tolerance", tolerance=limit, loosened=limit + slack)


def _limit(comparison: Expression) -> float | None:
    match comparison:
        case Operation("-", (_, Constant(limit))):
            return limit
    return None
