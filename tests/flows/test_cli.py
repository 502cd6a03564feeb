import re
import socket
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from fair_seldonian import flows
from fair_seldonian.declarations import options_of
from fair_seldonian.flows.cli import main
from fair_seldonian.flows.cli.usage import COMMANDS
from fair_seldonian.flows.config.schema import Config
from fair_seldonian.flows.services import is_this_machine

FILE = ("data.path=loans.csv", "data.label=repaid", "data.sensitive=sex")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [f"{row},{'FM'[row % 2]},{row % 3 % 2}" for row in range(60)]
    Path("loans.csv").write_text("\n".join(["income,sex,repaid", *rows]))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "clear-cache"),
        (("train", "delta=1"), "delta=1: it should be less than 1"),
        (("train", "delta=nan"), "delta=nan"),
        (("train", "seed=-1"), "seed=-1"),
        (("train", "constraint.epsilom=0.1"), "Did you mean constraint.epsilon?"),
        (("train", "epsilon=0.1"), "Did you mean constraint.epsilon?"),
        (("audit", "data.threshold=5"), "Unknown setting data.threshold. Did you mean threshold?"),
        (("audit", "+data.threshold=5"), "Unknown setting data.threshold. Did you mean threshold?"),
        (("audit", "data.low_is_positive=true"), "Did you mean low_is_positive?"),
        (("monitor", "++data.low_is_positive=true"), "Did you mean low_is_positive?"),
        (("train", "data.missing_groups=keep"), "Did you mean missing_groups?"),
        (("train", "+colour=red"), "Unknown setting colour"),
        (("train", "algorithm=best"), "Choose from: affine, base, bound"),
        (("train", "algorithm.inequality=markov"), "markov"),
        (("train", "algorithm=base,opt"), "add -m"),
        (("train", "algorithm=unconstrained"), "baseline with no safety test"),
        (("train", "loans.csv"), "Expected key=value"),
        (("train", "seed=[1"), "Cannot read"),
        (("train", "out=${nowhere}"), "nowhere"),
        (("train", "out=loans.csv"), "is a file"),
        (("train", "home=loans.csv/state"), "is a file"),
        (("train", "home=what?"), "Choose another home="),
        (("train", "--config-dir", "absent"), "no folder absent"),
        (("train", "estimator=boosting", "estimator.depth=3"), "depth"),
        (("train", "estimator=boosting", "estimator.max_depth=-3"), "max_depth"),
        (("train", "constraint=disparate_impact", "constraint.epsilon=0.1"), "takes constraint.ratio"),
        (("train", "constraint.expression=PR(Male) <= 0.5", "constraint.epsilon=0.1"), "no effect"),
        (("train", "constraint.expression=PR(Male) <="), "PR(Male) <="),
        (("train", *FILE), "constraint=demographic_parity"),
        (("train", *FILE, "constraint.epsilon=0.1"), "constraint=demographic_parity"),
        (("train", *FILE, "constraint=error_rate", "data.label=paid"), "paid"),
        (("train", *FILE, "constraint=error_rate", "constraint.groups=[F,X]"), "X"),
        (("train", "-m", "delta=0.05,2"), "delta=2"),
        (("train", "-m", "seed=1,1"), "same job twice"),
        (("train", "-m", "out=a,b"), "one out="),
        (("train", "-m", "seed=1,2", "out=r/${seed}"), "one out="),
        (("train", "-m", "home=a,b"), "one home="),
        (("train", "-m", "seed=range(0,0)"), "no jobs"),
        (("train", "-m", "seed=range(2000)"), "limit"),
        (("study", *FILE, "-m", "constraint=error_rate,default"), "In the job for tight, default"),
        (("train", "algorithm.inflation=1"), "no effect on tight"),
        (("train", "algorithm=base", "algorithm.inflation=-1"), "0 or more"),
        (("study", "algorithm=unconstrained", "algorithm.inflation=1"), "no effect on unconstrained"),
        (("study", "study.objective=speed"), "useful_rate"),
        (("train", "-m", "hydra/sweeper=optuna", "seed=1,2"), "voids the promise"),
        (("train", "-m", "delta=interval(0.01,0.1)"), "needs a sweeper that samples"),
        (("study", "-m", "hydra/sweeper=optuna", "algorithm=tight,best"), "no algorithm=best"),
        (("study", "hydra/sweeper=optuna"), "add -m"),
        (("study", "hydra/launcher=joblib"), "add -m"),
        (("study", "hydra.sweep.dir=there"), "add -m"),
        (("study", "-m", "hydra.run.dir=there"), "use hydra.sweep.dir"),
        (("study", "-m", "hydra.job.name=a,b"), "cannot be swept"),
        (("study", "-m", "seed=1,2", "hydra.sweep.subdir=same"), "same folder"),
        (("study", "-m", "seed=1,2", "hydra.sweep.subdir=../${seed}"), "inside the sweep's"),
        (("study", "-m", "seed=1,2", "out=s1", "hydra.sweep.dir=loans.csv"), "is a file"),
        (("audit", "hydra.run.dir=there"), "no effect on audit"),
        (("schedule", "-m", "schedule.interval=9", "hydra/launcher=joblib"), "no effect on schedule"),
        (("study", "study.trials=0"), "study.trials=0"),
        (("study", "study.sizes=[]"), "study.sizes"),
        (("study", "executor=dask"), "executor.address="),
        (("study", "executor.address=tcp://127.0.0.1:8786"), "needs executor=dask"),
        (("schedule",), "schedule.interval="),
        (("schedule", "schedule.cron=at two"), "minute, hour"),
        (("schedule", "schedule.cron=0 2 * * *", "schedule.timezone=Mars"), "Mars"),
        (("audit", "-m", "seed=1,2"), "audit takes one configuration"),
    ],
)
def test_bad_input_exits_2_before_anything_starts(arguments, message, capsys):
    assert main(arguments) == 2
    assert message in capsys.readouterr().err
    assert [path.name for path in Path().iterdir()] == ["loans.csv"]


