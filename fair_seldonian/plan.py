"""How many rows a constraint needs, worked out before any safety data is spent."""

import math
import textwrap
import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import accumulate
from numbers import Real
from typing import Any

import numpy as np
from scipy import optimize
from scipy.special import ndtr, ndtri

from .certificate.advice import scarcest_group, too_wide_a_range
from .constraints.formulas import constraint_text
from .constraints.resolution import tables_wanted
from .data.labels import checked_range
from .data.sample import Sample
from .declarations import OPTIONS, PLAN, REGRESSION, takes_options
from .errors import InputError
from .findings import sentences
from .guarantee.disclosure import FEWEST_PEOPLE
from .guarantee.groups import LABELLED, UNLABELLED
from .guarantee.reweighting import Weights
from .guarantee.split import SamplingFrame, Split
from .options import Options, candidate_share
from .selection.forecast import Sizes
from .selection.search import MOST_ROWS, TARGET_CHANCE, larger_shift, least_enough, propose, rounded
from .selection.variant import Prospect
from .spelling import value_text
from .stages import check_cap, check_problem, judge, make_claim, select_candidate, split_data

_SMALLEST_SHARE = 0.001
_MANY_ROWS = 100_000
_MANY_MORE = 1.25
_MADE_UP_ROWS = 40_000
_MOST_TRIED = 10_000  # candidate rows, from which a fit finds about the pilot's own model
_TRIALS = 24  # of which a chance of 80% fails about five
_FAILURES_OF_FORECAST, _FAILURES_OF_RAISED = 7, 4  # the most that each figure may have


@dataclass(frozen=True)
class RowPlan:
    """How many rows a constraint needs. `plan` returns it.

    Parameters
    ----------
    rows : int or None
        That give an 80% chance of a certificate, rounded up. None if no number is expected to do.
    constraints : tuple of str
        The constraints as they were read, one comparison each.
    basis : str
        What the figure rests on, and any advice.
    unit : str, default="rows"
        What `rows` counts, such as "people" or "unlabelled rows".

    Examples
    --------
    >>> needed = fs.plan(fs.demographic_parity(0.1), shares={"Female": 0.5, "Male": 0.5})
    >>> needed.constraints
    ('abs(PR(group=Female) - PR(group=Male)) <= 0.1',)
    >>> needed.unit
    'rows'
    """

    rows: int | None
    constraints: tuple[str, ...]
    basis: str
    unit: str = "rows"

    def explain(self) -> str:
        """Say how many rows are needed, for what, and on what assumptions.

        Returns
        -------
        str
            Text for a terminal.

        Examples
        --------
        >>> needed = fs.plan(fs.demographic_parity(0.1), shares={"Female": 0.5, "Male": 0.5})
        >>> print(needed.explain())  # doctest: +ELLIPSIS
        About ... rows give an 80% chance of certifying:
          abs(PR(group=Female) - PR(group=Male)) <= 0.1
        From the shares alone, with a base rate of 0.5 in every group, an accuracy of 0.75
        ...
        """
        if self.rows is None:
            answer = "No number of rows is expected to do: no model that was found meets"
        else:
            answer = f"About {self.rows:,} {self.unit} give an {TARGET_CHANCE:.0%} chance of certifying"
        return "\n".join([f"{answer}:", *(f"  {text}" for text in self.constraints), self.basis])


@takes_options(PLAN)
def plan(
    constraints: Any,
    *,
    shares: Mapping[Any, float] | None = None,
    base_rate: float | Mapping[Any, float] = 0.5,
    accuracy: float | None = None,
    rmse: float | None = None,
    pilot: tuple[Any, Any, Any] | None = None,
    unlabeled: Any = None,
    cluster: Any = None,
    count: Any = None,
    control_features: Any = None,
    sample_weight: Any = None,
    **options: Any,
) -> RowPlan:
    """Work out the rows that give an 80% chance of a certificate, from the groups' shares or from a pilot.

    Parameters
    ----------
    constraints : object
        A builder's result such as demographic_parity(0.1), a formula, or a list of those under one delta.
    shares : dict, optional
        Each group's share of the rows. Give this or `pilot`.
    base_rate : float or dict, default=0.5
        With `shares`: the share of positive labels, or one for each group.
    accuracy : float, optional
        With `shares`: the accuracy expected of a classifier. By default halfway from the majority class to 1.
    rmse : float, optional
        With `shares`: the error expected of a regressor. By default a sixth of the range.
    pilot : tuple, optional
        (X, y, sensitive_features), of rows that will not be certified on.
    unlabeled : tuple, optional
        The pilot's rows with no labels, as `fit` takes them.
    cluster : column or False, optional
        Whose each of the pilot's rows is.
    count : column or False, optional
        How many people each of the pilot's rows stands for.
    control_features : column or columns, optional
        Within whose combinations the pilot's groups are compared.
    sample_weight : column, optional
        The pilot's survey weights.
    {options}

    Returns
    -------
    RowPlan
        With `rows`, which is None if no number will do, and `explain()`.

    Examples
    --------
    >>> needed = fs.plan(fs.demographic_parity(0.05), shares={"Female": 0.33, "Male": 0.67})
    >>> 3000 < needed.rows < 12_000
    True

    A pilot gives a closer figure. Keep its rows out of those that are certified on.

    >>> fs.plan(fs.demographic_parity(0.1), pilot=(X, y, group)).rows < needed.rows
    True
    """
    if (shares is None) == (pilot is None):
        raise InputError(
            "Give either shares, such as {'Female': 0.33, 'Male': 0.67}, or a pilot, but not both."
        )
    checked = Options(constraints, **options)
    roles = {"count": count, "unlabeled": unlabeled, "cluster": cluster}
    roles |= {"control_features": control_features, "sample_weight": sample_weight}
    if shares is not None:
        if any(each is not None for each in roles.values()):
            raise InputError(
                f"{', '.join(roles)} belong to a pilot. From shares, the answer counts each person once."
            )
        return plan_from_shares(shares, checked, base_rate=base_rate, accuracy=accuracy, rmse=rmse)
    if not isinstance(pilot, tuple | list) or len(pilot) != 3:
        raise InputError("pilot must be (X, y, sensitive_features).")
    if rmse is not None or accuracy is not None or base_rate != 0.5:
        raise InputError("Each of base_rate, accuracy and rmse goes with shares; a pilot has its own.")
    return plan_from_pilot(checked.read(*pilot, **roles), checked)


