"""Which outcome is the favourable one. Taken the wrong way round, an unfair rule could be certified."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from ..errors import InputError
from ..spelling import words_of

_ADVERSE = re.compile(
    r"\b(is|was|has)?(no|not|non|bad|deny|denies|denied|denials?|risk|risky|pd|npl|late|lost|loss|fired|laid ?off"
    r"|high ?(priced?|cost|risk)|charged? ?off|write ?off|written ?off|drop(ped)? ?out|turned down|past due|overdue"
    r"|(reject|declin|refus|default|delinq|arrear|bankrupt|foreclos|fraud|fail|flagged|churn|attrit|terminat|dismiss"
    r"|evict|suspen|expel|banned|block|blacklist|revok|cancel|withdr|disqualif|exclu|ineligib|unapprov|unsuccess"
    r"|unqualif|unfavo|adverse|recid|reoffen|rearrest|arrest|detain|detention|convict|violat)[a-z]*)\b"
)
_CLEARLY = 4.0  # standard errors
_ENOUGH_ROWS = 50_000


def adverse_name(names: Iterable[object]) -> str | None:
    """The first that suggests that 1, or a high value, is bad for the person."""
    return next((str(name) for name in names if name and _ADVERSE.search(words_of(str(name)))), None)


def refuse_backwards(outputs: pd.Series, labels: np.ndarray, stratum: np.ndarray, positive: object) -> None:
    """The higher outputs get the positive decision. Rows are compared within their groups, which a rule may favour."""
    step = len(labels) // _ENOUGH_ROWS + 1
    ranks, labels, stratum = outputs.iloc[::step].rank().to_numpy(), labels[::step], stratum[::step]
    sizes = np.maximum(np.bincount(stratum), 1)
    ranks, labels = (each - (np.bincount(stratum, each) / sizes)[stratum] for each in (ranks, labels))
    if ranks @ labels < -_CLEARLY * np.sqrt(ranks**2 @ labels**2) - 1e-6:
        raise InputError(
            f"The labels show that {outputs.name!r} is backwards: where it speaks for the positive label "
            f"{positive!r}, that label is rarer. Check pos_label (data.positive). For a column of scores set or "
            "unset low_is_positive, and for a trained model check positive_class."
        )
