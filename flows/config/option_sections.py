"""Where the library's options stand among the settings. `--help` reads this, so it imports nothing of Hydra's."""

from fair_seldonian.options import OPTIONS, Option

SECTIONS = ("", "data", "algorithm", "study")  # in which an option's key may be; "" is the top
_GROUPS = ("constraint", "estimator", "algorithm.name")  # each is chosen as a file in conf/


def keys_in(section: str) -> dict[str, Option]:
    """By the last part of the key."""
    options = {}
    for option in OPTIONS.values():
        own, _, name = option.command_line_key.rpartition(".")
        if own == section and option.command_line_key not in _GROUPS:
            options[name] = option
    return options
