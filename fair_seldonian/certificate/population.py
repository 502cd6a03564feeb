"""What a certificate says of the population that weights or target shares describe. It decides nothing."""

import numpy as np

from ..constraints.formulas import group_name
from ..data.sample import Sample
from ..guarantee.disclosure import FEWEST_PEOPLE
from ..guarantee.reweighting import Shift, Weights
from ..guarantee.safety import Claim, pools_for
from ..guarantee.split import Split
from .record import PopulationRecord

_FEWEST_TO_WEIGH = (
    20  # rows. With fewer, whoever knew their weights could work their decisions out of the rate.
)


def population_of(sample: Sample, split: Split) -> PopulationRecord | None:
    reweighting, offered = sample.reweighting, np.r_[split.safety, split.dropped]
    if isinstance(reweighting, Shift):
        shares = dict(zip(reweighting.groups, reweighting.shares, strict=True))
        return PopulationRecord(column=reweighting.column, rows=len(offered), shares=shares)
    if not isinstance(reweighting, Weights):
        return None
    return PopulationRecord(
        column=reweighting.column,
        rows=len(offered),
        max_weight=reweighting.max_weight,
        cap=float(f"{reweighting.cap(split.candidate) / reweighting.values.mean():.2g}"),
        capped=float(f"{reweighting.capped_share(split.candidate, offered):.1g}"),
    )


def audited_population(sample: Sample, split: Split, claim: Claim) -> PopulationRecord | None:
    """With each group's rates over all the rows, less any that a difference of groups would give away."""
    if (population := population_of(sample, split)) is None:
        return None
    rows = sample.take(np.r_[split.candidate, split.safety, split.dropped])
    (stratum, strata), stats, rates = rows.counted, rows.row_counts(claim), {}
    if rows.classes and rows.weights is not None:
        kept = np.ones(len(rows), dtype=bool)
        if stats.sizes.min() < FEWEST_PEOPLE:
            kept = pools_for(claim, stats).keeps(stratum)
        sizes, totals = np.bincount(stratum, kept), np.zeros((len(strata.values), len(rows.classes)))
        np.add.at(totals, (stratum, rows.outputs.astype(int)), rows.weights * kept)
        for group in (group for grouping in claim.groupings(strata) for group in strata.groups(grouping)):
            size, own = int(sizes[members := strata.members(group)].sum()), totals[members].sum(axis=0)
            if size >= _FEWEST_TO_WEIGH and own.any():
                rates[group_name(group)] = (own / own.sum()).round(len(str(size))).tolist()
    return population.model_copy(update={"rows": len(rows), "rates": rates})
