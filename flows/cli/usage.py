"""The commands, and their help pages, which are made from the settings' declarations."""

import json
import textwrap
from typing import NamedTuple

from ..config.settings import SETTINGS, Setting

FAILED, BAD_INPUT, NOT_CERTIFIED, INTERRUPTED = 1, 2, 3, 130
EXIT_STATUSES = {
    0: "done, also when a sweep finds no solution",
    FAILED: "a server, a worker or the disk failed, every trial raised, or a replay differs",
    BAD_INPUT: "bad input, a refused batch, or a certificate that does not verify",
    NOT_CERTIFIED: "a single train or audit did not certify, or a monitor has raised its alarm",
    INTERRUPTED: "interrupted; for ui and schedule, Ctrl-C is the normal end",
}
_SECTIONS = ("data", "constraint", "algorithm", "estimator", "", "study")  # the others follow
_INDENT, _WIDTH = " " * 29, 108


class Command(NamedTuple):
    summary: str
    results: str
    example: str
    sweeps: bool = False


COMMANDS = {
    "train": Command(
        "certify a model, or find no solution",
        "Writes certificate.json, report.html, alternatives.csv and, only when certified, model/ and any model.sql.",
        "data.path=loans.csv data.label=repaid data.positive=yes data.sensitive=sex constraint=demographic_parity",
        sweeps=True,
    ),
    "study": Command(
        "measure an algorithm over many samples from a table",
        "Writes report.html, study.png, ranking.csv, pairs.csv, summary.csv, summary.tex and trials.parquet.",
        "-m algorithm=base,opt,tight study.sizes=auto",
        sweeps=True,
    ),
    "compare": Command(
        "rank finished studies, and pool the equal ones", "Writes a study's files.", "'runs=[s1,s2]' out=both"
    ),
    "replay": Command(
        "repeat an MLflow run from its record",
        "Writes its files, and says what differs and what has changed.",
        "run=0123456789abcdef0123456789abcdef out=again",
    ),
    "predict": Command(
        "score a file with a saved model",
        "Writes CSV, Parquet or xlsx.",
        "model=run1/model data.path=new.csv out=scored.csv",
    ),
    "audit": Command(
        "run the safety test on decisions made elsewhere",
        "Writes certificate.json, report.html, groups.csv and comparisons.csv.",
        "data.path=log.csv data.prediction=decision data.positive=hired data.sensitive=sex constraint=disparate_impact",
    ),
    "monitor": Command(
        "watch batches of decisions after deployment",
        "Writes monitor.json, report.html and history.csv.",
        "model=run1/model data.path=week1.csv out=watch",
    ),
    "verify": Command(
        "recompute a certificate's verdict from its counts",
        "With a model, also checks that the certificate is its own.",
        "certificate=run1/certificate.json model=run1/model",
    ),
    "plan": Command(
        "estimate the rows needed, before any are spent",
        "Writes nothing.",
        "'plan.shares={Female:0.3,Male:0.7}' constraint=equal_opportunity",
        sweeps=True,
    ),
    "schedule": Command(
        "repeat a study with fresh seeds, or watch a folder, until Ctrl-C",
        "Takes the settings of study too; or of monitor, if data.path is a folder. Writes history.csv and a pooled report.",
        "schedule.cron='0 2 * * *' study.trials=200",
        sweeps=True,
    ),
    "ui": Command(
        "serve the MLflow and Prefect UIs on this machine, until Ctrl-C",
        "Other commands with this home then use its Prefect server, and start sooner.",
        "home=outputs",
    ),
    "clear-cache": Command(
        "delete cached stages and trials", "Keeps results, runs and the count of attempts.", "home=outputs"
    ),
}


def in_order() -> list[Setting]:
    def place(setting: Setting) -> int:
        section = setting.key.partition(".")[0] if "." in setting.key or setting.type is None else ""
        is_last = section not in _SECTIONS or setting.key in ("out", "home")
        return len(_SECTIONS) if is_last else _SECTIONS.index(section)

    return sorted(SETTINGS.values(), key=place)


def as_typed(setting: Setting) -> str:
    """With its default, or else an example."""
    if setting.default in (None, []):
        return f"{setting.key}={setting.example}"
    return f"{setting.key}={json.dumps(setting.default, separators=(',', ':'))}".replace('"', "")


def help_page(name: str) -> str:
    command, lines = COMMANDS[name], []
    for setting in (each for each in in_order() if name in each.commands):
        if len(typed := f"  {as_typed(setting)} ") > len(_INDENT):
            lines.append(typed.rstrip())
        first = _INDENT if len(typed) > len(_INDENT) else typed.ljust(len(_INDENT))
        lines += textwrap.wrap(
            setting.help, _WIDTH, initial_indent=first, subsequent_indent=_INDENT, break_on_hyphens=False
        )
    example = textwrap.wrap(f"fair-seldonian {name} {command.example}", _WIDTH - 8, break_on_hyphens=False)
    ending = [textwrap.fill(command.results, _WIDTH), "", "example:", "  " + " \\\n      ".join(example)]
    return "\n".join(
        [f"{command.summary[0].upper()}{command.summary[1:]}.", "", "settings:", *lines, "", *ending]
    )
