"""Studies of format 1, whose settings are only on their page."""

import hashlib
import html
import re
from pathlib import Path

import pandas as pd

from fair_seldonian.study.configuration import WHOLE_TABLE, Configuration
from fair_seldonian.study.series import Series
from fair_seldonian.study.summary import BOUNDS, FAVOURED

_SEED = re.compile(r", seed=(\d+)")


def read_jobs(folder: Path, trials: pd.DataFrame, notes: list[str]) -> list[Series]:
    path = folder / "report.html"
    page = path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""
    pairs = re.findall(
        r"<dt>(.*?)</dt><dd><code>(.*?)</code></dd>", page.partition("<h2>Settings</h2>")[2], re.S
    )
    shared = {html.unescape(key): html.unescape(value) for key, value in pairs}
    majority = re.search(r"majority class \(([\d.]+)%\)", page)
    title = html.unescape((re.findall(r"<h1>(.*?)</h1>", page, re.S) or [""])[0])
    data = Path(shared.get("data.path") or shared.get("data.name", "")).name
    is_whole = trials["algorithm"].nunique() == 1 and {"algorithm", "seed", "data_digest"} <= set(shared)
    if not is_whole:
        notes.append(
            f"The settings of {folder} are not all known, since its report.html or its jobs' folders are missing. "
            "It is pooled with no other study."
        )
    jobs = []
    for label, rows in trials.groupby("algorithm", sort=False):
        algorithm = shared["algorithm"] if is_whole else _SEED.sub("", str(label))
        settings = {"seed": (_SEED.findall(str(label)) or ["0"])[0], "inflation": "2.0", **shared}
        settings |= {"algorithm": algorithm, "variant": algorithm.partition(",")[0]}
        configuration = Configuration(
            label=algorithm,
            algorithm=algorithm,
            settings=settings,
            data=data,
            constraint=title.removeprefix(data).removeprefix(", "),
            majority_accuracy=float(majority[1]) / 100 if majority else None,
            code="format 1",
            scored_on=WHOLE_TABLE,
            own_code="" if is_whole else hashlib.sha256((folder / "trials.parquet").read_bytes()).hexdigest(),
        )
        jobs.append(Series.of_job(configuration, _with_what_follows(rows, configuration)))
    return jobs


def _with_what_follows(trials: pd.DataFrame, configuration: Configuration) -> pd.DataFrame:
    """Those of the later columns that can be worked out."""
    if configuration.settings["variant"] != "tight":  # the others test the model that they favour
        trials = trials.assign(**{new: trials[old] for new, old in zip(FAVOURED, BOUNDS, strict=True)})
    if (
        configuration.tolerance is not None
        and configuration.settings["constraint.name"] != "disparate_impact"
    ):
        trials = trials.assign(true_gap=trials["true_g"] + configuration.tolerance)
    return trials
