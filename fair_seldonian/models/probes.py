"""Made-up rows and their scores, kept so that a reloaded estimator can show it still decides alike."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..data.encoder import Encoder, Quantity
from ..data.features import Feature, Features
from .scorer import Scorer

_ROWS = 32


def make_probes(scorer: Scorer, encoder: Encoder, features: Features, raw: bool) -> dict[str, Any] | None:
    """None if the user's pipeline takes only rows that JSON cannot describe."""
    random = np.random.default_rng(0)
    encoded = {
        part.name: (
            random.normal(part.centre, part.scale, _ROWS)
            if isinstance(part, Quantity)
            else random.choice(part.categories, _ROWS)
        ).tolist()
        for part in encoder.parts
    }
    probes: dict[str, Any] = {"encoded": encoded, "raw": None, "raw_names": None}
    if raw:
        probes["raw"] = [_made_up(column, random) for column in Features.read(features.as_given()).columns]
        if isinstance(features.given, pd.DataFrame):
            probes["raw_names"] = [
                name if isinstance(name, int) else str(name) for name in features.given.columns
            ]
    try:
        return probes | {"scores": probe_scores(scorer, probes).tolist()}
    except (ValueError, TypeError, AttributeError, KeyError):
        if not raw:
            raise
        return None


def probe_scores(scorer: Scorer, probes: dict[str, Any]) -> np.ndarray:
    features = Features.read(pd.DataFrame(probes["encoded"], index=range(_ROWS)))
    if probes["raw"] is not None:
        table = pd.DataFrame(dict(enumerate(probes["raw"])))
        names = probes["raw_names"]
        features = replace(
            features, given=table.to_numpy() if names is None else table.set_axis(names, axis=1)
        )
    return np.array(scorer.scores(features))


def _made_up(column: Feature, random: np.random.Generator) -> list[Any]:
    """Each column is drawn by itself, so no row is a real person's."""
    known = column.values[~np.isnan(column.values) if column.levels is None else column.values >= 0]
    if len(known) == 0:
        return [0.0] * _ROWS
    drawn = random.choice(known, _ROWS)
    if column.levels is None:
        return drawn.tolist()
    return [level if isinstance(level, str | int | float) else str(level) for level in column.levels[drawn]]
