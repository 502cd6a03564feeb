"""A regressor's tally as JSON: the strata's sizes, and sums over the claim's groups alone.

A stratum may be one person. So may a group, and then its sums are left out.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from ..guarantee.expression import measures_in
from ..guarantee.means import STATISTICS
from ..guarantee.pools import FEWEST_PEOPLE
from ..guarantee.rows import Strata
from ..guarantee.safety import Claim
from ..guarantee.tally import Tally

_NUMBERS = ("", *STATISTICS)


def _pairs(claim: Claim) -> dict[str, tuple[int, int]]:
    """The statistics that the claim reads and their products, by name."""
    used = [at for at, name in enumerate(_NUMBERS) if not name or name in claim.statistics]
    return {f"{_NUMBERS[a]} {_NUMBERS[b]}".strip(): (a, b) for b in used[1:] for a in used if a <= b}


def write_sums(tally: Tally, claim: Claim) -> dict[str, Any]:
    sums = []
    for group in dict.fromkeys(measure.group for measure in measures_in(claim.expression)):
        if tally.rows_of(group) >= FEWEST_PEOPLE:
            products = tally.cells(group).reshape(-1, len(_NUMBERS), len(_NUMBERS))
            sums.append(
                {
                    "group": dict(group),
                    **{name: products[:, a, b].tolist() for name, (a, b) in _pairs(claim).items()},
                }
            )
    return {
        "sizes": tally.sizes.astype(int).tolist(),
        "models": len(tally.counts),
        "rounded": tally.is_coarse,
        "sums": sums,
    }


def read_sums(evidence: dict[str, Any], strata: Strata, claim: Claim) -> Tally:
    sizes, n_models = np.array(evidence["sizes"]), evidence["models"]
    if sizes.dtype.kind != "i" or sizes.shape != (len(strata.values),) or (sizes < 0).any():
        raise ValueError("the sizes are not whole numbers of rows, by stratum")
    if n_models != len(evidence.get("path", {}).get("multipliers", [0])):
        raise ValueError("the number of models is not that of the path")
    counts = np.zeros((n_models, len(sizes), len(_NUMBERS) ** 2))
    counts[..., 0] = sizes
    tally = Tally(strata, counts, fewest_rows=FEWEST_PEOPLE)
    stated = {tuple(sorted(each["group"].items())): each for each in evidence["sums"]}
    for measure in measures_in(claim.expression):
        if (n := tally.rows_of(measure.group)) < FEWEST_PEOPLE:
            continue
        products = tally.cells(measure.group).reshape(n_models, len(_NUMBERS), len(_NUMBERS))
        for name, (a, b) in _pairs(claim).items():
            products[:, a, b] = products[:, b, a] = np.reshape(stated[measure.group][name], n_models)
        means = products[:, 0] / n
        variances = products.diagonal(axis1=1, axis2=2) / n - means**2
        if not ((np.abs(means - 0.5) <= 0.5 + 1e-9) & (variances >= -1e-9) & (variances <= 0.5)).all():
            raise ValueError("no rows inside the declared range have these sums")
    return replace(tally, is_coarse=evidence["rounded"])
