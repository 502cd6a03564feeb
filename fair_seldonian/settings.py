"""The algorithm's settings, checked once."""

import io
import math
import pickle
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real
from types import FunctionType
from typing import Any

from .constraints.binding import requests_in, tables_wanted
from .data.sensitive import REFUSE, check_gap_rule, unknown_wordings
from .data.targets import checked_range
from .errors import InputError, estimator_faults
from .guarantee.inequalities import Bound, Inequality, bound_for
from .guarantee.inequalities.supplied import Supplied
from .guarantee.means import STATISTICS
from .guarantee.sources import LABELLED, UNLABELLED
from .guarantee.split import Roster
from .selection.objective import OperatingPoint
from .selection.recipe import Recipe
from .selection.regression.recipe import RegressionRecipe
from .selection.variant import PUBLISHED_INFLATION, Variant
from .spelling import estimator_text
from .variants import variant_named

SMALLEST_DELTA = 1e-6  # below it the exact test's allowance for rounding would use up delta
CLASSIFICATION, REGRESSION = "classification", "regression"
BASELINES = ("unconstrained", "fairlearn")  # for studies: they have no safety test


@dataclass(frozen=True)
class Settings:
    constraints: Any = None
    delta: float = 0.05
    variant: str = "tight"
    inequality: Any = None  # a name, or a user's object with `upper`
    candidate_ratio: float | str = 0.4
    estimator: Any = None
    use_sensitive: bool = False
    seed: int = 0
    inflation: float = PUBLISHED_INFLATION
    selector: Any = None  # a user's, in place of our search; for studies
    prefit: bool = False
    score_column: Any = None
    threshold: Any = None
    costs: Any = None
    selection_rate: Any = None
    unlabeled_rows: int | None = None  # that each trial of a study draws beside its n
    task: str = CLASSIFICATION
    y_range: Any = None
    missing_groups: str = REFUSE
    unknown_groups: Any = None
    missing_labels: str = REFUSE
    low_is_positive: bool = False
    positive_class: Any = None

    def __post_init__(self) -> None:
        if self.task == REGRESSION and self.constraints is None:
            raise InputError(
                "A regression has no default constraint. Give one, such as mean_error_parity(0.05) or, on the command "
                "line, constraint=mean_error_parity constraint.epsilon=0.05."
            )
        if self.task != REGRESSION and self.y_range is not None:
            raise InputError("data.range is the range of a regression's label. Add task=regression.")
        requests_in(self.constraints)
        check_delta(self.delta)
        check_seed(self.seed)
        check_gap_rule("missing_groups", self.missing_groups)
        check_gap_rule("missing_labels", self.missing_labels)
        unknown_wordings(self.unknown_groups)
        if not (isinstance(self.inflation, Real) and 0 <= float(self.inflation) < math.inf):
            raise InputError(f"inflation must be a number, 0 or more, not {self.inflation!r}.")
        if not self.has_safety_test and self.inflation != PUBLISHED_INFLATION:
            raise InputError(
                f"inflation has no effect on {self.variant}, which has no safety test to predict."
            )
        self.chosen_variant  # noqa: B018  (choosing it checks it)
        if self.inequality is not None:  # kept, so that copies for other seeds share what it has worked out
            object.__setattr__(self, "inequality", bound_for(self.inequality))
        if self.candidate_ratio != "auto" and not _is_proportion(self.candidate_ratio):
            raise InputError(
                f"candidate_ratio must lie strictly between 0 and 1, or be 'auto', not {self.candidate_ratio!r}."
            )
        if self.use_sensitive not in (True, False):
            raise InputError(f"use_sensitive must be True or False, not {self.use_sensitive!r}.")
        if self.estimator is not None:
            _check_estimator(self.estimator, self.recipe.kind)
        self.recipe.check()
        for names in tables_wanted(self.constraints).values():
            list(map(self.recipe.scale_of, names))

    @property
    def recipe(self) -> Recipe:
        point = OperatingPoint(self.threshold, self.costs, self.selection_rate)
        rule = (
            self.estimator,
            self.prefit,
            self.score_column,
            point,
            self.low_is_positive,
            self.positive_class,
        )
        return RegressionRecipe(*rule, self.y_range) if self.task == REGRESSION else Recipe(*rule)

    @property
    def gaps(self) -> dict[str, Any]:
        """What `read_sample` is to do with a missing group or label."""
        return {name: getattr(self, name) for name in ("missing_groups", "unknown_groups", "missing_labels")}

    @cached_property
    def rule_key(self) -> str:
        """Equal where the user's rule and operating point are."""
        recipe = self.recipe
        trained = _describe_estimator(self.estimator, True) if recipe.is_trained else None
        objective = recipe.is_given or recipe.objective
        return repr((self.task, trained, self.score_column, str(recipe.point), objective, recipe.direction))

    def tested_tables(self, roster: Roster) -> list[str]:
        """Those of the roster's that give safety rows."""
        if not roster.unlabelled:
            return [LABELLED]
        return sorted(tables_wanted(self.constraints)) or [UNLABELLED]

    @property
    def has_safety_test(self) -> bool:
        return self.variant not in BASELINES

    @property
    def chosen_variant(self) -> Variant:
        """A baseline is judged by a claim too, and borrows `base`'s."""
        return variant_named(self.variant if self.has_safety_test else "base").inflated(float(self.inflation))

    @property
    def chosen_inequality(self) -> Bound:
        return self.inequality or bound_for(default_inequality(self.chosen_variant, self.task))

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
        inequality, recipe = self.chosen_inequality, self.recipe
        # Newer settings appear only when used, so that attempts recorded before them are still recognised.
        return {
            "constraints": "; ".join(map(str, requests_in(self.constraints))),
            "delta": float(self.delta),
            "variant": self.variant,
            "inequality": _describe_own(inequality.given)
            if isinstance(inequality, Supplied)
            else inequality.name,
            "estimator": recipe.own_model
            if self.estimator is None
            else _describe_estimator(self.estimator, recipe.is_trained),
            "use_sensitive": bool(self.use_sensitive),
            **self.describe_split(),
            **({} if self.inflation == PUBLISHED_INFLATION else {"inflation": float(self.inflation)}),
            **({} if self.selector is None else {"selector": _describe_own(self.selector)}),
            **({"prefit": True} if recipe.is_trained else {}),
            **(
                {}
                if self.score_column is None
                else {"score_column": str(self.score_column), "estimator": "none"}
            ),
            **recipe.point.describe(),
            **recipe.direction,
            **({} if self.unlabeled_rows is None else {"unlabeled_rows": self.unlabeled_rows}),
            **(
                {"task": self.task, "y_range": list(checked_range(self.y_range))}
                if self.task == REGRESSION
                else {}
            ),
        }


