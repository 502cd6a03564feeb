"""Studies and schedules' histories of formats 1 and 2, as format 3 has them.

Both took accuracy, cost and usefulness from the whole table, and do not say so. Format 1 has no study.json: its
settings are only on its page. Columns of the trials that cannot be worked out stay absent, and their means are NaN.
"""

import hashlib
import html
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from ..errors import InputError
from ..study.configuration import WHOLE_TABLE, Configuration
from ..study.series import Series
from ..study.summary import BOUNDS, FAVOURED

_SEED = re.compile(r", seed=(\d+)")
_SETTING = re.compile(r"<dt>(.*?)</dt><dd><code>(.*?)</code></dd>", re.S)


def lift_study(record: dict[str, Any]) -> dict[str, Any]:
    """The content of a study.json. A damaged one raises KeyError or TypeError."""
    if record["format_version"] >= 3:
        return record
    return record | {"format_version": 3, "jobs": _on_the_whole_table(record["jobs"])}


def lift_history(record: dict[str, Any]) -> dict[str, Any]:
    """The content of a schedule-history.json, which began with format 2. A damaged one raises as a study's does."""
    if record["format_version"] != 2:
        return record
    return record | {
        "format_version": 3,
        "firings": [run | {"counts": _on_the_whole_table(run["counts"])} for run in record["firings"]],
        "pooled_jobs": [_on_the_whole_table(jobs) for jobs in record.get("pooled_jobs", [])],
    }


def _on_the_whole_table(entries: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [entry | {"scored_on": WHOLE_TABLE} for entry in entries]


def jobs_without_a_record(
    folder: Path,
    trials: pd.DataFrame,
    notes: list[str],
    read_study: Callable[[Path, list[str]], list[Series]],
) -> list[Series]:
    """Those of a folder that has no study.json, as in format 1. `read_study` opens the folder of a sweep's job."""
    labels = trials["algorithm"].nunique()
    inside = sorted(folder.glob("[0-9]*-*/trials.parquet"))
    if labels > 1 and labels == len(inside):  # a sweep's page has only the settings that its jobs share
        return [job for each in inside for job in read_study(each.parent, notes)]
    try:
        return _jobs_on_the_page(folder, trials, notes)
    except ValueError as error:
        raise InputError(f"The settings in {folder / 'report.html'} are damaged.") from error


def _jobs_on_the_page(folder: Path, trials: pd.DataFrame, notes: list[str]) -> list[Series]:
    title, shared, majority_accuracy = _read_page(folder / "report.html")
    data = Path(shared.get("data.path") or shared.get("data.name", "")).name
    is_known = trials["algorithm"].nunique() == 1 and {"algorithm", "seed", "data_digest"} <= set(shared)
    own_code = ""
    if not is_known:
        notes.append(
            f"The settings of {folder} are not all known, since its report.html or its jobs' folders are missing. "
            "It is pooled with no other study."
        )
        # It is part of a configuration's identity, so this sets the study apart.
        own_code = hashlib.sha256((folder / "trials.parquet").read_bytes()).hexdigest()
    jobs = []
    for label, rows in trials.groupby("algorithm", sort=False):
        algorithm = shared["algorithm"] if is_known else _SEED.sub("", str(label))
        seeds = _SEED.findall(str(label)) or ["0"]
        settings = {"seed": seeds[0], "inflation": "2.0", **shared}
        settings |= {"algorithm": algorithm, "variant": algorithm.partition(",")[0]}
        configuration = Configuration(
            label=algorithm,
            algorithm=algorithm,
            settings=settings,
            data=data,
            constraint=title.removeprefix(data).removeprefix(", "),
            majority_accuracy=majority_accuracy,
            code="format 1",
            scored_on=WHOLE_TABLE,
            own_code=own_code,
        )
        jobs.append(Series.of_job(configuration, _with_later_columns(rows, configuration)))
    return jobs


def _read_page(path: Path) -> tuple[str, dict[str, str], float | None]:
    """Its title, its settings and the majority class's accuracy."""
    if not path.is_file():
        return "", {}, None
    page = path.read_text(encoding="utf-8", errors="replace")
    titles = re.findall(r"<h1>(.*?)</h1>", page, re.S) or [""]
    listed = _SETTING.findall(page.partition("<h2>Settings</h2>")[2])
    settings = {html.unescape(key): html.unescape(value) for key, value in listed}
    majority = re.search(r"majority class \(([\d.]+)%\)", page)
    return html.unescape(titles[0]), settings, float(majority[1]) / 100 if majority else None


def _with_later_columns(trials: pd.DataFrame, configuration: Configuration) -> pd.DataFrame:
    """Those that can be worked out."""
    if configuration.settings["variant"] != "tight":  # the others test the model that they favour
        trials = trials.assign(**{new: trials[old] for new, old in zip(FAVOURED, BOUNDS, strict=True)})
    tolerance = configuration.tolerance
    if tolerance is not None and configuration.settings["constraint.name"] != "disparate_impact":
        trials = trials.assign(true_gap=trials["true_g"] + tolerance)
    return trials
