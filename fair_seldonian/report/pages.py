"""Fills the HTML templates. A page holds its own style and plots, and loads nothing."""

import base64
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from ..files import write_text
from .text import count, decimal, percent, significant, visible

_templates = Environment(
    loader=PackageLoader("fair_seldonian.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_templates.filters.update(count=count, decimal=decimal, percent=percent, significant=significant)


def data_uri(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def page(template: str, **values: object) -> str:
    return visible(_templates.get_template(template).render(values))


def write_page(path: Path, template: str, **values: object) -> None:
    write_text(path, page(template, **values))
