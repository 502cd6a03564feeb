"""Writes options.md from the options' declarations. `make docs` runs it, and a test checks the page."""

from pathlib import Path

from fair_seldonian.options import OPTIONS

PAGE = Path(__file__).with_name("options.md")
INTRODUCTION = """\
# Options

An option has one name in Python and one key on the [command line](command-line.md#settings).
`help()` and `--help` say the same. `make docs` writes this page from the declarations in `fair_seldonian/options.py`.

| In Python | Key | Default | Taken by | Meaning |
|---|---|---|---|---|
"""


def page() -> str:
    lines = []
    for option in OPTIONS.values():
        code = [f"`{each}`" for each in (option.name, option.command_line_key, repr(option.default))]
        lines.append(f"| {' | '.join([*code, ', '.join(option.taken_by), option.help])} |\n")
    return INTRODUCTION + "".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
