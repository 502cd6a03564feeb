"""The command line's keys for the library's options, from their declarations."""

from typing import Any

from hydra.core.config_store import ConfigStore
from pydantic import create_model

from .option_sections import SECTIONS, keys_in


def fields_of(section: str) -> Any:
    """A base for that section's schema, which may restate a field that Hydra gives in a form of its own."""
    declared: dict[str, Any] = {name: (each.type, each.default) for name, each in keys_in(section).items()}
    return create_model(f"{section.title()}Options", **declared)


def register_defaults() -> None:
    """config.yaml starts from them, as `options`."""
    defaults: dict[str, Any] = {}
    for section in SECTIONS:
        own = {name: each.default for name, each in keys_in(section).items()}
        defaults |= {section: own} if section else own
    ConfigStore.instance().store(name="options", node=defaults)
