"""The algorithm's settings, checked once."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from .constraints.binding import requests_in
from .errors import InputError
from .guarantee.budgets import PUBLISHED_VARIANTS, TIGHT
from .guarantee.inequalities import Inequality
from .spelling import estimator_text

VARIANTS = (*PUBLISHED_VARIANTS, TIGHT)
SMALLEST_DELTA = 1e-6  # below it the exact test's allowance for rounding would use up delta
BASELINES = ("unconstrained", "fairlearn")  # for studies; they certify nothing


@dataclass(frozen=True)
class Settings:
    constraints: Any = None
    delta: float = 0.05
    variant: str = TIGHT
    inequality: str | None = None
    candidate_ratio: float | str = 0.4
    estimator: Any = None
    use_sensitive: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        requests_in(self.constraints)
        check_delta(self.delta)
        check_seed(self.seed)
        if self.variant not in VARIANTS + BASELINES:
            raise InputError(f"Unknown variant {self.variant!r}. Choose from: {', '.join(VARIANTS)}.")
        if self.inequality is not None:
            Inequality.named(self.inequality)
        if self.candidate_ratio != "auto" and not _is_proportion(self.candidate_ratio):
            raise InputError(
                f"candidate_ratio must lie strictly between 0 and 1, or be 'auto', not {self.candidate_ratio!r}."
            )
        if self.use_sensitive not in (True, False):
            raise InputError(f"use_sensitive must be True or False, not {self.use_sensitive!r}.")
        if self.estimator is not None:
            _check_estimator(self.estimator)

    @property
    def chosen_inequality(self) -> Inequality:
        if self.inequality is not None:
            return Inequality.named(self.inequality)
        return Inequality.EXACT if self.variant == TIGHT else Inequality.HOEFFDING

    def candidate_share(self, n_rows: int) -> float:
        """`auto` reads the number of rows alone; docs/variants.md gives the reasoning."""
        if isinstance(self.candidate_ratio, str):
            return min(0.4, max(0.2, 400 / n_rows))
        return float(self.candidate_ratio)

    def describe_split(self) -> dict[str, Any]:
        ratio = self.candidate_ratio
        return {"candidate_ratio": ratio if isinstance(ratio, str) else float(ratio), "seed": int(self.seed)}

    def describe(self) -> dict[str, Any]:
        """Flat and complete: settings that describe alike give the same result."""
        return {
            "constraints": "; ".join(map(str, requests_in(self.constraints))),
            "delta": float(self.delta),
            "variant": self.variant,
            "inequality": str(self.chosen_inequality),
            "estimator": _describe_estimator(self.estimator),
            "use_sensitive": bool(self.use_sensitive),
            **self.describe_split(),
        }


def _is_proportion(value: Any) -> bool:
    return isinstance(value, Real) and 0 < float(value) < 1


def check_delta(delta: Any) -> None:
    if not _is_proportion(delta):
        raise InputError(f"delta must lie strictly between 0 and 1, not {delta!r}.")
    if delta < SMALLEST_DELTA:
        raise InputError(f"delta is {delta!r}; the least that can be computed reliably is {SMALLEST_DELTA}.")


def check_seed(seed: Any) -> None:
    if not isinstance(seed, Integral) or isinstance(seed, bool) or int(seed) < 0:
        raise InputError(
            f"The seed (random_state) must be a whole number, 0 or more, not {seed!r}: the certificate records it."
        )


def _check_estimator(estimator: Any) -> None:
    from sklearn.base import is_classifier

    if (
        isinstance(estimator, type)
        or not hasattr(estimator, "__sklearn_tags__")
        or not is_classifier(estimator)
    ):
        raise InputError(f"estimator must be an instance of a scikit-learn classifier, not {estimator!r}.")


def _describe_estimator(estimator: Any) -> str:
    if estimator is None:
        return "logistic"
    import joblib
    from sklearn.base import clone

    # A repr shortens long parameters, so a hash of them all stands beside it.
    try:
        fingerprint = joblib.hash(clone(estimator))[:12]
    except Exception:  # anything that cannot be pickled, such as a lambda in a pipeline
        fingerprint = f"{id(estimator):x}"
    return f"{estimator_text(estimator)} #{fingerprint}"
