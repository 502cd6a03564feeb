"""The options of one fit or audit, and what follows from them. `declarations.py` declares each."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic import TypeAdapter

from .constraints.own_measures import own_measures
from .constraints.resolution import (
    formula_measures,
    own_measures_in,
    requests_in,
    tables_wanted,
)
from .data.outputs import CutOff
from .data.reader import Columns, read_sample
from .data.sample import Sample
from .data.sensitive import unknown_wordings
from .declarations import BASELINES, CLASSIFICATION, OPTIONS, PUBLISHED_INFLATION, REGRESSION, Declared
from .errors import InputError
from .guarantee.groups import LABELLED, UNLABELLED
from .guarantee.inequalities import Bound, Supplied, bound_for
from .guarantee.measures import PREDICTION_MEASURES, split_name
from .guarantee.split import SamplingFrame
from .selection.fingerprints import describe_own
from .selection.measure_readings import check_reading, fingerprint_on
from .selection.specification import (
    ClassifierSpecification,
    ModelSpecification,
    RegressorSpecification,
)
from .selection.variant import Variant
from .variants import variant_named


@dataclass(frozen=True)
class Options(Declared):
    """Checked when it is made."""

    # These two follow from what was called.
    task: str = ""  # if empty, the range and the constraints say
    is_audit: bool = False  # the outputs are given and are tested as they are, as by a monitor too

    def __post_init__(self) -> None:
        requests = requests_in(self.constraints, own_measures(self.measures))
        if self.measures and self.constraints is not None:  # they then carry those that they name
            object.__setattr__(self, "constraints", requests)
        unknown_wordings(self.unknown_groups)
        for option in OPTIONS.values():
            if option.check is not None:
                option.check(option.name, getattr(self, option.name))
        if self.max_shift == math.inf:
            object.__setattr__(self, "max_shift", None)
        if self.adjust_on is not None:  # as a record holds them, whose order does not matter
            names = {str(each) if isinstance(each, str) else int(each) for each in self.adjust_on}
            object.__setattr__(self, "adjust_on", sorted(names, key=repr))
        if not self.task:
            object.__setattr__(self, "task", _task_of(self.constraints, self.y_range))
        if not self.has_safety_test and self.inflation != PUBLISHED_INFLATION:
            raise InputError(
                f"inflation has no effect on {self.variant}, which has no safety test to predict."
            )
        if not self.has_safety_test and self.safety_test is not None:
            raise InputError(
                f"{self.variant} trains on all the rows, and leaves none for algorithm.safety_test. "
                "Name a variant, such as opt."
            )
        self.chosen_variant  # noqa: B018  (choosing it checks it)
        if self.inequality is not None:  # kept, so that copies for other seeds share what it has worked out
            object.__setattr__(self, "inequality", bound_for(self.inequality))
        self.specification.check()
        self.cut_off  # noqa: B018

    @property
    def specification(self) -> ModelSpecification:
        """All that differs between a classifier and a regressor."""
        return _SPECIFICATIONS[self.task](self)

    @property
    def seed(self) -> int:
        return int(self.random_state)

    @property
    def cut_off(self) -> CutOff | None:
        """That makes an audit's scores into decisions."""
        if not self.is_audit:
            return None
        return self.specification.cut_off

    @property
    def names_classes(self) -> bool:
        """Whether some measure does, as PR[high] does."""
        return any(split_name(each.name)[1] is not None for each in formula_measures(self.constraints))

    @property
    def tells_classes_apart(self) -> bool:
        """Whether some measure may, so that the decisions besides the favourable one cannot be joined."""
        return self.names_classes or bool(own_measures_in(self.constraints))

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

    def read(self, X: Any, y: Any, sensitive_features: Any, **roles: Any) -> Sample:
        """These rows, as the options say to read them. `roles` are those of `Columns`."""
        return read_sample(Columns(X, y, sensitive_features, **roles), self)

    def check_measures(self, given: Columns, sample: Sample) -> None:
        """A user's must mean on the rows as they were read what it does on those that were given."""
        has_scores = self.cut_off is not None or self.score_column is not None
        for own in own_measures_in(self.constraints):
            check_reading(own, given, sample, has_scores=has_scores)

    def describe_measures(self, sample: Sample) -> dict[str, str]:
        """By their values, since one name and one file can give two measures."""
        return {
            f"measures.{each.name}": fingerprint_on(each, sample)
            for each in own_measures_in(self.constraints)
        }

    def tested_tables(self, frame: SamplingFrame) -> list[str]:
        """Those that give safety rows."""
        if not frame.unlabelled:
            return [LABELLED]
        return sorted(tables_wanted(self.constraints)) or [UNLABELLED]

    @cached_property
    def rule_key(self) -> str:
        """Equal where the user's rule and operating point are."""
        return repr(
            (self.task, self.specification.describe(), self.specification.is_given or self.specification.loss)
        )

    def describe_rows(self) -> dict[str, Any]:
        """The options that say how rows are read."""
        return {name: getattr(self, name) for name, each in OPTIONS.items() if each.is_about_rows}

    def describe_split(self) -> dict[str, Any]:
        ratio = self.candidate_ratio
        return {"candidate_ratio": ratio if isinstance(ratio, str) else float(ratio), "seed": self.seed}

    def describe(self) -> dict[str, Any]:
        """Flat and complete: on the same rows, options that describe alike give the same result.

        Attempts are stored by it, so an option that is not always here appears only once it is set.
        """
        inequality = self.chosen_inequality
        described = {
            "constraints": "; ".join(map(str, requests_in(self.constraints))),
            "delta": float(self.delta),
            "variant": self.variant,
            "inequality": describe_own(inequality.given)
            if isinstance(inequality, Supplied)
            else inequality.name,
            "use_sensitive": bool(self.use_sensitive),
            **self.describe_split(),
            **self.specification.describe(),
        }
        if self.inflation != PUBLISHED_INFLATION:
            described["inflation"] = float(self.inflation)
        if own := own_measures_in(self.constraints):
            described["measures"] = "; ".join(
                f"{each.name} ({each.author}, {each.low:g} to {each.high:g})" for each in own
            )
        for name in ("selector", "safety_test"):
            if (part := getattr(self, name)) is not None:
                described[name] = describe_own(part)
        return described | self.others()

    def others(self) -> dict[str, Any]:
        """Those that are set and that `describe` has no form for, each as its declared type."""
        known = {*_DESCRIBED, *self.specification.described_options}
        return {
            name: TypeAdapter(option.type).validate_python(getattr(self, name))
            for name, option in OPTIONS.items()
            if name not in known and not option.is_about_rows and getattr(self, name) != option.default
        }


_DESCRIBED = (
    *("constraints", "delta", "variant", "inequality", "use_sensitive"),
    *("candidate_ratio", "random_state", "inflation", "selector", "safety_test", "measures"),
)
_SPECIFICATIONS = {CLASSIFICATION: ClassifierSpecification, REGRESSION: RegressorSpecification}


def _task_of(constraints: Any, y_range: Any) -> str:
    """A regressor's measure with no range is then told to give one."""
    names = {name for each in tables_wanted(constraints).values() for name in each}
    if y_range is not None or (names and names <= set(PREDICTION_MEASURES)):
        return REGRESSION
    return CLASSIFICATION


def default_inequality(variant: Variant, task: str) -> str:
    if bound_for(variant.default_inequality).is_binomial:
        return _SPECIFICATIONS[task].usual_inequality
    return variant.default_inequality


def candidate_share(candidate_ratio: float | str, n_rows: int) -> float:
    """`auto` reads the number of rows alone. `tight` needs few candidates, since the safety rows place its model."""
    if isinstance(candidate_ratio, str):
        return min(0.4, max(0.2, 400 / n_rows))
    return float(candidate_ratio)
