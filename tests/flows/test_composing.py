from operator import attrgetter
from pathlib import Path

import pytest
import yaml
from joblib import cpu_count
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline

import fair_seldonian.conf
from fair_seldonian import InputError, demographic_parity, equal_opportunity
from fair_seldonian.constraints.builders import MEASURES_BY_BUILDER, is_for_regression
from fair_seldonian.flows.describing import configuration_of
from fair_seldonian.flows.jobs import compose
from fair_seldonian.flows.results.schedules import ScheduledJobs
from fair_seldonian.options import Options

CONF = Path(fair_seldonian.conf.__file__).parent
OPTIONS = sorted(f"{path.parent.name}={path.stem}" for path in CONF.glob("*/*.yaml"))


def one(*arguments, **options):
    (config,) = configs(compose(arguments, **options))
    return config


def configs(request):
    return [job.config for job in request.jobs]


def labels(request):
    return [job.label for job in request.jobs]


def same_constraints(config, constraints):
    return config.options().describe() == Options(constraints=constraints).describe()


@pytest.mark.parametrize("option", OPTIONS)
def test_every_option_of_every_group_composes(option):
    extra = ["executor.address=tcp://127.0.0.1:8786"] if option == "executor=dask" else []
    if option.partition("constraint=")[2] in filter(is_for_regression, MEASURES_BY_BUILDER):
        extra = ["task=regression", "data=synthetic", "constraint.epsilon=0.1"]
    for config in configs(compose([option, *extra])):
        assert config.options().variant == config.algorithm.name


def test_adult_brings_its_constraint_and_a_file_does_not():
    assert one().algorithm.name == "tight"
    assert same_constraints(one(), demographic_parity(0.05))
    assert same_constraints(one("constraint.epsilon=0.2"), demographic_parity(0.2))
    assert same_constraints(one("constraint=equal_opportunity"), equal_opportunity(0.1))
    for arguments in (["data.path=loans.csv"], ["data=synthetic"], ["constraint=default"]):
        assert same_constraints(one(*arguments), None)


@pytest.mark.parametrize("selected", [(), ("constraint=disparate_impact",), ("experiment=qsa",)])
@pytest.mark.parametrize(
    "text",
    [
        "TP(1) TP(0) - abs 0.25 TP(1) * -",
        "max(PR(sex=Female, race='Asian, other'), 0.1) <= 0.5; ERR(\"O'Brien\") <= 0.3",
    ],
)
def test_an_expression_replaces_any_selected_constraint(selected, text):
    assert one(*selected, f"constraint.expression={text}").constraint.build() == text


@pytest.mark.parametrize(
    ("key", "text", "value"),
    [
        ("data.positive", ">50K", ">50K"),
        ("data.positive", "yes", "yes"),
        ("data.positive", "1", 1),
        ("data.positive", "01", "01"),
        ("data.positive", "'a, b'", "a, b"),
        ("data.path", "export (1).csv", Path("export (1).csv")),
        ("data.path", "C:\\loans\\O'Brien, 2024=[final].csv", Path("C:\\loans\\O'Brien, 2024=[final].csv")),
        ("data.label", "2024", "2024"),
        ("data.separator", ";", ";"),
        ("data.decimal", ",", ","),
        ("data.sensitive", "[sex, Größe (cm)]", ["sex", "Größe (cm)"]),
        ("data.drop", "[Loan ID,'a, b',7]", ["Loan ID", "a, b", "7"]),
        ("adjust_on", "[Größe (cm),7]", ["Größe (cm)", "7"]),
        ("data.sibling", "export (2).csv", "export (2).csv"),
        ("constraint.groups", "[1,White (non-Hispanic)]", [1, "White (non-Hispanic)"]),
        (
            "constraint.groups",
            "[{sex:Female,age:>40},{sex:Male,age:1}]",
            [{"sex": "Female", "age": ">40"}, {"sex": "Male", "age": 1}],
        ),
        ("constraint.reference", "Non-binary / other", "Non-binary / other"),
        ("schedule.cron", "*/5 1,13 * * *", "*/5 1,13 * * *"),
    ],
)
@pytest.mark.parametrize("multirun", [False, True])
def test_free_text_needs_only_the_shells_quotes(key, text, value, multirun):
    if multirun and "O'Brien," in text:
        assert len(configs(compose([f"{key}={text}"], multirun=True))) == 2
        return
    assert attrgetter(key)(one(f"{key}={text}", multirun=multirun)) == value


