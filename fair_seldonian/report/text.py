"""Users' text and figures, as plots and pages show them."""

import math
import re
import textwrap

MISSING = "–"

# Control codes and lone surrogates make a file invalid, and direction overrides reorder the text
# around them.
_UNSHOWABLE = re.compile(
    r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def visible(text: str) -> str:
    """The text with each character that cannot be shown spelled out, as in `\\x00`."""
    return _UNSHOWABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def fitted(text: str, width: int, lines: int = 1) -> str:
    """The text within `lines` lines. The middle gives way, since long names differ at either end."""
    whole = " ".join(visible(text).split())
    for kept in range(min(len(whole), width * lines), 1, -1):
        short = whole if kept == len(whole) else f"{whole[: kept // 2]}…{whole[-(kept // 2) :]}"
        wrapped = textwrap.wrap(short, width, break_on_hyphens=False)
        if len(wrapped) <= lines:
            return "\n".join(wrapped)
    return whole


def fitted_labels(names: list[str], width: int, lines: int = 1) -> list[str]:
    """If shortening makes two names alike, all are numbered in the order of the page's table."""
    labels = [fitted(name, width, lines) for name in names]
    if len(set(labels)) == len(labels):
        return labels
    return [fitted(f"{place}. {name}", width, lines) for place, name in enumerate(names, start=1)]


def count(value: float) -> str:
    return f"{int(value):,}"


def percent(value: float | None) -> str:
    """Only none reads as 0.0% and only all as 100.0%."""
    if value is None or math.isnan(value):
        return MISSING
    if 0 < value < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= value < 1 else f"{value:.1%}"


def decimal(value: float | None, places: int = 4) -> str:
    """A bound's sign is its verdict, so a small one is never rounded to zero."""
    if value is None or math.isnan(value):
        return MISSING
    if math.isinf(value):
        return "∞" if value > 0 else "−∞"
    is_ordinary = value == 0 or 10**-places <= abs(value) < 1e5
    return format(value + 0.0, f".{places}f" if is_ordinary else ".1e").replace("-", "−")


def significant(value: float | None) -> str:
    """For a figure in the label's units, which may be cents or millions."""
    if value is None or math.isnan(value):
        return MISSING
    return format(value, ",.0f" if 1000 <= abs(value) < 1e15 else ".4g").replace("-", "−")
