"""From the `constraint` settings to what the library takes as `constraints=`."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, field_validator

import fair_seldonian
from fair_seldonian.constraints.builders import MEASURES_BY_BUILDER, ON_EACH_GROUP, is_for_regression
from fair_seldonian.errors import InputError

Group = bool | int | float | str | dict[str, bool | int | float | str]
BUILDER_OPTIONS = ("epsilon", "ratio", "groups", "reference", "intersect", "min_share")


class ConstraintConfig(BaseModel):
    """One builder with its options, an expression, or a list of those."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    name: str | None = None
    epsilon: float | None = None
    ratio: float | None = None
    groups: list[Group] | None = None
    reference: Group | None = None
    intersect: bool | Literal["both"] = False
    min_share: float | None = None
    expression: str | None = None
    all_of: list["ConstraintConfig"] | None = None

    @field_validator("name")
    @classmethod
    def _a_builder(cls, name: str | None) -> str | None:
        if name not in (None, "default", *MEASURES_BY_BUILDER):
            raise ValueError(f"it should be default or one of {', '.join(MEASURES_BY_BUILDER)}")
        return name

    @field_validator("all_of", mode="before")
    @classmethod
    def _text_is_an_expression(cls, items: object) -> object:
        if not isinstance(items, list):
            return items
        return [{"expression": item} if isinstance(item, str) else item for item in items]

    @property
    def chosen(self) -> bool:
        return not (self.name is None and self.expression is None and self.all_of is None)

    @property
    def title(self) -> str:
        """A few words for run names and figure titles."""
        if self.expression is not None:
            return self.expression if len(self.expression) <= 60 else f"{self.expression[:57]}..."
        if self.all_of is not None:
            return f"{len(self.all_of)} constraints"
        if self.name in (None, "default"):
            return "default constraint"
        tolerance = self.ratio if self.name == "disparate_impact" else self.epsilon
        return f"{self.name}".replace("_", " ") + ("" if tolerance is None else f" {tolerance:g}")

    def build(self) -> Any:
        """None stands for the default string. An expression replaces whatever else is selected."""
        if self.expression is not None:
            return self.expression
        options = {
            key: value
            for key in BUILDER_OPTIONS
            if (value := getattr(self, key)) is not None and (key != "intersect" or value)
        }
        if self.all_of is not None:
            return self._build_list(self.all_of, options)
        if self.name is None or self.name == "default":
            if options:
                raise InputError(
                    f"constraint.{next(iter(options))} is an option of the builders, and none is "
                    "selected. Add one, for example constraint=demographic_parity."
                )
            return None
        tolerance, other = ("ratio", "epsilon") if self.name == "disparate_impact" else ("epsilon", "ratio")
        if other in options:
            raise InputError(f"{self.name} takes constraint.{tolerance}, not constraint.{other}.")
        if self.name in ON_EACH_GROUP and "reference" in options:
            raise InputError(f"{self.name} compares no groups, so it takes no constraint.reference.")
        if is_for_regression(self.name) and tolerance not in options:
            raise InputError(
                f"{self.name} needs constraint.epsilon, which is in the label's units and so has no default."
            )
        return getattr(fair_seldonian, self.name)(**options)

    def _build_list(self, items: list["ConstraintConfig"], options: dict[str, Any]) -> list[Any]:
        if self.name is not None or options:
            clash = "name" if self.name is not None else next(iter(options))
            raise InputError(f"constraint.{clash} cannot be set beside constraint.all_of: put it in an item.")
        if not items:
            raise InputError("constraint.all_of is empty.")
        for item in items:
            if item.all_of is not None or (item.name in (None, "default")) == (item.expression is None):
                raise InputError(
                    "Each item of constraint.all_of is either an expression or a builder's name "
                    "with its options, such as {name: demographic_parity, epsilon: 0.05}."
                )
        return [item.build() for item in items]