def test_a_sweep_is_the_product_with_a_label_for_each_job():
    request = compose(
        ["algorithm=base,opt", "algorithm.inequality=hoeffding,betting", "seed=7"], multirun=True
    )
    assert labels(request) == ["base, hoeffding", "base, betting", "opt, hoeffding", "opt, betting"]
    assert {config.seed for config in configs(request)} == {7}

    texts = ["max(PR(a), PR(b)) <= 0.5", "ERR(a) <= 0.2"]
    request = compose([f"constraint.expression={','.join(texts)}"], multirun=True)
    assert [config.constraint.expression for config in configs(request)] == texts


def test_the_comparison_overlays_sweep_by_themselves_and_yield_to_the_command_line():
    assert labels(compose(["experiment=variants"])) == [
        "base",
        "mod",
        "const",
        "bound",
        "opt",
        "tight",
        "affine",
    ]
    assert labels(compose(["experiment=variants", "algorithm=base,tight"])) == ["base", "tight"]
    assert len({each.algorithm.inequality for each in configs(compose(["experiment=inequalities"]))}) == 5


def test_estimator_parameters_are_open():
    assert one().options().estimator is None
    boosting = one("estimator=boosting", "estimator.max_depth=3").options().estimator
    assert isinstance(boosting, HistGradientBoostingClassifier) and boosting.max_depth == 3
    logistic = one("estimator.C=0.1").options().estimator
    assert isinstance(logistic, LogisticRegression) and logistic.C == 0.1


def test_a_users_own_files(tmp_path):
    files = {
        "constraint/lending.yaml": """
            all_of:
              - {name: demographic_parity, epsilon: 0.05, reference: Male}
              - ERR(Female) <= 0.3
            """,
        "estimator/scaled.yaml": """
            _target_: sklearn.pipeline.make_pipeline
            _args_:
              - _target_: sklearn.preprocessing.StandardScaler
              - _target_: sklearn.naive_bayes.GaussianNB
            """,
        "bank.yaml": """
            defaults: [config, _self_]
            delta: 0.01
            """,
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)

    listed = [demographic_parity(0.05, reference="Male"), "ERR(Female) <= 0.3"]
    assert same_constraints(one("constraint=lending", config_dir=tmp_path), listed)
    assert isinstance(one("estimator=scaled", config_dir=tmp_path).options().estimator, Pipeline)
    assert one(config_dir=tmp_path, config_name="bank").delta == 0.01

    (tmp_path / "constraint/typo.yaml").write_text("all_of: [{name: error_rate, epsilom: 0.2}]")
    with pytest.raises(InputError, match=r"Unknown setting epsilom in constraint\.all_of"):
        one("constraint=typo", config_dir=tmp_path)
    (tmp_path / "constraint/broken.yaml").write_text("all_of: [")
    with pytest.raises(InputError, match=r"broken\.yaml"):
        one("constraint=broken", config_dir=tmp_path)
    (tmp_path / "constraint/error_rate.yaml").write_text("epsilon: 0.01")
    with pytest.raises(InputError, match="name of a built-in file"):
        one("constraint=error_rate", config_dir=tmp_path)


@pytest.mark.parametrize(
    ("content", "typed", "message"),
    [
        ("constraint: {name: demographic_parity}", "constraint=equal_opportunity", "would be overruled"),
        ("algorithm: {name: base}", "algorithm=tight", "would be overruled"),
        ("constraint: {expression: PR <= 1}", "constraint=equal_opportunity", "would be overruled"),
        ("constraint: {expression: PR <= 1}", "constraint.epsilon=0.01", "has no effect"),
    ],
)
def test_a_config_file_cannot_undo_what_is_typed(tmp_path, content, typed, message):
    (tmp_path / "mine.yaml").write_text(f"defaults: [config, _self_]\n{content}\n")
    assert one(config_dir=tmp_path, config_name="mine")
    with pytest.raises(InputError, match=message):
        one(typed, config_dir=tmp_path, config_name="mine")


def test_no_typed_constraint_is_dropped_in_silence(capsys):
    with pytest.raises(InputError, match="takes one name"):
        one("constraint=[demographic_parity,equal_opportunity]")
    with pytest.raises(InputError, match="names a column twice"):
        one("constraint.groups=[{sex:Female,sex:Male}]")
    with pytest.raises(InputError, match="compares no groups"):
        one("constraint=error_rate", "constraint.reference=Male").options()
    one("constraint=demographic_parity", "constraint=equal_opportunity")
    assert "only constraint=equal_opportunity is used" in capsys.readouterr().err


def test_only_code_from_outside_scikit_learn_counts_as_foreign():
    assert one("estimator=boosting").own_packages == ()
    assert one("estimator._target_=own_model.Own").own_packages == ("own_model",)


