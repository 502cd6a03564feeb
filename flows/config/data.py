"""The `data` settings."""

import os
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, field_validator, model_validator

from fair_seldonian.constraints.binding import reads_every_row

GIVEN_TABLE = "table"  # the name of a DataFrame passed from Python


class DataConfig(BaseModel):
    """The `data` group. Hydra reads `2024` as a number, so names are turned back into text."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    name: Literal["adult", "synthetic", "table"] | None = None
    path: Path | None = None
    sibling: str | None = None
    label: str | None = None
    range: Annotated[list[FiniteFloat], Field(min_length=2, max_length=2)] | None = None
    positive: bool | int | float | str | None = None
    sensitive: str | list[str] | None = None
    drop: list[str] = []
    drop_missing: bool = False
    missing_groups: Literal["error", "keep"] = "error"
    unknown_groups: list[str] | None = None
    missing_labels: Literal["error", "keep"] = "error"
    prediction: str | None = None
    threshold: FiniteFloat | Literal["median"] | None = None
    low_is_positive: bool = False
    score: str | None = None
    cluster: Literal[False] | str | None = None
    count: Literal[False] | str | None = None
    unlabeled: Path | None = None
    unlabeled_rows: Annotated[int, Field(ge=0, le=100_000_000)] | None = None

    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    sheet: str | None = None
    columns: Annotated[list[str], Field(min_length=1)] | None = None

    rows: int | None = None
    features: int | None = None
    group_share: float | None = None
    base_rates: list[float] | None = None
    noise: float | None = None
    seed: int | None = None

    @field_validator("drop", mode="before")
    @classmethod
    def _one_name_is_a_list(cls, value: object) -> object:
        return [] if value is None else [value] if isinstance(value, str | int | float) else value

    @field_validator("unknown_groups", mode="before")
    @classmethod
    def _one_word_is_a_list(cls, value: object) -> object:
        return [value] if isinstance(value, str | int | float) else value

    @field_validator("columns", mode="before")
    @classmethod
    def _names_need_no_brackets(cls, value: object) -> object:
        return value.split(",") if isinstance(value, str) else value

    @field_validator("decimal", mode="before")
    @classmethod
    def _marks_have_names(cls, value: object) -> object:
        return {"point": ".", "comma": ","}.get(value, value) if isinstance(value, str) else value

    @field_validator("path", "unlabeled", mode="before")
    @classmethod
    def _expand_home(cls, value: object) -> object:
        return os.path.expanduser(str(value)) if isinstance(value, str | int | float) else value

    @model_validator(mode="after")
    def _a_file_replaces_the_built_in_table(self) -> Self:
        if self.path is not None and self.name != GIVEN_TABLE:
            self.name = None
            self.path = self.path.parent / self.sibling if self.sibling else self.path
        return self

    def tested_under(self, constraints: object) -> Self:
        """Who has a label often depends on the decision, so a measure that reads none must not lose the others."""
        if self.drop_missing and reads_every_row(constraints):
            return self.model_copy(update={"missing_labels": "keep"})
        return self
