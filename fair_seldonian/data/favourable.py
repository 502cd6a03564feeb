"""Which outcome is the favourable one. Taken the wrong way round, an unfair rule could be certified."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from ..errors import InputError
from ..spelling import words_of

_GOOD = "approv|accept|admit|hire|grant|select|offer|promot|pass|repaid|paid|success|qualif|eligib|favo|good"
_FAVOURABLE = re.compile(rf"\b({_GOOD})")
_ADVERSE = re.compile(
    r"\b(no|not|non|bad|deny|risk|risky|pd|npl|late|lost|loss|fired|block(ed)?|exclu\w+|fail\w*)\b"
    rf"|(not|non|un|dis|\bin)({_GOOD})"
    r"|denie|denial|reject|declin|refus|default|delinq|dlq|arrear|bankrupt|foreclos|fraud|flagged|churn|attrit"
    r"|terminat|dismiss|evict|suspen|expel|banned|blacklist|revok|cancel|withdr|adverse|recid|reoffen|arrest|detain"
    r"|detention|convict|violat|overdue|past ?due|turned ?down|laid ?off|high ?(price|cost|risk)|riskscore"
    r"|(charged?|write|written) ?off|drop(ped)? ?out"
)
_CLEARLY = 4.0  # standard errors
_ENOUGH_ROWS = 50_000


def adverse_name(names: Iterable[object]) -> str | None:
    """The first that suggests that 1, or a high value, is bad for the person."""
    return next((str(name) for name in names if name and _ADVERSE.search(words_of(str(name)))), None)


def refuse_opposite_names(label: str, decisions: str) -> None:
    """For two columns of 0 and 1. One positive label serves both, so it would be wrong for one."""
    bad = adverse_name([label, decisions])
    good = decisions if bad == label else label
    if bad and not adverse_name([good]) and _FAVOURABLE.search(words_of(good)):
        raise InputError(
            f"By their names, 1 is good in {good!r} and bad in {bad!r}, but pos_label (data.positive) is one value for "
            "both. Recode one so that they agree or, if no constraint reads the labels, leave those out."
        )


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
