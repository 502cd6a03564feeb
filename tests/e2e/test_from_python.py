import doctest
import inspect
import json
import re
import sys
import textwrap
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from fair_seldonian import GuaranteeWarning, InputError, flows, load_model
from fair_seldonian.flows import run_study, run_train

ROLES = ("data.label=repaid", "data.sensitive=sex", "constraint=demographic_parity")


@pytest.fixture
def loans(make_loans, request):
    return pd.concat(make_loans(3000, seed=len(request.node.name)), axis=1)


@pytest.fixture
def settings(run, ui):
    return [*ROLES, f"home={ui.home}"]


def test_a_frame_trains_as_its_file_does_and_shares_its_cache(run, tracked, settings, loans):
    argv = list(sys.argv)
    result = run_train([*settings, "out=r1"], table=loans)
    loans.to_parquet("loans.parquet")
    finished = run("train", *ROLES, "data.path=loans.parquet", "out=r2")

    assert "From the cache: split-data, select-candidate, safety-test" in finished.out and sys.argv == argv
    from_file = json.loads(Path("r2/certificate.json").read_text())
    assert from_file["subject"] == {"file": "loans.parquet", "label": "repaid"}
    assert result.certificate.to_dict() == from_file | {"subject": {"file": "table", "label": "repaid"}}
    assert (result.model.predict(loans) == load_model(result.folder / "model").predict(loans)).all()
    assert result.summary[["algorithm", "solution_found"]].to_numpy().tolist() == [["tight", True]]
    assert tracked("r1")[0].info.run_name == "train tight | demographic parity 0.1 | table"

    with pytest.warns(GuaranteeWarning, match="k = 2 attempts"):
        assert run_train([*settings, "constraint.epsilon=0.0001"], table=loans).model is None


def test_a_sweep_returns_its_tables(settings, loans):
    sweep = [
        *settings,
        "algorithm=base,tight",
        "study.sizes=[500,1500]",
        "study.trials=2",
        "executor.workers=1",
    ]
    result = run_study(sweep, table=loans, multirun=True)
    assert result.trials.groupby("algorithm").size().to_dict() == {"base": 4, "tight": 4}
    assert_frame_equal(result.summary, pd.read_csv(result.folder / "summary.csv"))


@pytest.mark.parametrize("name", flows.__all__)
def test_a_docstring_covers_each_parameter(name):
    function = getattr(flows, name)
    section = inspect.getdoc(function).partition("Parameters\n----------\n")[2].partition("\n\n")[0]
    assert re.findall(r"^(\w+) : .*\n    \S", section, re.M) == list(inspect.signature(function).parameters)


@pytest.mark.parametrize("name", flows.__all__)
def test_a_docstrings_examples_run(name, run, ui, monkeypatch):
    monkeypatch.setenv("PREFECT_API_URL", ui.api)
    monkeypatch.setenv("PREFECT_API_AUTH_STRING", ui.password)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", ui.store)
    examples = inspect.getdoc(getattr(flows, name)).partition("Examples\n--------\n")[2]
    test, report = doctest.DocTestParser().get_doctest(examples, {}, name, None, 0), []
    failed, attempted = doctest.DocTestRunner(verbose=False).run(test, out=report.append)
    assert attempted and not failed, "".join(report)


def test_a_notebooks_own_mlflow_run_goes_on(settings, loans, tracked, ui, monkeypatch):
    import mlflow

    monkeypatch.setenv("MLFLOW_TRACKING_URI", ui.store)
    with mlflow.start_run(experiment_id="0") as own:
        run_train([*settings, "constraint.epsilon=0.0001", "out=r1"], table=loans)
        assert mlflow.active_run().info.run_id == own.info.run_id
    assert [each.info.status for each in tracked("r1", children=True)] == ["FINISHED"]


def test_a_script_needs_no_server_and_no_guard_and_may_be_a_hydra_application(start, tmp_path):
    script = """
        import hydra, prefect
        from fair_seldonian.flows import run_study

        class Never:
            def select(self, X, y, sensitive_features, **_):
                return None

        @hydra.main(version_base="1.3")
        def main(config):
            own = "algorithm.selector._target_=__main__.Never"
            print(run_study(["data=synthetic", own, "study.sizes=[500]", "study.trials=2"]).summary.nsf_rate[0])
            print(hydra.core.hydra_config.HydraConfig.get().job.name, hydra.compose(overrides=["+a=1"]))

        main()
        """
    (tmp_path / "mine.py").write_text(textwrap.dedent(script))
    started = start("mine.py", name="python", PREFECT_HOME=str(tmp_path / "theirs"))
    assert started.finish() == 0, started.output
    assert "\n1.0\n" in started.output and "mine {'a': 1}" in started.output


@pytest.mark.parametrize(
    ("overrides", "table", "message"),
    [
        ("data=adult", None, "a list of texts"),
        (["delta=2"], None, "delta=2"),
        (["data.name=table"], None, "as table="),
        (ROLES, [[1, 2]], "pandas DataFrame, not list"),
        (ROLES, pd.DataFrame({"repaid": []}), "no rows"),
        (ROLES, pd.DataFrame({"repaid": [0, 1], 7: [1, "a"]}), "no column 'sex'.*'repaid', '7'"),
        ([*ROLES, "data.path=loans.csv"], pd.DataFrame({"a": [1]}), "only one of them"),
        (["data=adult"], pd.DataFrame({"a": [1]}), "only one of them"),
    ],
)
def test_bad_input_is_refused_before_anything_starts(overrides, table, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        run_train(overrides, table=table)
    assert list(tmp_path.iterdir()) == []