def plan_from_pilot(sample: Sample, options: Options) -> RowPlan:
    basis = f"From a pilot of {len(sample):,} rows. Keep them out of the data to be certified: they shaped this plan."
    return _rows_needed(sample, options, basis)


def plan_from_shares(
    shares: Mapping[Any, float],
    options: Options,
    *,
    base_rate: float | Mapping[Any, float] = 0.5,
    accuracy: float | None = None,
    rmse: float | None = None,
) -> RowPlan:
    """Plans on a made-up pilot, in which one score predicts the labels equally well in every group."""
    if options.specification.is_given:
        raise InputError(
            "To plan for a trained model or a column of scores, give a pilot in place of the shares."
        )
    if (
        not isinstance(shares, Mapping)
        or not shares
        or not all(isinstance(share, Real) and 0 < float(share) < math.inf for share in shares.values())
    ):
        raise InputError(f"The shares must map each group to a positive number, not {shares!r}.")
    total = sum(shares.values())
    if min(shares.values()) < _SMALLEST_SHARE * total:
        raise InputError(f"A share below {_SMALLEST_SHARE:.1%} is too small to plan for.")
    if options.task == REGRESSION:
        if accuracy is not None or base_rate != 0.5:
            raise InputError("base_rate and accuracy describe a classifier. For a regressor, give rmse.")
        pilot, basis = _regression_pilot(shares, checked_range(options.y_range), rmse)
    elif rmse is not None:
        raise InputError("rmse describes a regressor. For a classifier, give accuracy.")
    else:
        pilot, basis = _classification_pilot(shares, base_rate, accuracy)
    basis = (
        f"From the shares alone, with {basis}\n"
        "and a model that can be tuned to parity. A pilot file gives a closer figure."
    )
    for name in ("adjust_on", "bands", "max_shift", "max_weight", "target_shares"):
        if getattr(options, name) != OPTIONS[name].default:
            raise InputError(f"To plan under {name}, give a pilot in place of the shares.")
    return _rows_needed(pilot, options, basis, is_made_up=True)


