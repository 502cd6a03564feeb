"""From the `data` settings to a Dataset."""

from pathlib import Path
from typing import Literal

import pandas as pd
from pydantic import BaseModel, ConfigDict, field_validator

from fair_seldonian.data.builtin import load_adult, make_synthetic
from fair_seldonian.data.dataset import Dataset, make_dataset

_BUILT_IN_ROLES = {"adult": ("income", ">50K", "sex"), "synthetic": ("label", 1, "group")}
_SYNTHETIC_KEYS = ("rows", "features", "group_share", "base_rates", "noise", "seed")


class DataConfig(BaseModel):
    """The `data` group. Hydra reads `2024` as a number, so names are turned back into text."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    name: Literal["adult", "synthetic"] | None = None
    path: Path | None = None
    label: str | None = None
    positive: bool | int | float | str | None = None
    sensitive: str | list[str] | None = None
    drop: list[str] = []
    drop_missing: bool = False
    prediction: str | None = None
    threshold: float | None = None

    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    sheet: str | None = None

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


def load_dataset(config: DataConfig) -> Dataset:
    roles: tuple = (None, None, None)
    if config.path is not None:
        frame = pd.read_csv(config.path)
    elif config.name == "adult":
        frame, roles = load_adult(), _BUILT_IN_ROLES["adult"]
    else:
        frame = make_synthetic(**config.model_dump(include=set(_SYNTHETIC_KEYS), exclude_none=True))
        roles = _BUILT_IN_ROLES["synthetic"]
    label, sensitive = config.label or roles[0], config.sensitive or roles[2]
    names = [sensitive] if isinstance(sensitive, str) else sensitive
    positive = roles[1] if config.positive is None else config.positive
    features = frame.drop(columns=[label, *names, *config.drop])
    return make_dataset(features, frame[label], frame[names], pos_label=positive)
