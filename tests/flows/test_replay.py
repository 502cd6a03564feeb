import json
import subprocess
from pathlib import Path

import pandas as pd
import pytest
import yaml
from mlflow.entities import Dataset, DatasetInput, Param, Run, RunData, RunInfo, RunInputs, RunTag

from fair_seldonian import InputError, load_adult
from fair_seldonian.certificate import Certificate
from fair_seldonian.flows.cli import main
from fair_seldonian.flows.config.origin import commit_in
from fair_seldonian.flows.config.schema import parse_config
from fair_seldonian.flows.describing import parameters
from fair_seldonian.flows.jobs import Job, compose, fresh_inputs
from fair_seldonian.flows.replay import (
    Original,
    certificate_differences,
    check_restored,
    migrated_record,
    restore_job,
    trial_differences,
)
from fair_seldonian.flows.tracking.record import RunRecord

FIXTURES = Path(__file__).parents[1] / "fixtures"
STORED = (FIXTURES / "replay" / "record.yaml").read_text()
CERTIFICATE = Certificate.from_json((FIXTURES / "format-2" / "tree" / "certificate.json").read_text())
TRIALS = pd.DataFrame({"n": [10, 10, 20], "trial": [0, 1, 0], "true_g": [0.1, None, 0.3], "fit_seconds": 1.0})


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def record_of(*overrides):
    request = compose(["data=synthetic", "data.rows=200", *overrides])
    with request.inputs():
        return RunRecord.of(request.jobs[0])


def restored(*typed, result=CERTIFICATE, **config):
    record = RunRecord.from_yaml(STORED.encode())
    record.config |= {"data": {"name": "synthetic"}, **config}
    record = RunRecord.from_yaml(record.to_yaml().encode())
    return restore_job(Original(None, record, result), compose(typed, "replay").jobs[0], Path("again"))


def test_the_commit_is_the_working_folders(monkeypatch):
    def git(*command):
        author = ["-c", "user.name=A", "-c", "user.email=a@example.org", "-c", "commit.gpgsign=false"]
        return subprocess.run(["git", *author, *command], check=True, capture_output=True, text=True).stdout

    def found():
        with fresh_inputs([]):
            return (commit := commit_in(Path.cwd())) and (commit.id, commit.dirty)

    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(Path.cwd().parent))
    assert found() is None
    git("init")
    assert found() is None
    Path("tracked").write_text("one")
    git("add", "tracked")
    git("commit", "-m", "One")
    Path("a result").touch()
    assert found() == (git("rev-parse", "HEAD").strip(), False)
    Path("tracked").write_text("edited")
    assert found()[1]
    monkeypatch.setenv("PATH", "")
    assert found() is None


def test_no_secret_is_recorded():
    address = "postgresql://ann:hun@ter2@127.0.0.1/db?sslmode=on&password=hunter2"
    request = compose(
        [
            *("data=synthetic", "data.rows=200", "+hydra.job.env_set.TOKEN=hunter2"),
            *("executor=dask", "executor.address=tcp://ann:hunter2@127.0.0.1:1"),
            f"algorithm.selector={{_target_:types.SimpleNamespace,store:'{address}'}}",
        ]
    )
    with request.inputs():
        job = request.jobs[0]
        texts = [RunRecord.of(job).to_yaml(), str(parameters(job)), str(job.origin)]
    assert all("ter2" not in text and "127.0.0.1/db?sslmode=on" in text for text in texts)


def test_a_jobs_origin_reaches_a_firing():
    job = compose(["seed=1,2"], multirun=True, config_dir=Path()).jobs[0]
    origin = Job.model_validate_json(job.model_dump_json(exclude_defaults=True)).origin
    assert (origin.overrides, origin.multirun, origin.code_folders) == (["seed=1,2"], True, [Path.cwd()] * 2)


def test_a_stored_record_with_keys_that_have_left_data_opens():
    stored = yaml.safe_load(STORED)
    stored["config"]["data"] |= {
        "score": "risk",
        "threshold": 5,
        "low_is_positive": True,
        "missing_groups": "keep",
    }
    record = RunRecord.from_yaml(yaml.safe_dump(stored).encode())
    config = parse_config(record.config)
    assert (config.threshold, config.low_is_positive, config.missing_groups) == (5, True, "keep")


def test_a_stored_record_opens():
    job = restored()
    assert job.options().estimator.class_weight == {0: 1, 1: 2}
    assert job.config.constraint.epsilon == 0.3 and job.command == "train"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        *((each, "damaged") for each in ("", "[1]", "{", STORED[:300], STORED + "a: &a [1]\nb: *a")),
        (STORED + "a: !!python/name:os.getcwd ''", "damaged"),
        ("format_version: 4", "newer release"),
    ],
)
def test_other_content_is_refused(content, message):
    with pytest.raises(InputError, match=message):
        RunRecord.from_yaml(content.encode())


def test_a_record_chooses_no_folder_and_no_cluster():
    theirs = {
        "out": "/theirs",
        "home": "/theirs",
        "executor": {"name": "dask", "address": "tcp://127.0.0.1:1"},
    }
    config = restored("home=mine", **theirs).config
    assert (config.out, config.home, config.executor.name) == (None, Path("mine").absolute(), "local")


FOREST = {"_target_": "sklearn.ensemble.RandomForestClassifier"}


