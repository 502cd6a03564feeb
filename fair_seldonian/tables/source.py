"""Where a table is, how to open it, and which of its columns have which roles."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from ..constraints.resolution import reads_every_row
from ..data.builtin import load_adult, make_synthetic
from ..declarations import KEEP
from ..errors import InputError
from ..options import Options
from ..spelling import fold
from .limits import check_shape
from .table import Table, read_table

_BUILT_IN_ROLES = {"adult": ("income", ">50K", "sex"), "synthetic": ("label", 1, "group")}
_SYNTHETIC_KEYS = {"rows", "features", "group_share", "base_rates", "noise", "seed"}
_READING_KEYS = {"separator", "decimal", "encoding", "sheet", "columns"}
GIVEN_TABLE = "table"  # the name of a DataFrame passed from Python


class DataSource(BaseModel):
    """The command line's `data` group. There `2024` arrives as a number, so names are turned back into text."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    name: Literal["adult", "synthetic", "table"] | None = None
    path: Path | None = None
    source: dict[str, Any] | None = None  # a function and its arguments. The flows call it.
    sibling: str | None = None
    label: str | None = None
    sensitive: str | list[str] | None = None
    control: str | list[str] | None = None
    weight: str | None = None
    drop: list[str] = []
    drop_missing: bool = False
    prediction: str | None = None
    cluster: Literal[False] | str | None = None
    count: Literal[False] | str | None = None
    unlabeled: Path | None = None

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
    def _columns_to_drop(cls, value: object) -> object:
        if value is None:
            return []
        return [value] if isinstance(value, str | int | float) else value

    @field_validator("columns", mode="before")
    @classmethod
    def _names_need_no_brackets(cls, value: object) -> object:
        return value.split(",") if isinstance(value, str) else value

    @field_validator("decimal", mode="before")
    @classmethod
    def _marks_have_names(cls, value: object) -> object:
        return {"point": ".", "comma": ","}.get(str(value), value)

    @field_validator("path", "unlabeled", mode="before")
    @classmethod
    def _expand_home(cls, value: object) -> object:
        if isinstance(value, str | int | float):
            return os.path.expanduser(str(value))
        return value

    @field_validator("source", mode="before")
    @classmethod
    def _a_name_has_no_arguments(cls, value: object) -> object:
        return {"_target_": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _a_file_replaces_the_built_in_table(self) -> Self:
        if self.source is not None:
            if self.path is not None or self.name == GIVEN_TABLE:
                raise ValueError("data.source takes the place of data.path and table=. Give only one of them")
            if not isinstance(self.source.get("_target_"), str):
                raise ValueError(
                    "a source needs a _target_ that names its function, as in {_target_: mine.rows}"
                )
            self.name = None
        if self.path is not None and self.name != GIVEN_TABLE:
            self.name = None
            if self.sibling:
                self.path = self.path.parent / self.sibling
        return self

    @property
    def title(self) -> str:
        """In a message."""
        if self.source is not None:
            return f"the source {self.source['_target_']}"
        if self.is_built_in:
            return f"data={self.name}"
        return str(self.path or GIVEN_TABLE)

    @property
    def short_name(self) -> str:
        """In a run's name and a figure's title."""
        if self.source is not None:
            return str(self.source["_target_"]).rpartition(".")[2]
        return str(self.name) if self.path is None else self.path.name

    @property
    def is_built_in(self) -> bool:
        return self.path is None and self.source is None and self.name != GIVEN_TABLE

    @property
    def sensitive_names(self) -> list[str]:
        return [self.sensitive] if isinstance(self.sensitive, str) else self.sensitive or []

    @property
    def control_names(self) -> list[str]:
        return [self.control] if isinstance(self.control, str) else self.control or []

    def open(self, wanted: Sequence[str], task: str, given: pd.DataFrame | None = None) -> Table:
        """The `wanted` columns show which row is the header."""
        if self.path is not None:
            return read_table(self.path, wanted, **self.model_dump(include=_READING_KEYS))
        if self.columns:
            raise InputError("data.columns names the columns of a file with no header. Set data.path too.")
        settings = self.model_dump(include=_SYNTHETIC_KEYS, exclude_none=True)
        if self.name == "synthetic":
            check_shape(self.rows or 0, (self.features or 0) + 2)
            return Table.from_frame(make_synthetic(**settings, task=task))
        if settings:
            raise InputError(f"data.{min(settings)} is a setting of data=synthetic only.")
        if self.is_built_in:
            return Table.from_frame(load_adult())
        if given is None and self.source is not None:
            raise InputError("this command reads files only. Give data.path.")
        if given is None:
            raise InputError("only run_train and run_study can be given one, as table=.")
        return Table.from_frame(given)

    def second_table(self) -> "DataSource":
        """That of the unlabelled rows."""
        if self.label is None:
            raise InputError("With no data.label, every row is unlabelled: give them all as data.path.")
        alike = self.model_dump(
            include={"sensitive", "drop_missing", "cluster", "count", "separator", "decimal", "encoding"}
        )
        return DataSource(path=self.unlabeled, **alike)

    def beside(self, other: Path | dict[str, Any]) -> "DataSource":
        """A file that is opened as this one is, or another source."""
        if isinstance(other, dict):
            return DataSource(source=other)
        return DataSource(path=other, **self.model_dump(include=_READING_KEYS - {"sheet"}))

    def with_defaults(self, options: Options) -> tuple[Self, Options]:
        """A built-in table knows its roles."""
        if not self.is_built_in:
            return self, options
        if self.name is None:
            raise InputError(
                "No data is given. Set data.path to a file, or use data=adult or data=synthetic."
            )
        label, positive, sensitive = _BUILT_IN_ROLES[self.name]
        if fold(self.label or label) == label:
            options = options.specification.with_usual_positive(positive)
        roles = {
            "label": self.label or label,
            "sensitive": sensitive if self.sensitive is None else self.sensitive,
        }
        return self.model_copy(update=roles), options

    def for_a_test(self, options: Options) -> Options:
        """Who has a label often depends on the decision, so a measure that reads none must not lose the others."""
        if self.drop_missing and reads_every_row(options.constraints):
            return replace(options, missing_labels=KEEP)
        return options
