"""What jobs and their folders are called. conf/config.yaml gives Hydra the same folders."""

import os
import re
from dataclasses import dataclass
from typing import Any

from omegaconf import DictConfig, OmegaConf

from fair_seldonian.options import BASELINES
from fair_seldonian.study.configuration import UNREAD_BY_BASELINES, label_of
from fair_seldonian.variants import VARIANTS

from .origin import without_secrets
from .schema import fresh_name


@dataclass(frozen=True)
class Naming:
    """A label is the algorithm, and then the job's value for each key that is not `fixed`."""

    fixed: frozenset[str] = frozenset()
    digits: int = 1  # of a job's number

    def label(self, composed: DictConfig, hydra: Any) -> str:
        return label_of(algorithm_label(composed, hydra), self.swept(composed, hydra))

    def swept(self, composed: DictConfig, hydra: Any) -> dict[str, str]:
        """Without the keys that the job does not read, so that a baseline has one label."""
        name, selector = (OmegaConf.select(composed, f"algorithm.{key}") for key in ("name", "selector"))
        unread = UNREAD_BY_BASELINES if name in BASELINES and selector is None else ()
        return {
            key: without_secrets(value[1:-1] if value[:1] in ("'", '"') else value)
            for key, value in typed_values(hydra).items()
            if key not in self.fixed and key != "algorithm" and not key.startswith(unread)
        }


def register_folder_names(command: str, naming: Naming) -> None:
    fresh, working_folder = fresh_name(command), os.getcwd()

    def results_folder(out: object, home: object) -> str:
        """`out`, or a name in `home` that no other command has."""
        chosen = os.path.join(str(home), "runs", fresh) if out is None else str(out)
        return os.path.normpath(os.path.join(working_folder, os.path.expanduser(chosen)))

    def job_folder(number: int, *, _root_: DictConfig) -> str:
        return f"{number:0{naming.digits}}-{slug(naming.label(_root_, _root_.hydra))}"

    for resolver in (results_folder, job_folder):
        OmegaConf.register_new_resolver(resolver.__name__, resolver, replace=True)


def algorithm_label(composed: DictConfig, hydra: Any) -> str:
    """A preset is called after its file, whichever variant it names."""
    file = hydra.runtime.choices.get("algorithm")
    is_preset = isinstance(file, str) and file not in (*VARIANTS, *BASELINES)
    return file if is_preset else str(OmegaConf.select(composed, "algorithm.name", default="tight"))


def typed_values(hydra: Any) -> dict[str, str]:
    overrides = OmegaConf.to_container(hydra.overrides.task)
    return dict(str(each).lstrip("+").partition("=")[::2] for each in overrides or ())


def slug(label: str) -> str:
    return re.sub(r"[^\w.]+", "-", label, flags=re.ASCII)[:80].strip("-.")
