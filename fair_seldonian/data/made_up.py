"""Pilots for `plan` when only the groups' shares are known. Each comes with a few words on what it assumes."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
from scipy import optimize
from scipy.special import ndtr, ndtri

from ..errors import InputError
from ..spelling import value_text
from .sample import Sample, read_sample

_MADE_UP_ROWS = 40_000
_AS_MADE: dict[str, Any] = {"cluster": False, "count": False, "unknown_groups": ()}


def classification_pilot(
    shares: Mapping[Any, float], base_rate: float | Mapping[Any, float], accuracy: float | None
) -> tuple[Sample, str]:
    total = sum(shares.values())
    rates = base_rate if isinstance(base_rate, Mapping) else dict.fromkeys(shares, base_rate)
    if set(rates) != set(shares) or not all(
        isinstance(r, Real) and 0.001 <= float(r) <= 0.999 for r in rates.values()
    ):
        raise InputError(
            "base_rate must be a number from 0.001 to 0.999, or one for each group in the shares."
        )
    overall = sum(rates[group] * share for group, share in shares.items()) / total
    majority = max(overall, 1 - overall)
    if accuracy is None:
        accuracy = (1 + majority) / 2
    if not (isinstance(accuracy, Real) and majority + 1e-6 < accuracy < 1):
        raise InputError(
            f"With a base rate of {overall:.3g}, the expected accuracy must be above {majority:.3g} and below 1."
        )
    separation = _separation(overall, accuracy)
    scores, labels, groups = [], [], []
    for group, share in shares.items():
        for label, part in enumerate((1 - rates[group], rates[group])):
            count = max(20, round(_MADE_UP_ROWS * share / total * part))
            scores.append(ndtri((np.arange(count) + 0.5) / count) + label * separation)
            labels += [label] * count
            groups += [value_text(group)] * count
    order = np.random.default_rng(0).permutation(len(labels))
    pilot = read_sample(
        np.concatenate(scores)[order, None], np.array(labels)[order], np.array(groups)[order], **_AS_MADE
    )
    which = "overall" if isinstance(base_rate, Mapping) else "in every group"
    return pilot, f"a base rate of {overall:.3g} {which}, an accuracy of {accuracy:.3g}"


def _separation(base_rate: float, accuracy: float) -> float:
    """The distance between two unit normals at which the best rule is this accurate."""

    def excess(distance: float) -> float:
        threshold = distance / 2 + math.log((1 - base_rate) / base_rate) / distance
        return base_rate * ndtr(distance - threshold) + (1 - base_rate) * ndtr(threshold) - accuracy

    return float(optimize.brentq(excess, 1e-9, 40))


def regression_pilot(
    shares: Mapping[Any, float], y_range: tuple[float, float], rmse: float | None
) -> tuple[Sample, str]:
    """Every group has the same rows, as far as their numbers allow. Predictions vary half as much as errors do."""
    low, high = y_range
    rmse = (high - low) / 6 if rmse is None else rmse
    if not (isinstance(rmse, Real) and 0 < rmse <= (high - low) / 4):
        raise InputError(
            f"rmse must be positive and at most a quarter of the range, {(high - low) / 4:g}, not {rmse!r}. "
            "For larger errors, give a pilot."
        )
    scores, errors, groups = [], [], []
    for group, share in shares.items():
        side = max(6, round(math.sqrt(_MADE_UP_ROWS * share / sum(shares.values()))))
        normal = ndtri((np.arange(side) + 0.5) / side)
        scores.append(np.repeat(normal / normal.std() / 2, side))
        errors.append(np.tile(normal / normal.std(), side))
        groups += [value_text(group)] * side**2
    score = np.concatenate(scores)
    labels = np.clip((low + high) / 2 + rmse * (score + np.concatenate(errors)), low, high)
    pilot = read_sample(score[:, None], labels, np.array(groups), y_range=y_range, **_AS_MADE)
    return pilot, f"errors of {rmse:.3g} in root mean square (rmse) in every group"
