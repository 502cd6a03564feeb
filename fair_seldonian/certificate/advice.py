"""What might give a solution, judged from the candidate rows alone. Nothing here affects a verdict."""

import math
from dataclasses import replace

from ..constraints.binding import tables_wanted
from ..constraints.text import group_name, infix
from ..guarantee.expression import Constant, Expression, Operation, measures_in
from ..guarantee.safety import Claim
from ..guarantee.sources import LABELLED, UNLABELLED
from ..guarantee.split import Roster
from ..guarantee.tally import Tally
from ..selection.candidate import Candidate
from ..selection.needs import TARGET_CHANCE, chance_of_passing, least_enough, needs_of
from ..selection.predicted import Sizes
from ..settings import Settings

_MOST_LISTED = 6
_FEWEST_TO_JUDGE = 30
_SMALL_SHARE = 0.1
_LITTLE_OF_A_RANGE = 0.01
_FRESH_ROWS = "A new attempt that this result has shaped needs fresh rows, or it carries no guarantee."


def advice(candidate: Candidate, roster: Roster, settings: Settings) -> list[str]:
    counted = candidate.counted(candidate.path.unconstrained)
    sizes = {m: int(counted.count(m.mean)[1][0]) for m in measures_in(candidate.claim.expression)}
    scarce = [f"{infix(measure)} has {n}" for measure, n in sizes.items() if n < _FEWEST_TO_JUDGE]
    if scarce:
        return [
            f"Some measures have too few candidate rows to say what would do: {', '.join(scarce[:_MOST_LISTED])}. "
            "Collect more rows for those groups, merge them with others, or name only the groups to cover.",
            *_unlabelled_rows(roster, settings, None),
            _FRESH_ROWS,
        ]
    tested, (chance, growth, slack) = settings.tested_tables(roster), needs_of(candidate)
    n_rows = len(roster.independent_rows(0)[tested[0] == UNLABELLED])
    unit = "rows" if roster.person is None else "people"
    if roster.labelled and roster.unlabelled:
        unit = f"{tested[0]} {unit}"
    scarcest, wide = scarcest_group(candidate.claim, counted), too_wide_a_range(candidate.claim, counted)
    if chance >= TARGET_CHANCE and candidate.predicted_bound(candidate.procedure.fallback) == math.inf:
        return [
            "A divisor, or a power's base, is too near 0 for g to be bounded. Write the constraint as a difference.",
            _FRESH_ROWS,
        ]
    if chance >= TARGET_CHANCE:
        lines = ["By the candidate rows this test was likely to pass; somewhat more rows would give it room."]
    elif growth is not None:
        others = ", with the unlabelled ones in proportion" * (len(tested) > 1)
        lines = [
            f"By the candidate rows, roughly {rounded(growth * n_rows):,} {unit} would do (there are {n_rows:,}){others}."
        ]
    elif wide:
        return [wide, _FRESH_ROWS]
    elif scarcest:
        lines = ["The candidate rows are too few to say how many rows would do."]
    else:
        lines = [
            "By the candidate rows, more rows alone may not do: no model that was found looks fair on them."
        ]
    if slack is not None:
        lines.append(f"With as many rows as now, {_loosened(candidate.claim, slack)} might pass.")
    if chance >= TARGET_CHANCE or growth is not None or scarcest:
        is_enough, other_split = _auto_split(candidate, settings, n_rows, unit)
        free = _unlabelled_rows(roster, settings, growth and growth * n_rows)
        # Unlabelled rows are cheap, but only another split costs nothing.
        is_split_first = is_enough or LABELLED in tables_wanted(settings.constraints)
        remedies = [*other_split, *free] if is_split_first else [*free, *other_split]
        lines += [f"What would help most: {each}" for each in remedies[:1]] + remedies[1:]
    return [*lines, *filter(None, [wide, scarcest]), _FRESH_ROWS]


def _unlabelled_rows(roster: Roster, settings: Settings, needed: float | None) -> list[str]:
    wanted = tables_wanted(settings.constraints)
    if roster.unlabelled or UNLABELLED not in wanted:
        return []
    text = (
        f"Unlabelled rows, given as unlabeled (data.unlabeled), count for {' and '.join(wanted[UNLABELLED])}."
    )
    if LABELLED in wanted:
        return [f"{text} They do nothing for {' and '.join(wanted[LABELLED])}."]
    return [f"{text} Roughly {rounded(needed):,} of them would do, with no new label." if needed else text]


def _auto_split(candidate: Candidate, settings: Settings, n_rows: int, unit: str) -> tuple[bool, list[str]]:
    """Whether candidate_ratio=auto would do with as many rows, and what to say of it."""
    auto, share = replace(settings, candidate_ratio="auto"), settings.candidate_share(n_rows)
    pieces = candidate.pieces

    def is_enough(growth: float) -> bool:
        own = auto.candidate_share(round(growth * n_rows))
        resplit = replace(candidate, sizes=Sizes(own / share, (1 - own) / share))
        return chance_of_passing(resplit, pieces, growth) >= TARGET_CHANCE

    if isinstance(settings.candidate_ratio, str) or auto.candidate_share(n_rows) >= share:
        return False, []
    tested = 1 - auto.candidate_share(n_rows)
    text = f"candidate_ratio=auto would test {tested:.0%} of the {unit} in place of {1 - share:.0%}"
    if is_enough(1):
        return True, [f"{text}, and as many as now might then do."]
    growth = least_enough(is_enough, 2, 5000)
    return False, [f"{text}; roughly {rounded(growth * n_rows):,} would then do." if growth else f"{text}."]


def scarcest_group(claim: Claim, counted: Tally) -> str | None:
    """A remark on a small group among several, which sets the rows needed and blurs any estimate of them."""
    rows = {measure.group: counted.rows_of(measure.group) for measure in measures_in(claim.expression)}
    group = min(rows, key=rows.__getitem__, default=())
    if len(rows) <= 2 or rows[group] >= _SMALL_SHARE * counted.n_rows:
        return None
    return (
        f"The smallest group, {group_name(group)}, is {rows[group] / counted.n_rows:.1%} of the rows, so these "
        "estimates are rough. Merging small groups, or naming the groups to cover (constraint.groups), needs fewer rows."
    )


def too_wide_a_range(claim: Claim, counted: Tally) -> str | None:
    """A remark on a regression whose values fill little of the declared range, which then sets the rows needed."""
    measures = measures_in(claim.expression) if claim.statistics else []
    spreads = [
        float(counted.variance(each.mean)[0]) ** (0.25 if each.name == "MSE" else 0.5) for each in measures
    ]
    if not 0 < max(spreads, default=0) < _LITTLE_OF_A_RANGE:
        return None
    return (
        f"The range is about {rounded(1 / max(spreads)):,} times as wide as the values' spread, and the test must "
        "allow for a rare value at its far end. If the label's meaning allows a narrower range, that needs far fewer rows."
    )


def rounded(rows: float) -> int:
    """Up, to two significant figures."""
    unit = 10 ** max(0, int(math.log10(rows)) - 1)
    return math.ceil(rows / unit) * unit


def _loosened(claim: Claim, slack: float) -> str:
    limits = set(map(_limit, claim.comparisons))
    limit = limits.pop() if len(limits) == 1 else None
    if limit is not None:
        return f"a tolerance of about {limit + slack:.2g} in place of {limit:g}"
    return f"the constraint with about {slack:.2g} added to its right-hand side"


def _limit(comparison: Expression) -> float | None:
    if isinstance(comparison, Operation) and comparison.operator == "-":
        right = comparison.operands[1]
        return right.value if isinstance(right, Constant) else None
    return None