@pytest.mark.parametrize(
    ("config", "names"),
    [
        ({"estimator": {"_target_": "sklearn.svm.SVC"}}, "sklearn.svm.SVC"),
        ({"estimator": FOREST | {"class_weight": [{"_target_": "numpy.ones"}]}}, "numpy.ones"),
        ({"algorithm": {"selector": {"_target_": "mine.Own"}}, "trusted": ["mine.Own"]}, "mine.Own"),
        (
            {"estimator": {"C": {"_target_": "hydra.utils.get_method", "path": "a.b"}}},
            "a.b,hydra.utils.get_method",
        ),
    ],
)
def test_named_code_needs_trust(config, names):
    with pytest.raises(InputError) as refusal:
        restored("trusted=[other.Class]", **config)
    assert f"'trusted=[{names}]'" in str(refusal.value) and "'/project'" in str(refusal.value)
    restored(f"trusted=[{names}]", **config)


@pytest.mark.parametrize(
    ("typed", "config", "message"),
    [
        ((), {"estimator": FOREST | {"criterion": "${oc.env:HOME}"}}, "never resolved"),
        ((), {"estimator": {"_target_": ["a.b"]}}, "does not plainly name"),
        (("trusted=[__main__.Own]",), {"estimator": {"_target_": "__main__.Own"}}, "script or a notebook"),
        (("data.path=rows.csv",), {}, "used data=synthetic"),
    ],
)
def test_what_cannot_be_restored(typed, config, message):
    with pytest.raises(InputError, match=message):
        restored(*typed, **config)


def test_text_outside_the_parts_stays_text():
    assert (
        restored(data={"name": "synthetic", "label": "${home}"}, estimator=FOREST).config.data.label
        == "${home}"
    )


def test_searched_sizes_are_those_that_were_found():
    assert restored(result=TRIALS, study={"sizes": "auto"}).config.study.sizes == [10, 20]
    assert restored(result=TRIALS, study={"sizes": [10, 20, 30]}).config.study.sizes == [10, 20, 30]


def test_each_change_is_named():
    then = record_of()
    assert RunRecord.from_yaml(then.to_yaml().encode()) == then
    assert record_of().changes_since(then) == []
    assert record_of("data.seed=5").changes_since(then)[0].startswith("the data: 200 rows")
    assert then.changes_since(then.model_copy(update={"code_digest": "0"})) == ["this library's code"]
    older = then.model_copy(update={"versions": then.versions | {"pandas": "0.1"}})
    assert then.changes_since(older) == [f"pandas: 0.1 then, {pd.__version__} now"]


def test_trials_differ_in_anything_but_time():
    assert trial_differences(TRIALS, TRIALS[::-1].assign(fit_seconds=2.0, later_column=1)) == []
    assert trial_differences(TRIALS, TRIALS.assign(true_g=[0.1, 0.2, 0.3 + 1e-16])) == [
        "true_g in 2 of 3 trials, first at n=10, trial 1: nan then, 0.2 now"
    ]
    assert "2 stored trials are not the 3" in trial_differences(TRIALS[:2], TRIALS)[0]
    assert trial_differences(TRIALS, TRIALS.drop(columns="true_g")) == ["true_g: no longer measured"]


def test_certificates_differ_in_anything_but_their_circumstances():
    note = {"code": "sheet_read", "figures": {"sheet": "May"}}
    later = CERTIFICATE.to_dict() | {"attempts": 9, "versions": {}, "notes": [note]}
    assert (
        certificate_differences(CERTIFICATE, Certificate.from_json(json.dumps(later)), ["Read sheet 'May'."])
        == []
    )
    later["evidence"]["counts"][1][0][2] += 1
    differences = certificate_differences(CERTIFICATE, Certificate.from_json(json.dumps(later)), [])
    assert differences == [
        """notes: [] then, ["Read sheet 'May'."] now""",
        "evidence.counts[1][0][2]: 25 then, 26 now",
    ]


def first_release_job(**changed):
    load_adult().head(300).to_csv("a.csv", index=False)
    params = json.loads((FIXTURES / "replay" / "first-release-params.json").read_text()) | changed
    dataset = Dataset("a.csv", "0", "local", json.dumps({"uri": str(Path("a.csv").absolute())}))
    tags = [RunTag("command", "train"), RunTag("code_digest", "0")]
    run = Run(
        RunInfo("0" * 32, "1", "ann", "FINISHED", 0, 1, "active"),
        RunData([], [Param(*each) for each in params.items()], tags),
        RunInputs([DatasetInput(dataset)]),
    )
    original = Original(run, migrated_record(run, {}), CERTIFICATE)
    with fresh_inputs([]):
        job = restore_job(original, compose([], "replay").jobs[0], Path("again"))
        check_restored(job, original)
    return job


def test_a_run_of_the_first_release_is_rebuilt_from_its_parameters():
    config = first_release_job().config
    assert config.estimator == FOREST | {"n_estimators": 100, "min_samples_leaf": 5}
    assert (config.algorithm.name, config.data.positive, config.data.path.is_absolute()) == (
        "base",
        ">50K",
        True,
    )
    assert first_release_job(**{"data.threshold": "5.0"}).config == config
    with pytest.raises(InputError, match="which module has 'Own'"):
        first_release_job(estimator="Own() #0")
    with pytest.raises(InputError, match="constraints cannot be rebuilt"):
        first_release_job(constraints="demographic_parity(epsilon=0.2)")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "needs run=ID"),
        (("run=s1",), "not an MLflow run id"),
        ((f"run={'a' * 32}",), "has no run"),
        ((f"run={'a' * 32}", "seed=0"), "seed has no effect on replay"),
        ((f"run={'a' * 32}", "algorithm=base"), "algorithm has no effect on replay"),
    ],
)
def test_bad_input_leaves_nothing_behind(arguments, message, capsys, monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    assert main(["replay", *arguments]) == 2
    assert message in capsys.readouterr().err
    assert not any(Path().iterdir())
