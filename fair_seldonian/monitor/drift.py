"""How far a batch's features are from the first one's. It only describes, and never raises the alarm."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..data.features import Feature
from ..spelling import matching, spelling_key

MOST_FEATURES = 50
_FEWEST_ROWS, _FEWEST_OF_A_VALUE, _MOST_VALUES = 100, 10, 20  # so that no bin describes a person

Profile = dict[str, Any]  # `edges` or `values`, and the `shares` of their bins, the other values and the gaps


def distance(first: np.ndarray, second: np.ndarray) -> float:
    """Total variation: the share of the rows that would have to change bins for the two to agree."""
    return round(float(np.abs(first / first.sum() - second / second.sum()).sum()) / 2, 3)


def profiles(features: Iterable[Feature]) -> dict[str, Profile]:
    found = {}
    for feature in features:
        if (
            len(feature.values) >= _FEWEST_ROWS
            and not (feature.is_id or feature.is_date)
            and (bins := _bins(feature))
        ):
            counts = _counts(feature, bins)
            found[feature.name] = bins | {"shares": np.round(counts / counts.sum(), 4).tolist()}
    return dict(list(found.items())[:MOST_FEATURES])


def drifts(features: Iterable[Feature], reference: dict[str, Profile]) -> dict[str, float]:
    """A column that has changed from numbers to text, or back, is as far as can be."""
    found = {}
    for feature in features:
        for name in matching(feature.name, reference)[:1]:
            found[name] = distance(_counts(feature, reference[name]), np.array(reference[name]["shares"]))
    return found


def _bins(feature: Feature) -> Profile | None:
    if feature.levels is not None:
        keys, counts = np.unique(_keys(feature)[feature.values[feature.values >= 0]], return_counts=True)
        common = [
            at for at in np.argsort(-counts, kind="stable")[:_MOST_VALUES] if counts[at] >= _FEWEST_OF_A_VALUE
        ]
        return {"values": sorted(keys[common].tolist())} if common else None
    known = feature.values[~np.isnan(feature.values)]
    if len(known) < _FEWEST_ROWS or np.abs(known).max() > 1e100:
        return None
    deciles = np.quantile(known, np.arange(1, 10) / 10)
    step = 10.0 ** math.floor(
        math.log10(max(float(np.ptp(deciles)) / 3, abs(float(deciles[0])) * 1e-9, 1e-9))
    )
    # Between round numbers, so that an edge is nobody's value.
    edges = np.r_[np.floor(deciles[0] / step) - 0.5, np.floor(deciles / step) + 0.5] * step
    return {"edges": sorted({float(f"{each:.12g}") for each in edges})}


def _keys(feature: Feature) -> np.ndarray:
    return np.array(
        [spelling_key(level) for level in (() if feature.levels is None else feature.levels)], dtype=object
    )


def _counts(feature: Feature, bins: Profile) -> np.ndarray:
    """The last two are of other values and of gaps."""
    other = len(bins["edges"]) + 1 if "edges" in bins else len(bins["values"])
    if feature.levels is None:
        own = np.searchsorted(bins["edges"], feature.values) if "edges" in bins else other
        places = np.where(np.isnan(feature.values), other + 1, own)
    else:
        known = {value: at for at, value in enumerate(bins.get("values", ()))}
        places = np.array([*(known.get(key, other) for key in _keys(feature)), other + 1])[feature.values]
    return np.bincount(places, minlength=other + 2)