@pytest.mark.parametrize(
    ("options", "shown"),
    [
        (["--cfg", "hydra"], "job_folder"),
        (["--cfg", "all", "-m", "seed=1,2"], "candidate_ratio"),
        (["--info", "searchpath"], "pkg://fair_seldonian.conf"),
        (["--info"], "OptunaSweeper"),
    ],
)
def test_hydra_shows_what_it_has_and_runs_nothing(options, shown, capsys):
    assert main(["study", *options]) == 0
    assert shown in capsys.readouterr().out
    assert [path.name for path in Path().iterdir()] == ["loans.csv"]


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("multirun.yaml", ["out=theirs"]),
        ("multirun.yaml", ["out=ours", "hydra.sweep.dir=theirs"]),
        ("optimization_results.yaml", ["out=theirs", "hydra/sweeper=optuna"]),
    ],
)
def test_a_sweeper_replaces_no_file_of_the_users(name, settings, capsys):
    Path("theirs").mkdir()
    Path("theirs", name).write_text("mine")
    assert main(["study", "-m", "seed=1,2", *settings]) == 2
    assert f"{name} was not written by" in capsys.readouterr().err


def test_a_file_with_a_key_in_the_wrong_section_is_told_the_right_one(capsys):
    Path("mine/data").mkdir(parents=True)
    Path("mine/data/log.yaml").write_text("path: loans.csv\nmissing_groups: keep")
    assert main(["audit", "--config-dir=mine", "data=log"]) == 2
    assert "Unknown setting data.missing_groups. Did you mean missing_groups?" in capsys.readouterr().err


def test_a_port_in_use_is_refused(capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert main(["ui", f"ui.mlflow_port={taken.getsockname()[1]}"]) == 2
    assert "in use" in capsys.readouterr().err


def test_a_remote_cluster_is_told_from_a_local_one_by_its_address():
    assert all(map(is_this_machine, ["tcp://127.0.0.1:8786", "localhost:8786", "tls://[::1]:1"]))
    assert not any(map(is_this_machine, ["tcp://203.0.113.9:8786", "scheduler.invalid:8786"]))


def printed(arguments, capsys):
    with pytest.raises(SystemExit) as stop:
        main(arguments)
    assert stop.value.code == 0
    return capsys.readouterr().out


def test_version_and_the_list_of_commands(capsys):
    assert printed(["--version"], capsys) == f"fair-seldonian {version('fair-seldonian-pipeline')}\n"
    listing = printed(["--help"], capsys)
    assert all(f"\n  {name} " in listing for name in COMMANDS)


def all_keys():
    for name, value in Config().model_dump().items():
        yield name
        yield from (f"{name}.{inner}" for inner in (value if isinstance(value, dict) else ()))


@pytest.mark.parametrize("name", COMMANDS)
def test_help_names_only_real_keys(name, capsys):
    named = set(re.findall(r"(?<![\w.])([a-z_.]+)=", printed([name, "--help"], capsys)))
    assert named - {"key"}
    estimators_own = {"estimator.max_depth", "estimator._target_", "estimator.filename"}
    assert named - {"key", "experiment", *estimators_own} <= set(all_keys())


@pytest.mark.parametrize(
    ("name", "takers"),
    [
        ("train", ["classifier", "regressor"]),
        ("study", ["classifier", "regressor", "study"]),
        ("plan", ["plan"]),
        ("audit", ["audit"]),
        ("monitor", ["monitor"]),
    ],
)
def test_help_names_each_option_that_the_command_takes(name, takers, capsys):
    page = printed([name, "--help"], capsys)
    keys = {each.command_line_key.removesuffix(".name") for taker in takers for each in options_of(taker)}
    assert [key for key in keys if f"\n  {key}=" not in page] == []
    assert max(map(len, page.splitlines())) <= 110


def test_the_reference_lists_every_key():
    reference = (Path(__file__).parents[2] / "docs" / "reference.md").read_text(encoding="utf-8")
    # A group's `name` is set by choosing the group.
    assert [key for key in all_keys() if f"`{key}" not in reference and not key.endswith(".name")] == []


def test_help_imports_no_library():
    script = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); from fair_seldonian.flows.cli import main"
    printed = subprocess.run(
        [sys.executable, "-c", f"{script}; main(['study', '--help'])"], capture_output=True, text=True
    )
    imported = set(printed.stdout.splitlines()[-1].split())
    assert "fair_seldonian.declarations" in imported and "study.trials=50" in printed.stdout
    assert not imported & {"numpy", "pydantic", "hydra", "prefect", "mlflow", "rich"}


def test_private_interfaces_stand_in_one_file():
    public = {
        "prefect": "artifacts cache_policies context events exceptions flow_engine futures runner runtime schedules "
        "settings states task_runners types.entrypoint",
        "mlflow": "entities exceptions models pyfunc types",
    }
    allowed = {*public, *(f"{name}.{each}" for name, modules in public.items() for each in modules.split())}
    imports = r"^ *(?:from|import) ((?:prefect\b|mlflow\b|hydra\._)[\w.]*)"
    private = {
        path.name
        for path in Path(flows.__file__).parent.rglob("*.py")
        for module in re.findall(imports, path.read_text(), re.M)
        if module not in allowed
    }
    assert private == {"internals.py"}
