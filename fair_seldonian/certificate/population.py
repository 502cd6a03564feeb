"""What a certificate says of the population that weights or target shares describe. It decides nothing."""

from dataclasses import replace

import numpy as np
from scipy.special import bdtr, bdtrc

from ..constraints.formulas import group_name
from ..data.sample import Sample
from ..guarantee.disclosure import FEWEST_PEOPLE
from ..guarantee.groups import Strata
from ..guarantee.means import Group
from ..guarantee.reweighting import Shift, Weights
from ..guarantee.safety import Claim, pools_for
from ..guarantee.split import Split
from .evidence import Evidence
from .record import PopulationRecord

# A group's weight, over its heaviest row's. With less, whoever knew the weights could read decisions from its rate.
_FEWEST_TO_WEIGH = 20
_NEVER = 1e-12  # a chance
_FARTHEST = 3.8  # over the root of n. By Hoeffding, a share of n draws strays further with less than that.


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
    )


def audited_population(sample: Sample, split: Split, claim: Claim) -> PopulationRecord | None:
    """With each group's rates over all the rows, less any that a difference of groups would give away."""
    if (population := population_of(sample, split)) is None:
        return None
    if isinstance(sample.reweighting, Weights):
        sample = replace(sample, reweighting=sample.reweighting.capped(split.candidate))
    rows = sample.take(np.r_[split.candidate, split.safety, split.dropped])
    (stratum, strata), stats, rates = rows.counted, rows.row_counts(claim), {}
    if rows.classes and rows.weights is not None:
        kept = np.ones(len(rows), dtype=bool)
        if stats.sizes.min() < FEWEST_PEOPLE:
            kept = pools_for(claim, stats).keeps(stratum)
        weights, totals = rows.weights * kept, np.zeros((len(strata.values), len(rows.classes)))
        np.add.at(totals, (stratum, rows.outputs.astype(int)), weights)
        np.maximum.at(heaviest := np.zeros(len(totals)), stratum, weights)
        for group in _shown_groups(claim, strata):
            own = totals[members := strata.members(group)].sum(axis=0)
            if (size := int(own.sum() / (heaviest[members].max() or 1))) >= _FEWEST_TO_WEIGH:
                rates[group_name(group)] = (own / own.sum()).round(len(str(size))).tolist()
    return population.model_copy(update={"rows": len(rows), "rates": rates})


def fits_the_counts(population: PopulationRecord, evidence: Evidence) -> bool:
    """Whether the tested rows could be a plain sample of it."""
    stats, tested = evidence.stats, int(evidence.stats.sizes.sum())
    if abs(sum((population.shares or {"": 1}).values()) - 1) > 1e-9:
        return False
    for value, share in (population.shares or {}).items():
        found = stats.rows_of(((population.column, value),))
        if min(bdtr(found, tested, share), bdtrc(found - 1, tested, share)) < _NEVER:
            return False
    for group in _shown_groups(evidence.claim, stats.strata):
        if rates := population.rates.get(group_name(group)):
            decided = stats.cells(group)[0].reshape(len(rates), len(rates)).sum(axis=0)
            n = decided.sum()
            # Rates are rounded, and are of other rows too, so they get more room.
            if not (np.abs(n * np.array(rates) - decided) <= _FARTHEST * n**0.5 + 0.005 * n).all():
                return False
    return True


def _shown_groups(claim: Claim, strata: Strata) -> list[Group]:
    return [group for grouping in claim.groupings(strata) for group in strata.groups(grouping)]
