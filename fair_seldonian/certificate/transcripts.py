"""A transcript as JSON. Each question maps a model to its bound, or to its rounds as base64 of little-endian float32s."""

import base64
import math
from typing import Any

import numpy as np

from ..guarantee.hedging import COLUMNS
from ..guarantee.transcript import Transcript


def write_transcript(transcript: Transcript) -> dict[str, Any]:
    """Of the models that it still has, numbered by their places."""
    places = {model: str(at) for at, model in enumerate(transcript.models.tolist())}
    rounds = {
        key: base64.b64encode(each.astype("<f4").tobytes()).decode()
        for key, each in transcript.rounds.items()
    }
    written: dict[str, Any] = {}
    for part, answers in (("bounds", transcript.bounds), ("rounds", rounds)):
        for (asked, model), answer in answers.items():
            if model in places:
                written.setdefault(part, {}).setdefault(asked, {})[places[model]] = answer
    return written | ({"columns": list(COLUMNS)} if "rounds" in written else {})


def read_transcript(stored: dict[str, Any], n_models: int) -> Transcript:
    def answers(part: str) -> dict[tuple[str, int], Any]:
        return {
            (asked, int(model)): each
            for asked, own in stored.get(part, {}).items()
            for model, each in own.items()
        }

    if not all(isinstance(stored.get(part, {}), dict) for part in ("bounds", "rounds")):
        raise ValueError("the transcript does not map questions to their answers")
    if stored.get("columns", list(COLUMNS)) != list(COLUMNS):
        raise ValueError(f"a round's summary is always {', '.join(COLUMNS)}, but the legend says otherwise")
    if not all(math.isfinite(each) for each in answers("bounds").values()):
        raise ValueError("a bound in the transcript is not a number")
    rounds = {
        key: np.frombuffer(base64.b64decode(text), dtype="<f4").reshape(-1, len(COLUMNS))
        for key, text in answers("rounds").items()
    }
    return Transcript(np.arange(n_models), False, answers("bounds"), rounds)
