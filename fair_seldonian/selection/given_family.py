"""The family around a user's rule: base = its calibrated score - the cut-off's, and only the tilt is learned.

The tilt is E[cost | x], as for any estimator. Its models of the groups are logistic, so they are quick to fit,
barely overfit, and are stored as numbers that need no library.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from ..data.encoder import Encoder
from ..data.features import Features
from ..data.sample import Sample
from ..guarantee.cells import by_decision
from ..guarantee.means import Group, Mean
from ..guarantee.sources import SOURCE
from ..models.adjustment import Adjustment
from ..spelling import listing
from .family import Family
from .given_rule import GivenRule
from .logistic import fit_logistic

_Steered = tuple[Group, float, float]  # a group, and what deciding 1 adds for its rows with each label


def given_family(rule: GivenRule, rows: Sample, features: Features, rates: list[Mean]) -> Family:
    score = rule.scored.rising(rule.scored.values)
    others = tuple(
        each for each in features.columns if each.name not in {rule.scored.column, *rule.scored.unread}
    )
    encoder = Encoder.fit(replace(features, columns=others))
    adjustment = Adjustment(encoder, rule.calibration.knots, rule.centre, np.zeros(0), np.zeros(0))
    with_score, inputs = adjustment.with_score(features, adjustment.chance(score))
    matrix, steered = with_score.matrix(inputs, may_be_sparse=True), _steered(rates)
    weights, by_label = [], []
    for group, reads_label in dict.fromkeys((group, first != second) for group, first, second in steered):
        costs = np.array([np.multiply(both, each == group) for each, *both in steered]).T
        costs = costs * ((costs[0] != costs[1]) == reads_label)
        fitted = _membership(matrix, rows, group, reads_label)
        if reads_label:
            for label in (0, 1):
                weights.append(np.r_[fitted[0] + label * fitted[-1], fitted[1:-1]])
                by_label.append(costs * (np.arange(2) == label)[:, None])
        else:
            weights.append(fitted)
            by_label.append(costs)
    adjustment = replace(adjustment, weights=np.array(weights), by_label=np.array(by_label))
    base, tilts = adjustment.scores(features, score, rule.accepted)
    return Family(
        base,
        tilts,
        np.abs(2 * base),
        abs(2 * float(base.mean())),
        lambda mix: rule.scored.scorer(rule.cut_off, replace(adjustment, by_label=adjustment.by_label @ mix)),
        (*rule.scored.notes, *_about_the_columns(rule, encoder), *encoder.notes),
        rule.objective,
    )


def _about_the_columns(rule: GivenRule, encoder: Encoder) -> list[str]:
    """Beside a score, a column such as age would otherwise have a say without anyone noticing."""
    if rule.scored.column is None:
        return []
    names = [part.name for part in encoder.parts]
    return [f"The adjustment reads the score {f'and {listing(names, len(names))}' if names else 'alone'}."]


def _steered(rates: list[Mean]) -> list[_Steered]:
    """Each count that a decision can change, once, whatever its sign."""
    found: list[_Steered] = []
    for rate in (each for each in rates if each.without is None):  # the rest is the whole less the group
        for by_cell in rate.readings[1::-1]:
            costs = np.diff(by_decision(by_cell[None].astype(float))).ravel()
            if costs.any():
                negative, positive = costs * costs[costs != 0][0]
                found.append((rate.group, negative, positive))
    return list(dict.fromkeys(found)) or [((), 1.0, 1.0)]


def _membership(matrix: np.ndarray, rows: Sample, group: Group, reads_label: bool) -> np.ndarray:
    """The weights of P(in the group | x), on the rows of the group's own table. The label's comes last."""
    stratum, strata = rows.counted
    own = np.flatnonzero(strata.members(tuple(each for each in group if each[0] == SOURCE))[stratum])
    matrix = matrix if len(own) == len(rows) else matrix[own]
    if reads_label:
        label = rows.labels[own, None].astype(float)
        matrix = (
            sparse.hstack([matrix, label], "csr") if sparse.issparse(matrix) else np.hstack([matrix, label])
        )
    return fit_logistic(matrix, strata.members(group)[stratum[own]].astype(np.int8))[0]
