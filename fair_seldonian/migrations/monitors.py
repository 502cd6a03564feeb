"""Monitors of format 2. One goes on under the rules that it began with, wherever others would change its evidence."""

from typing import Any

import numpy as np

from ..monitor.hashes import mark_text, seal


def lift_monitor(state: dict[str, Any], format_version: int) -> dict[str, Any]:
    if format_version >= 3:
        return state
    # It takes "Unknown" for a group, and reads all the rows of measures that overlap.
    scope = state["scope"] and state["scope"] | {"holds_out_rows": False}
    # Its starts were single guesses, which could be years late, and its CUSUMs ran on after a breach.
    breaches = [each | {"since": 1, "until": each["batch"]} for each in state["breaches"]]
    return {name: each for name, each in state.items() if name != "run_starts"} | {
        "breaches": breaches,
        "runs": [] if breaches else state["runs"],
        "knows_wordings": False,
        "scope": scope,
        "batches": list(map(_lift_batch, state["batches"])),
    }


def first_counts(marks: dict[str, Any]) -> Any:
    """What the identity of a monitor, in MLflow and in its alarm's event, takes from its first batch."""
    return marks.get("counts", marks.get("totals"))


def _lift_batch(batch: dict[str, Any]) -> dict[str, Any]:
    """A rate was empty only for want of rows."""
    marks = batch["marks"]
    marks = marks | {"all": _sealed(marks["all"]), "ends": list(map(_sealed, marks["ends"]))}
    return batch | {"marks": marks, "too_few": [at for at, rate in enumerate(batch["rates"]) if rate is None]}


def _sealed(mark: list[Any] | None) -> list[Any] | None:
    """A mark was the linear hash itself."""
    if mark is None:
        return None
    width, linear = mark
    return [width, mark_text(seal(np.array([int(linear, 16)], dtype=np.uint64))[0])]
