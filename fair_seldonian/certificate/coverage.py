"""Who the constraints leave out, in sentences."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from ..guarantee.cuts import Family
from .groups import IN_PART, NOT_RECORDED, GroupRow

_MOST_NAMED = 6
DROPPED = "Dropped "  # starts the note on incomplete rows

Table = Mapping[Family, list[GroupRow]]


def by_family(family: Family) -> str:
    return f"by {family[0]}" if len(family) == 1 else f"by {' and '.join(family)} together"


def gaps(table: Table, notes: list[str]) -> list[str]:
    """People in the data of whom the promise says nothing, in some respect."""
    compared = _compared(table)
    found = [note for note in notes if DROPPED in note and " is missing in " in note]
    for family, rows in table.items():
        if family in compared:
            found += _left_out(family, rows)
        elif not any(set(family) < set(other) for other in compared):
            found.append(f"Nobody is compared {by_family(family)}.")
    return found


def limits(table: Table) -> list[str]:
    """Ways of comparing the covered people that were not asked for."""
    compared, columns = _compared(table), [family[0] for family in table if len(family) == 1]
    if len(columns) > 1 and all(len(family) == 1 for family in table):
        return [f"Combinations of {' and '.join(columns)} are not compared."]
    only_combined = [
        column
        for column in columns
        if (column,) not in compared and any(column in other for other in compared)
    ]
    return [f"Groups are not compared by {' or by '.join(only_combined)} alone."] * bool(only_combined)


def _compared(table: Table) -> list[Family]:
    return [family for family, rows in table.items() if any(row.why_not in (None, IN_PART) for row in rows)]


def _left_out(family: Family, rows: list[GroupRow]) -> Iterator[str]:
    by_reason: dict[str | None, list[GroupRow]] = defaultdict(list)
    for row in rows:
        by_reason[row.why_not].append(row)
    for reason, own in by_reason.items():
        if reason == NOT_RECORDED:
            share = own[0].rows / max(1, sum(row.rows for row in rows))
            yield (
                f"{_rows(own[0].rows)} ({share:.1%}) with no {' or no '.join(family)} recorded: "
                f"in no comparison {by_family(family)}."
            )
        elif reason is not None:
            own, tested = sorted(own, key=lambda row: -row.rows), " tested" * ("candidate" in reason)
            named = "; ".join(f"{row.group} ({_rows(row.rows)}{tested})" for row in own[:_MOST_NAMED])
            more = f"; and {len(own) - _MOST_NAMED} more groups" if len(own) > _MOST_NAMED else ""
            yield f"{reason.capitalize()}: {named}{more}."


def _rows(count: int) -> str:
    return f"{count:,} row{'s' * (count != 1)}"
