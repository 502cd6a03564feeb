"""Which comparisons are broken, and since when. It only describes the alarm, which the evidence alone raises."""

from dataclasses import replace

import numpy as np

from ..guarantee.expression import Estimand, estimands_in
from ..guarantee.intervals import evaluate
from ..guarantee.sequential import advanced, is_alarming
from .state import Breach, State
from .terms import Scope

_LOG_ODDS = np.log(100)  # a start is ruled out if the likeliest is so many times as likely


def with_breaches(state: State, scope: Scope) -> State:
    """The comparison that gives the most evidence at the alarm, and then any that would have raised it alone.

    One that is named already is found again only by the batches since, so its CUSUM restarts each time.
    """
    alpha, number, watched = state.terms.alpha, len(state.batches), scope.watched
    if not is_alarming(state.batches[-1].log_evidence, alpha):
        return state
    breaches, runs = list(state.breaches), np.array(state.runs)
    latest = {each.comparison: at for at, each in enumerate(breaches)}
    is_named = np.isin(watched.owners, list(latest))[:, None]
    parts = watched.parts(np.where(is_named, advanced(None, runs, number), state.log_wealth))
    found: dict[int, int] = {}
    for hypothesis in np.argsort(-parts, kind="stable").tolist():
        if is_alarming(parts[hypothesis], alpha) or not (breaches or found):
            found.setdefault(int(watched.owners[hypothesis]), hypothesis)
    for comparison, hypothesis in found.items():
        at = latest.get(comparison)
        first = 1 if at is None else breaches[at].until + 1
        since = first + _earliest_start(state, scope, hypothesis, first)
        if at is not None and since == first:
            breaches[at] = replace(breaches[at], until=number)
        else:
            breaches.append(Breach(comparison, number, since, number))
        runs[watched.owners == comparison] = 0
    return replace(state, breaches=breaches, runs=runs.tolist())


def _earliest_start(state: State, scope: Scope, hypothesis: int, first: int) -> int:
    """How many batches, from number `first`, are ruled out as the start of a step or a ramp over the limit.

    It is the profile likelihood of a change point with normal errors. No variance is stored, so the CUSUM, which is
    the best log likelihood ratio against the limit, gives the scale. A small gap is often found in a run of bad luck,
    so earlier starts get more prior weight, as they do in the evidence.
    """
    batches, tree = state.batches[first - 1 :], scope.hypotheses[hypothesis]
    rows, means = np.array([each.rows for each in batches]), dict[Estimand, np.ndarray]()
    for measure in estimands_in(tree):
        at = scope.measures.index(measure)
        rates = np.array([each.rates[at] for each in batches], dtype=float)
        means[measure] = ((rates - float(measure.low)) / float(measure.high - measure.low)).clip(1e-9, 1)
        if measure.group in state.groups:
            rows = np.minimum(rows, state.group_rows[first - 1 :, state.groups.index(measure.group)])
        rows *= [at not in each.too_few for each in batches]
    excess = evaluate(tree, means.__getitem__)
    if divisor := scope.watched.blocks[hypothesis].form.divisor:
        excess = excess * evaluate(divisor, means.__getitem__)
    totals = np.where(rows > 0, excess, 0) * rows
    if not np.isfinite(totals).all():  # a rate that was withheld could be the start
        return 0
    step = _onwards(totals).clip(0) ** 2 / _onwards(rows).clip(1)
    ramp = _onwards(totals, 2).clip(0) ** 2 / (2 * _onwards(rows, 3) - _onwards(rows, 2)).clip(1)
    before = np.minimum(totals.cumsum() - totals, 0) ** 2 / (rows.cumsum() - rows).clip(1)
    scale = max(state.runs[hypothesis]) / (step.max() or np.inf)
    log_odds = scale * (before + np.maximum(step, ramp)) - 2 * np.log(np.arange(len(batches)) + 4)
    return int(np.argmax(log_odds >= log_odds.max() - _LOG_ODDS))


def _onwards(values: np.ndarray, times: int = 1) -> np.ndarray:
    """The sum from each place to the end. Taken twice, it weighs the values by 1, 2, 3 and so on."""
    for _ in range(times):
        values = values[::-1].cumsum(dtype=float)[::-1]
    return values
