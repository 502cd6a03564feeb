"""Pools as JSON. With them, each list of counts in the evidence is by pool, and otherwise by stratum."""

from typing import Any

import numpy as np

from ..guarantee.pools import FEWEST_PEOPLE, Pools


def write_pools(pools: Pools) -> dict[str, Any]:
    return {
        "sizes": pools.sizes.tolist(),
        "withheld": pools.withheld.tolist(),
        "pools": [np.flatnonzero(each).tolist() for each in pools.members],
    }


def read_pools(evidence: dict[str, Any]) -> Pools:
    sizes, withheld = np.array(evidence["sizes"]), np.array(evidence["withheld"])
    if not all(
        each.dtype.kind == "i" and each.shape == (len(evidence["strata"]),) for each in (sizes, withheld)
    ):
        raise ValueError("the sizes are not whole numbers of rows, by stratum")
    if not ((withheld >= 0) & (withheld <= sizes) & (withheld < 2 * FEWEST_PEOPLE)).all():
        raise ValueError("more rows are withheld than any stratum calls for")
    members = np.zeros((len(evidence["pools"]), len(sizes)), dtype=bool)
    for own, strata in zip(members, evidence["pools"], strict=True):
        own[strata] = True
    if len(np.unique(members, axis=0)) < len(members) or members[:, sizes == withheld].any():
        raise ValueError("the pools are not distinct sets of the strata that are counted")
    return Pools(sizes, withheld, members)


def check_pooled(pools: Pools, by_pool: np.ndarray) -> None:
    """Pools that make up another must add up to it. The first axis is theirs."""
    if by_pool.size:
        members, counts = pools.members.astype(float), by_pool.reshape(len(by_pool), -1)
        if np.abs(members @ np.linalg.lstsq(members, counts, rcond=None)[0] - counts).max() > 1e-4:
            raise ValueError("the pools' counts do not add up")


def about_the_pools(pools: Pools | None) -> list[str]:
    if pools is None or not pools.withheld.any():
        return []
    return [
        f"The outcomes of {pools.withheld.sum():,} tested row(s) are in none of the counts here, which would otherwise "
        f"show those of fewer than {FEWEST_PEOPLE} people. They still count towards the verdict."
    ]
