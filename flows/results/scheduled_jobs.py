"""What `schedule` leaves in `home` for its runs. YAML, since JSON would turn class_weight's keys into text."""

from pathlib import Path, PurePath
from typing import Literal, Self

import yaml
from pydantic import BaseModel

from fair_seldonian.files import write_text
from fair_seldonian.migrations.configs import lift_schedule

from ..jobs import Job


class _Dumper(yaml.SafeDumper):
    pass


_Dumper.add_multi_representer(PurePath, lambda dumper, path: dumper.represent_str(str(path)))


class ScheduledJobs(BaseModel):
    format_version: Literal[3]
    jobs: list[Job]  # each one's folder is relative to the scheduled run's
    notes: list[str]

    def write(self, path: Path) -> None:
        write_text(path, yaml.dump(self.model_dump(exclude_defaults=True), Dumper=_Dumper, sort_keys=False))

    @classmethod
    def read(cls, path: Path) -> Self:
        stored = yaml.safe_load(path.read_bytes())
        return cls.model_validate(lift_schedule(stored) if stored["format_version"] < 3 else stored)
