"""Writes reference.md from the commands, the settings' declarations and the docstrings.

`make docs` runs it, and a test checks that the page is current.
"""

import inspect
from pathlib import Path

import fair_seldonian
from fair_seldonian import declarations, flows
from fair_seldonian.declarations import OPTIONS
from fair_seldonian.flows.cli.usage import COMMANDS, EXIT_STATUSES, as_typed, in_order

PAGE = Path(__file__).with_name("reference.md")
TEXT = """\
# Reference

`make docs` writes this page from the code. `fair-seldonian COMMAND --help` lists a command's own settings, and Python's
`help()` gives each name's parameters with an example.

## Commands

`fair-seldonian COMMAND [options] [key=value ...]`

{commands}

| Option | Meaning |
|---|---|
| `-m` | Sweep over every combination of `key=a,b,c`, in {sweeping}. |
| `--config-dir DIR` | Add a folder of [your own config files](runs.md#config-files). |
| `--config-name NAME` | Start from `NAME.yaml` in that folder. |
| `--cfg job` | Print each job's settings and run nothing. `train` and `study` also take `--cfg hydra` and `--info`. |

{statuses}

## Settings

They are Hydra overrides, but free text needs only the shell's quotes, as in `data.positive='>50K'`. In a sweep, quote
twice to keep a comma. A setting is shown with its default, or else with an example. In Python, the estimators,
`audit`, `plan` and `Monitor` take those that have a name there.

{settings}

## Python

`from fair_seldonian import NAME`. The last two are in `fair_seldonian.flows`.

{names}
"""


def table(headings, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [headings, ["---"] * len(headings), *rows])


def summary(thing):
    return " ".join(inspect.getdoc(thing).partition("\n\n")[0].split())


def call(name, thing):
    """With dots for the options, which are under Settings."""
    if not inspect.isfunction(thing):
        return f"`{name}`"
    given = inspect.signature(thing).parameters.values()
    own = [each for each in given if each.name not in OPTIONS or each.kind != each.KEYWORD_ONLY]
    bare = inspect.Signature([inspect.Parameter(each.name, each.kind) for each in own])
    return f"`{name}{str(bare)[:-1]}{', ...' * (len(own) < len(given))})`"


def public_names():
    for module in (fair_seldonian, flows):
        for name in module.__all__:
            thing = getattr(module, name)
            members = [
                each
                for each, member in (inspect.getmembers(thing) if inspect.isclass(thing) else ())
                if not each.startswith(("_", "set_"))
                and "fair_seldonian" in str(getattr(getattr(member, "fget", member), "__module__", ""))
            ]
            listed = f" It has {', '.join(f'`{each}`' for each in members)}." if members else ""
            yield call(name, thing), summary(thing) + listed


def page():
    in_python = {
        each.command_line_key.removesuffix(".name"): f"`{each.name}`"
        for each in OPTIONS.values()
        if each.taken_by != (declarations.COMMANDS,)
    }
    return TEXT.format(
        commands=table(
            ["Command", "Does", "Result"],
            ([f"`{name}`", each.summary, each.results] for name, each in COMMANDS.items()),
        ),
        sweeping=", ".join(f"`{name}`" for name, each in COMMANDS.items() if each.sweeps),
        statuses=table(["Exit status", "Meaning"], ([str(key), text] for key, text in EXIT_STATUSES.items())),
        settings=table(
            ["Setting", "In Python", "Meaning"],
            ([f"`{as_typed(each)}`", in_python.get(each.key, ""), each.help] for each in in_order()),
        ),
        names=table(["Name", "Summary"], public_names()),
    )


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