def task_of(constraints: Any, y_range: Any) -> str:
    """For a function that serves both. A regressor's measure with no range is then told to give one."""
    names = {name for each in tables_wanted(constraints).values() for name in each}
    return REGRESSION if y_range is not None or (names and names <= set(STATISTICS)) else CLASSIFICATION


def default_inequality(variant: Variant, task: str) -> str:
    """A regression has no binomials for `exact` to be exact about."""
    is_idle = task == REGRESSION and bound_for(variant.default_inequality).is_binomial
    return Inequality.HEDGED.value if is_idle else variant.default_inequality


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


def _check_estimator(estimator: Any, kind: str) -> None:
    from sklearn.utils import get_tags

    with estimator_faults("say what it is"):
        if (
            isinstance(estimator, type)
            or not hasattr(estimator, "__sklearn_tags__")
            or get_tags(estimator).estimator_type != kind
        ):
            raise InputError(
                f"estimator must be an instance of a scikit-learn {kind}, not {estimator!r}. "
                "For any other trained model, put its scores in a column and name that as score_column."
            )


def _describe_estimator(estimator: Any, is_trained: bool) -> str:
    from sklearn.base import clone

    # A repr shortens long parameters, so a hash of them all stands beside it.
    return f"{estimator_text(estimator)} #{_fingerprint(estimator, (lambda same: same) if is_trained else clone)}"


def _describe_own(part: Any) -> str:
    return f"{type(part).__module__}.{type(part).__qualname__} #{_fingerprint(part, lambda same: same)}"


def _fingerprint(part: Any, prepared: Callable[[Any], Any]) -> str:
    import joblib

    try:
        return joblib.hash(prepared(part))[:12]
    except Exception:  # anything that cannot be pickled, such as a lambda in a pipeline
        content = io.BytesIO()
        with suppress(Exception):
            _ByIdentity(content).dump(part)  # so that training it again, in place, shows
        return joblib.hash((id(part), content.getvalue()))[:12]


class _ByIdentity(pickle.Pickler):
    def persistent_id(self, part: Any) -> int | None:
        return id(part) if isinstance(part, FunctionType) else None
