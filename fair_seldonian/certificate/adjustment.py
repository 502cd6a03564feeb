"""What a certified model's adjustment is, what drives it, and where in the score it changes decisions."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ..constraints.formulas import group_name
from ..data.features import Features, Substituted
from ..data.outputs import FEWEST_IN_A_BAND, bands_of, middle_ranks
from ..data.sample import Sample
from ..findings import Finding, finding
from ..guarantee.rows import totals_by
from ..models.model import Model
from ..models.scorers import AdjustedScorer, Scorer
from ..selection.loss import plain_number
from ..selection.restrictions import BANDS
from ..spelling import words_of

_NOT_SHOWN_BY_THE_MODEL = ("driven_by", "tells_group", "reads_protected")
_MOST_DRIVERS, _LEAST_SHARE = 5, 0.05
_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 1000, 50, 100_000_000  # on which the drivers are measured
_FEWEST_OF_A_GROUP = 30
_PROTECTED = re.compile(
    r"\b(sex|gender|race|ethnic\w*|age|birth|religio\w*|disab\w*|marital|married|pregnan\w*|nationality|native)\b"
)


def described(model: Model, rows: Sample, tilt: np.ndarray) -> list[Finding]:
    """From the safety rows and their tilts."""
    measured: list[Finding] = []
    if _form_of(model).code == "adjustment_reads" and np.ptp(tilt) > 0:
        measured += _drivers(model.scorer, rows.inputs(model.use_sensitive))
        widest = tilt if tilt.ndim == 1 else tilt[:, tilt.var(axis=0).argmax()]  # among several classes'
        measured += _groups_told_apart(rows, widest)
        others = [name for name in model.scorer.tilt_columns if name not in model.sensitive_names]
        if protected := [name for name in others if _PROTECTED.search(words_of(name))]:
            measured.append(finding("reads_protected", columns=protected))
    return restated(model, measured)


def restated(model: Model, stated: list[Finding]) -> list[Finding]:
    """With all that the model itself shows taken from it."""
    found = [_form_of(model), *(each for each in stated if each.code in _NOT_SHOWN_BY_THE_MODEL)]
    if model.limits is None:
        return found
    if not model.classes:
        return [*found, finding("shift_limited", by=model.limits.high)]
    ends: list[Any] = [None, None]
    if isinstance(model.scorer, AdjustedScorer):
        ends = sorted(model.scorer.own_at(np.array(model.limits)))
    return [*found, finding("odds_limited", factor=model.max_shift, low=ends[0], high=ends[1])]


def _form_of(model: Model) -> Finding:
    scorer = model.scorer
    is_on_own_scale = isinstance(scorer, AdjustedScorer)
    if model.group_cut_offs is not None:
        pairs = zip(model.group_cut_offs.groups, model.group_cut_offs.cut_offs, strict=True)
        own = [finding("cut_off_of", group=group_name(group), cut_off=cut_off) for group, cut_off in pairs]
        return finding("cut_offs_by_group", cut_offs=own if is_on_own_scale else None)
    if scorer.tilt_columns:
        return finding("adjustment_reads", columns=scorer.tilt_columns)
    return finding("same_for_all", cut_off=model.plain_cut_off() if is_on_own_scale else None)


def _drivers(scorer: Scorer, inputs: Features) -> Iterator[Finding]:
    """A column's share is the variance of what the tilt changes by, when each row takes that column from the next."""
    names = scorer.tilt_columns
    most = int(np.clip(_MOST_CELLS // (len(names) * scorer.encoder.width), _FEWEST_ROWS, _MOST_ROWS))
    rows, encoded = inputs.take(np.arange(min(inputs.n_rows, most))), dict[Any, np.ndarray]()
    own, following, moves = scorer.tilt(rows), np.roll(np.arange(rows.n_rows), 1), {}
    for at, column in enumerate(rows.columns):
        if column.name in names and len(names) > 1:
            columns = (*rows.columns[:at], column.take(following), *rows.columns[at + 1 :])
            changed = Substituted(
                **vars(replace(rows, columns=columns)), original=rows, changed=column.name, encoded=encoded
            )
            moves[column.name] = float(np.var(scorer.tilt(changed) - own, axis=0).sum())
    if total := sum(moves.values()):
        ranked = sorted(moves, key=lambda name: -moves[name])[:_MOST_DRIVERS]
        shares = [(name, round(moves[name] / total, 2)) for name in ranked]
        kept = [(name, share) for name, share in shares if share >= _LEAST_SHARE] or shares
        yield finding(
            "driven_by", columns=[finding("driver", column=name, share=share) for name, share in kept]
        )


def _groups_told_apart(rows: Sample, tilt: np.ndarray) -> Iterator[Finding]:
    """For each sensitive column, the group that the tilt tells best from the others."""
    ranks = np.bincount(rows.stratum, middle_ranks(tilt))
    sizes = np.bincount(rows.stratum)
    for column in rows.strata.sensitive:
        areas = {}
        for group in rows.strata.groups((column,)):
            members = rows.strata.members(group)
            inside = sizes[members].sum()
            if min(inside, len(rows) - inside) >= _FEWEST_OF_A_GROUP:
                # Mann and Whitney's statistic, from the group's mean rank.
                above = (ranks[members].sum() / inside - 0.5) / (1 - inside / len(rows))
                areas[group] = round(0.5 + abs(above), 2)
        if areas:
            best = max(areas, key=areas.__getitem__)
            yield finding("tells_group", group=group_name(best), auc=areas[best])


def changes_by_band(scores: np.ndarray, is_own: bool, decisions: np.ndarray, start: int) -> dict[str, Any]:
    """Fields of a path's record, from some rows' scores and `decisions[model, row]`. Edges are of the user's own."""
    if len(scores) < BANDS * FEWEST_IN_A_BAND:
        return {}
    band = bands_of(scores, BANDS)
    sizes = np.bincount(band)
    accepted = totals_by(2 * band + decisions[start], 2 * len(sizes), decisions)
    fields = {
        "band_rows": sizes.tolist(),
        "gained_by_band": accepted[:, ::2].tolist(),
        "lost_by_band": (accepted[start, 1::2] - accepted[:, 1::2]).tolist(),
    }
    if is_own:
        ordered = np.sort(scores)
        fields["band_edges"] = [plain_number(*ordered[at - 1 : at + 1]) for at in np.cumsum(sizes)[:-1]]
    return fields