def _rows_needed(pilot: Sample, options: Options, basis: str, *, is_made_up: bool = False) -> RowPlan:
    # Made-up groups stand in for their proxies, and are cut at only if the real model may read them.
    may_cut_by_group = bool(options.use_sensitive)
    if is_made_up:
        options = replace(options, estimator=None, use_sensitive=True)
    check_problem(pilot, options)
    sampling_frame, tested = pilot.sampling_frame, options.tested_tables(pilot.sampling_frame)
    labelled, unlabelled = sampling_frame.independent_rows(options.seed)
    size = len(labelled if tested[0] == LABELLED else unlabelled)
    unit = "rows" if sampling_frame.person is None else "people"
    remarks = [basis]
    if sampling_frame.labelled and sampling_frame.unlabelled:
        unit = f"{tested[0]} {unit}"
        if len(tested) > 1:
            remarks.append(
                f"It takes {len(unlabelled) / len(labelled):.3g} unlabelled ones for each, as in the pilot."
            )
    elif sampling_frame.labelled and set(tables_wanted(options.constraints)) == {UNLABELLED}:
        remarks.append("The constraints need no labels, so these can be unlabelled rows.")
    pilot = pilot.take(np.r_[labelled, unlabelled] if UNLABELLED in tested else labelled)
    claim = make_claim(pilot, options)
    problem = options.specification.problem(pilot, claim)
    if is_made_up and not may_cut_by_group:
        problem = replace(problem, group_plan=None)

    # Weighted candidates count for fewer, and only some of the safety rows are kept.
    kept = 1.0 if pilot.weights is None else pilot.weights.mean() / pilot.weights.max()
    if isinstance(weights := pilot.reweighting, Weights) and weights.max_weight:
        everyone, base = np.arange(len(pilot)), problem.family.base
        check_cap(pilot, Split(everyone[:0], everyone), claim, lambda _: pilot.target.outputs(base))
        kept = weights.capped(everyone).values.mean() / weights.max_weight
    tested_share = kept * len(pilot) / pilot.effective_size

    @cache
    def prospect(rows: float) -> Prospect:
        share, growth = candidate_share(options.candidate_ratio, round(rows)), rows / size
        return propose(problem, Sizes(share * growth, (1 - share) * growth * tested_share))[1]

    rows = least_enough(lambda each: prospect(each).chance >= TARGET_CHANCE, 100, MOST_ROWS)
    if rows is not None:
        if not is_made_up:
            rows = _confirmed(pilot, options, rows, size)
        useful = least_enough(lambda each: prospect(each).useful_chance >= TARGET_CHANCE, 100, MOST_ROWS)
        loss = f"Such a model may lose over half of the unconstrained model's lead on {problem.family.loss.blind_rule}."
        if useful is None:
            remarks += [loss, "More rows may not help."]
        elif useful > _MANY_MORE * rows:
            remarks += [loss, f"Keeping half takes roughly {rounded(useful):,} {unit}."]
    else:
        share, growth = candidate_share(options.candidate_ratio, MOST_ROWS), _MANY_ROWS / size
        remarks += sentences(larger_shift(problem, Sizes(share * growth, (1 - share) * growth), 0))
    counted = pilot.row_counts(claim)
    wide = too_wide_a_range(claim, counted.with_counts(problem.counts(problem.family.base)))
    remarks += [textwrap.fill(str(each), 100) for each in (*scarcest_group(claim, counted), *wide)]
    texts = tuple(map(constraint_text, claim.comparisons))
    return RowPlan(None if rows is None else rounded(rows), texts, "\n".join(remarks), unit)


def _confirmed(pilot: Sample, options: Options, rows: float, size: int) -> float:
    """Raises the forecast until real fits on resamples of the pilot bear it out. `size` is the pilot's, in its unit.

    The forecast takes the model that the whole pilot gives, and fewer candidate rows than that may not find it.
    """
    allowed = _FAILURES_OF_FORECAST
    while candidate_share(options.candidate_ratio, n := round(rows)) * n < min(size, _MOST_TRIED):
        failures = accumulate(not _passes(pilot, options, n, size, trial) for trial in range(_TRIALS))
        if all(each <= allowed for each in failures):
            break
        rows, allowed = rows * _MANY_MORE, _FAILURES_OF_RAISED
    return rows


def _passes(pilot: Sample, options: Options, n: int, size: int, trial: int) -> bool:
    """One fit. So few rows can also be refused, as for a class that is hardly seen."""
    frame, random = pilot.sampling_frame, np.random.default_rng([n, trial])
    n_labelled, n_unlabelled = (math.ceil(each * n / size) for each in (frame.labelled, frame.unlabelled))
    if LABELLED not in options.tested_tables(frame):  # the plan is then of the unlabelled rows alone
        n_labelled = min(frame.labelled, _MOST_TRIED)
    labelled = random.choice(frame.labelled, n_labelled)
    if pilot.classes and n_labelled:
        by_class = np.bincount(pilot.labels[labelled], minlength=len(pilot.classes))
        if by_class.min() < FEWEST_PEOPLE:
            return False
    rows = np.r_[labelled, frame.labelled + random.choice(frame.unlabelled, n_unlabelled)]
    drawn = SamplingFrame(n_labelled, n_unlabelled, reweighting=pilot.reweighting and pilot.reweighting[rows])
    split = split_data(drawn, options).among(rows)
    with suppress(InputError), warnings.catch_warnings(action="ignore"):
        return judge(pilot, split, select_candidate(pilot, split, options, is_trial=True)).verdict.passed
    return False


def _classification_pilot(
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
    pilot = Options(unknown_groups=()).read(
        np.concatenate(scores)[order, None],
        np.array(labels)[order],
        np.array(groups)[order],
        cluster=False,
        count=False,
    )
    which = "overall" if isinstance(base_rate, Mapping) else "in every group"
    return pilot, f"a base rate of {overall:.3g} {which}, an accuracy of {accuracy:.3g}"


def _separation(base_rate: float, accuracy: float) -> float:
    """The distance between two unit normals at which the best rule is this accurate."""

    def excess(distance: float) -> float:
        threshold = distance / 2 + math.log((1 - base_rate) / base_rate) / distance
        return base_rate * ndtr(distance - threshold) + (1 - base_rate) * ndtr(threshold) - accuracy

    return float(optimize.brentq(excess, 1e-9, 40))


def _regression_pilot(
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
    pilot = Options(y_range=y_range, unknown_groups=()).read(
        score[:, None], labels, np.array(groups), cluster=False, count=False
    )
    return pilot, f"errors of {rmse:.3g} in root mean square (rmse) in every group"
