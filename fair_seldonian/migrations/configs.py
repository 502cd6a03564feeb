"""Settings of the command line, as runs' records and schedules of formats 1 and 2 hold them."""

from typing import Any

_ONCE_TWINS = ("threshold", "low_is_positive", "missing_groups")  # each was also a key of `data`


def lift_config(stored: dict[str, Any]) -> dict[str, Any]:
    config = {key: value for key, value in stored.items() if key != "sort_classes"}
    data = dict(stored.get("data") or {})
    for key in _ONCE_TWINS:
        value = data.pop(key, None)
        # In training, the two about scores counted only beside a column of them.
        is_used = key == "missing_groups" or data.get("score") or data.get("prediction")
        if is_used and value is not None and value is not False and value != "error":
            config[key] = value
    if "data" in stored:
        config["data"] = data
    return config


def lift_schedule(stored: dict[str, Any]) -> dict[str, Any]:
    jobs = [job | {"config": lift_config(job.get("config", {}))} for job in stored["jobs"]]
    return stored | {"format_version": 3, "jobs": jobs}


def continues_schedule(stored: list[dict[str, Any]], asked: list[dict[str, Any]]) -> bool:
    """Whether these lifted configs are those asked for. One that named no constraint had the framework's example."""
    unnamed = [{key: value for key, value in each.items() if value != {"name": "default"}} for each in asked]
    return stored in (asked, unnamed)
