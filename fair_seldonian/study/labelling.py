"""Labels for series from separate studies, as if one sweep had run them."""

from collections.abc import Sequence
from dataclasses import replace

from ..settings import CLASSIFICATION, Settings, default_inequality
from ..variants import VARIANTS
from .configuration import UNREAD_BY_BASELINES, Configuration, label_of
from .series import Series

_KEYS = {
    "variant": "algorithm.name",
    "inequality": "algorithm.inequality",
    "candidate_ratio": "algorithm.candidate_ratio",
    "inflation": "algorithm.inflation",
    "selector": "algorithm.selector",
}


def relabelled(series: Sequence[Series]) -> list[Series]:
    """They keep the keys that were swept and still differ, and gain those that tell the rest apart."""
    configurations = [each.configuration for each in series]
    values = [_values(each) for each in configurations]
    swept = dict.fromkeys(key for each in configurations for key in each.swept)
    chosen = [key for key in swept if len({each[key] for each in values if key in each}) > 1]
    for key in dict.fromkeys(key for each in values for key in each):
        if key not in chosen and _tells_more(key, chosen, configurations, values):
            chosen.append(key)
    labelled = []
    for each, own in zip(series, values, strict=True):
        unusual = [
            key
            for key in _unusual(each.configuration, own)
            if any(other.get(key) != own[key] for other in values)
        ]
        named = {key: own[key] for key in (*chosen, *unusual) if key in own}
        configuration = replace(
            each.configuration, label=label_of(each.configuration.algorithm, named), swept=named
        )
        labelled.append(replace(each, configuration=configuration))
    return labelled


def _values(configuration: Configuration) -> dict[str, str]:
    """By config key, the plainest first."""
    settings, method = configuration.settings, configuration.method
    estimator = method.pop("estimator", "logistic")
    for key in ("algorithm", "task", "y_range"):  # the last two go with the data and the constraint
        method.pop(key, None)
    values = {
        "data": configuration.data,
        "constraint": settings.get("constraint.name", configuration.constraint),
        "estimator": estimator.partition("(")[0],
        **{key: value for key, value in settings.items() if key.startswith(("data.", "constraint."))},
        **{_KEYS.get(key, key): value for key, value in method.items()},
        "constraint.text": configuration.problem[1],
        "data.digest": configuration.problem[0][:8],
        "algorithm.own_code": configuration.own_code[:8],
        "scored_on": configuration.scored_on,
        "code": configuration.code[:8],
    }
    if "use_sensitive" in values:
        values["use_sensitive"] = values["use_sensitive"].lower()
    return {key: value for key, value in values.items() if value} | configuration.swept


def _unusual(configuration: Configuration, own: dict[str, str]) -> list[str]:
    """The algorithm's options that are not as its variant has them. A preset's name stands for its own."""
    if (variant := VARIANTS.get(configuration.algorithm)) is None:
        return []
    usual = {
        "inequality": default_inequality(variant, configuration.settings.get("task", CLASSIFICATION)),
        "candidate_ratio": Settings.candidate_ratio,
        "inflation": Settings.inflation,
    }
    return [_KEYS[name] for name, value in usual.items() if own.get(_KEYS[name], str(value)) != str(value)]


def _tells_more(
    key: str, chosen: list[str], configurations: list[Configuration], values: list[dict[str, str]]
) -> bool:
    """Whether two differ in it that agree in all that the label says so far of the same section.

    So `base` and `tight` need no word on their inequalities, and two tables none on their label columns.
    """
    section = key.partition(".")[0]
    alike: dict[tuple[str | None, ...], list[tuple[str | None, str | None]]] = {}
    for configuration, own in zip(configurations, values, strict=True):
        if key in own or key not in UNREAD_BY_BASELINES:
            said = [own.get(each) for each in chosen if each.partition(".")[0] == section]
            said.append({"algorithm": configuration.algorithm, "code": configuration.identity}.get(section))
            # A file under another name may be the same table, and other options the same constraint.
            meant = dict(zip(("data", "constraint"), configuration.problem, strict=True)).get(
                section, own.get(key)
            )
            alike.setdefault(tuple(said), []).append((own.get(key), meant))
    return any(all(len(set(part)) > 1 for part in zip(*group, strict=True)) for group in alike.values())
