"""Figures and users' text as plots, HTML and Markdown show them. Users' text always stays text."""

import base64
import math
import re
import textwrap
import unicodedata
from collections.abc import Iterable, Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from ..spelling import amount_text

MISSING = "–"

# Control codes and lone surrogates make a file invalid, and direction overrides reorder the text
# around them.
_UNSHOWABLE = re.compile(
    r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
# All but letters, digits and harmless punctuation. A full stop inside a word could make it a link.
_MARKDOWN = re.compile(r"[^\w ,.=%()']|_|\.(?=[^\d ])")


def visible(text: str) -> str:
    """The text with each character that cannot be shown spelled out, as in `\\x00`."""
    return _UNSHOWABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def one_line(text: str) -> str:
    return " ".join(visible(text).split())


def fitted(text: str, width: int, lines: int = 1) -> str:
    """The text within `lines` lines. The middle gives way, since long names differ at either end."""
    whole = one_line(text)
    wide = sum(unicodedata.east_asian_width(each) == "W" for each in whole)
    if wide:  # each of these takes the room of two letters
        width = width * len(whole) // (len(whole) + wide)
    for kept in range(min(len(whole), width * lines), 1, -1):
        short = whole
        if kept < len(whole):
            short = f"{whole[: kept // 2]}…{whole[-(kept // 2) :]}"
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
    if 0.9995 <= value < 1:
        return ">99.9%"
    return f"{value:.1%}"


def decimal(value: float | None, places: int = 4) -> str:
    """A bound's sign is its verdict, so a small one is never rounded to zero."""
    if value is None or math.isnan(value):
        return MISSING
    if math.isinf(value):
        return _signed(value, "f").replace("inf", "∞")
    if value == 0 or 10**-places <= abs(value) < 1e5:
        return _signed(value + 0.0, f".{places}f")  # the sum turns -0.0 into 0.0
    return _signed(value, ".1e")


def significant(value: float | None) -> str:
    if value is None or math.isnan(value):
        return MISSING
    return amount_text(value).replace("-", "−")


def _signed(value: float, form: str) -> str:
    return format(value, form).replace("-", "−")


def markdown_escaped(text: str) -> str:
    """With character references, since dialects differ in what a backslash escapes."""
    return _MARKDOWN.sub(lambda found: f"&#{ord(found[0])};", one_line(text))


def markdown_table(headers: Sequence[str], rows: Iterable[Iterable[str]]) -> list[str]:
    """Its lines. The cells are Markdown already."""
    # MLflow leaves no room between columns.
    head, *body = (f"| {'&emsp; | '.join(cells)} |" for cells in (headers, *rows))
    return [head, f"|{' :-- |' * len(headers)}", *body]


def within(lines: Iterable[str], room: int) -> str:
    """As many whole lines as fit in that many characters."""
    text = "\n".join(lines)
    if len(text) <= room:
        return text
    remark = "\n\nThere is no room here for the rest."
    return text[: room - len(remark)].rpartition("\n")[0] + remark


_templates = Environment(
    loader=PackageLoader("fair_seldonian.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_templates.filters.update(count=count, decimal=decimal, percent=percent, significant=significant)
_templates.filters["capitalised"] = lambda text: text[0].upper() + text[1:]  # `capitalize` would spoil MSE


def data_uri(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def page(template: str, **values: object) -> str:
    """The filled template. A page holds its own style and plots, and loads nothing."""
    return visible(_templates.get_template(template).render(values))
