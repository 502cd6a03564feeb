"""A copy of the library gains options by their declarations alone, and the commands must follow."""

import json
import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

DECLARATIONS = """
    shift: float | None = _option(None, "The largest shift.", _TRAINING, example="FACTOR")
    limits: tuple[float, float] = _option((0.0, 1.0), "The two limits.", _TRAINING, key="algorithm.limits")
    rounds: int = _option(1, "How many rounds.", (STUDY,), key="study.rounds")
    cap: int = _option(9, "The largest cell.", _TESTING, key="data.cap")
    trim: bool = _option(False, "Whether to trim.", _TESTING, is_about_rows=True)
"""
# By option: its key, the value as typed, as read, and its MLflow parameter.
TYPED = {
    "shift": ("shift", "5", 5.0, {"shift": "5.0"}),
    "limits": ("algorithm.limits", "[1,2]", [1.0, 2.0], {"limits": "(1.0, 2.0)"}),
    "rounds": ("study.rounds", "3", 3, {"rounds": "3"}),
    "cap": ("data.cap", "4", 4, {"cap": "4", "data.cap": "4"}),
    "trim": ("trim", "true", True, {"trim": "True"}),
}
SCRIPT = """
import json, sys
from fair_seldonian.flows.cli.usage import COMMANDS, help_page
from fair_seldonian.flows.describing import stage_keys
from fair_seldonian.flows.jobs import compose
from fair_seldonian.flows.describing import parameters
from fair_seldonian.flows.config.schema import parse_config
from fair_seldonian.flows.tracking.record import RunRecord

found = {"help": {name: help_page(name) for name in COMMANDS}}
for name, typed in json.loads(sys.argv[1]).items():
    request = compose(["data=synthetic", "data.rows=200", *typed])
    with request.inputs():
        (job,) = request.jobs
        record = RunRecord.from_yaml(RunRecord.of(job).to_yaml().encode())
        found[name] = {
            "read": getattr(job.options(), name, None),
            "restored": getattr(parse_config(record.config).options(), name, None),
            "keys": stage_keys(job)._asdict(),
            "parameters": parameters(job),
        }
    try:
        job.config.refuse_training_keys("audit", "")
    except ValueError:
        found[name]["is_refused"] = True
print(json.dumps(found))
"""


@pytest.fixture(scope="module")
def found(copy_package, tmp_path_factory):
    folder = tmp_path_factory.mktemp("copy")
    options = copy_package(folder) / "declarations.py"
    before, first, after = options.read_text(encoding="utf-8").partition("\n    delta: float = _option(")
    assert first
    options.write_text(before + DECLARATIONS + first + after, encoding="utf-8")
    typed = {"unset": []} | {name: [f"{key}={value}"] for name, (key, value, *_) in TYPED.items()}
    finished = subprocess.run(
        [sys.executable, "-c", SCRIPT, json.dumps(typed)],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(folder)},
        capture_output=True,
        text=True,
    )
    assert finished.returncode == 0, finished.stderr
    return json.loads(finished.stdout)


@pytest.mark.parametrize("name", TYPED)
def test_it_is_read_recorded_and_logged(found, name):
    _, _, value, logged = TYPED[name]
    assert found[name]["read"] == found[name]["restored"] == value
    assert found[name]["parameters"] == found["unset"]["parameters"] | logged


@pytest.mark.parametrize("name", TYPED)
@pytest.mark.parametrize("stage", ["selection", "safety"])
def test_it_tells_cached_results_apart(found, name, stage):
    assert found[name]["keys"][stage] != found["unset"]["keys"][stage]


def test_it_is_in_the_help_of_the_commands_that_take_it(found):
    pages = {name: " ".join(page.split()) for name, page in found["help"].items()}
    takers = {
        "shift=FACTOR The largest shift": {"train", "study", "plan"},
        "algorithm.limits=[0.0,1.0] The two limits": {"train", "study", "plan"},
        "study.rounds=1 How many rounds": {"study"},
        "data.cap=9 The largest cell": {"train", "study", "plan", "audit"},
        "trim=false Whether to trim": {"train", "study", "plan", "audit"},
    }
    assert {line: {name for name, page in pages.items() if line in page} for line in takers} == takers


def test_an_audit_refuses_it_only_if_it_is_set_and_is_for_training(found):
    refused = {name for name in ["unset", *TYPED] if found[name].get("is_refused")}
    assert refused == {"shift", "limits", "rounds"}