def test_a_firing_gets_the_jobs_as_they_were_composed(tmp_path):
    overrides = ["estimator=forest", "estimator.class_weight={0:1,1:5}", "seed=1,2", "out=no"]
    scheduled = ScheduledJobs(
        format_version=3, jobs=compose(overrides, "schedule", multirun=True).jobs, notes=[]
    )
    scheduled.write(tmp_path / "jobs.yaml")
    read = ScheduledJobs.read(tmp_path / "jobs.yaml")
    assert read.model_dump() == scheduled.model_dump()
    assert read.jobs[1].config.estimator["class_weight"] == {0: 1, 1: 5}


def test_a_stored_schedule_with_keys_that_have_left_data_opens(tmp_path):
    moved = {"threshold": 5.0, "low_is_positive": True, "missing_groups": "keep"}
    config = {"data": {"path": "/batches", "prediction": "risk", **moved}}
    job = {"config": config, "algorithm": "tight", "label": "tight", "folder": "."}
    (tmp_path / "jobs.yaml").write_text(yaml.safe_dump({"format_version": 2, "jobs": [job], "notes": []}))
    (read,) = ScheduledJobs.read(tmp_path / "jobs.yaml").jobs
    assert read.config.model_dump(include=set(moved)) == moved


def test_a_swept_address_labels_a_job_without_its_password():
    swept = "algorithm.selector.url='postgresql://bob:hunter2@db/a','postgresql://bob:hunter2@db/b'"
    jobs = compose(["algorithm.selector={_target_:mine.Selector}", swept], multirun=True).jobs
    shown = [f"{job.label} {job.folder} {job.swept}" for job in jobs]
    assert "hunter2" not in "".join(shown) and "@db/b" in shown[1]


def test_two_functions_that_make_the_same_class_are_two_configurations(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "factories.py").write_text(
        "class Selector: pass\ndef eager(): return Selector()\ndef never(): return Selector()"
    )
    request = compose(
        ["data=synthetic", "algorithm.selector._target_=factories.eager,factories.never"], multirun=True
    )
    with request.inputs():
        assert len({configuration_of(job).identity for job in request.jobs}) == 2


@pytest.mark.parametrize(
    ("launcher", "side_by_side", "workers"),
    [
        (["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"], 2, max(1, cpu_count() // 2)),
        (["hydra/launcher=submitit_slurm"], 1, 1),
        (["hydra/launcher=submitit_slurm", "hydra.launcher.cpus_per_task=48"], 1, 48),
    ],
)
def test_a_clusters_jobs_get_its_cores_and_not_this_machines(launcher, side_by_side, workers):
    job = compose(["seed=1,2,3", *launcher], multirun=True).jobs[0]
    assert (job.side_by_side, job.workers) == (side_by_side, workers)


def test_an_interpolation_takes_each_jobs_own_value():
    typed = ["delta=0.01,0.02", "constraint.expression=PR(Male) <= ${delta}", "seed=${hydra:job.num}"]
    found = [(each.constraint.expression, each.seed) for each in configs(compose(typed, multirun=True))]
    assert found == [("PR(Male) <= 0.01", 0), ("PR(Male) <= 0.02", 1)]
    assert one("out=${hydra:runtime.cwd}/x").out == Path.cwd() / "x"
    request = compose(["seed=1,2,3", "hydra.sweep.dir=${now:%S-%f}"], multirun=True)
    assert {job.folder.parent for job in request.jobs} == {request.folder}


@pytest.mark.parametrize("key", ["data.unknown_groups", "data.drop", "adjust_on", "trusted", "runs"])
def test_one_name_needs_no_brackets(key):
    assert attrgetter(key)(one(f"{key}=Refused")) == ["Refused"]


def test_a_constraint_that_replaces_an_experiments_sweep_gets_no_warning(capsys):
    chosen = "constraint=thomas2019/demographic_parity,thomas2019/equal_opportunity"
    assert len(compose(["experiment=thomas2019", "data.path=gpa.csv", "algorithm=tight", chosen]).jobs) == 2
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["study.sizes=[0.5]"], "only with study.replace=false"),
        (["study.replace=false", "study.sizes=[1.5]"], "study.sizes"),
        (["data.source=mine.rows", "data.path=rows.csv"], "only one of them"),
        (["data.source={year:1}"], "needs a _target_"),
        (["data.source={_target_:mine.rows,db_password:x}"], "data.source.db_password looks like a secret"),
        (["study.test={_target_:mine.rows,url:'sqlite://me:x@db'}"], "study.test.url looks like a secret"),
        (["study.test={year:1}"], "should be a file, or a source"),
        (["report.panels=[acuracy]"], "'accuracy'"),
        (["report.rank_by=speed"], "'solution_rate'"),
    ],
)
def test_a_studys_protocol_and_report_are_checked(overrides, message):
    with pytest.raises(InputError, match=message):
        compose(overrides)
