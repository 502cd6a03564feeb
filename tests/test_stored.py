"""Saved models and certificates. Every later release must open the fixtures: never regenerate them."""

import hashlib
import json
import re
import shutil
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import sklearn
from lightgbm import LGBMClassifier
from scipy.stats import loguniform
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, SplineTransformer, StandardScaler

import fair_seldonian as fs
from fair_seldonian import Certificate, InputError, SeldonianClassifier
from fair_seldonian.flows.cli import main
from fair_seldonian.flows.results.schedules import ScheduledJobs
from fair_seldonian.flows.tracking.record import RunRecord
from fair_seldonian.models.skops_file import is_ordinary

pytestmark = pytest.mark.filterwarnings("ignore::fair_seldonian.GuaranteeWarning")
FIXTURES = Path(__file__).parent / "fixtures"


def edit(path, change):
    document = json.loads(path.read_text())
    change(document)
    path.write_text(json.dumps(document))


@pytest.mark.parametrize(
    "folder", sorted(FIXTURES.glob("format-*/*/")), ids=lambda path: str(path.relative_to(FIXTURES))
)
def test_models_of_every_format_load_and_decide_alike(folder, tmp_path):
    recorded = json.loads((folder / "model.json").read_text())["definition"].get(
        "scikit_learn", sklearn.__version__
    )
    if recorded != sklearn.__version__:
        with pytest.raises(InputError, match=f"scikit-learn=={recorded}"):
            fs.load_model(folder)
    assert main(["verify", f"model={folder}", "allow_other_version=true"]) == 0
    rows = pd.read_csv(folder.parent / "rows.csv")
    fs.load_model(folder, allow_other_version=True).save(tmp_path / "again")
    for each in (folder, tmp_path / "again"):
        outputs, recorded = (
            fs.load_model(each, allow_other_version=True).predict(rows),
            list(rows[folder.name]),
        )
        assert list(outputs) == (pytest.approx(recorded, rel=1e-12) if outputs.dtype == float else recorded)


@pytest.mark.parametrize(
    "path", sorted(FIXTURES.glob("format-*/**/*certificate.json")), ids=lambda path: path.parent.name
)
def test_certificates_of_every_format_verify(path):
    certificate = Certificate.from_json(path.read_text())
    assert certificate.verify() == []
    assert certificate.explain()


def test_a_stored_certificate_that_rests_on_a_users_inequality_is_not_vouched_for(problems_in):
    certificate = Certificate.from_json((FIXTURES / "format-2" / "own-inequality.json").read_text())
    assert certificate.passed and "mine.Bound" in certificate.explain()
    cannot, counts = certificate.verify()
    assert "cannot vouch" in cannot and "they agree" in counts
    edited = certificate.to_dict()
    edited["groups"][0]["tp"] += 500
    assert "groups[0].tp is stated" in problems_in(edited)
    for hidden in ({"own_inequality": False}, {"own_inequality": False, "inequality": "exact"}):
        assert problems_in(certificate.to_dict() | hidden)


def test_attempts_in_a_home_of_format_1_still_count_and_their_repeat_does_not(servers, tmp_path):
    shutil.copytree(FIXTURES / "attempts-1", tmp_path / "attempts")
    roles = [
        "data.label=spellings",
        "data.sensitive=sex",
        "data.prediction=score",
        "constraint=demographic_parity",
    ]
    audit = ["audit", f"data.path={FIXTURES / 'format-1-spellings' / 'rows.csv'}", *roles, f"home={tmp_path}"]
    for threshold, attempts in ((1, 2), (0, 2)):
        main([*audit, f"threshold={threshold}", f"out={tmp_path / 'audit'}"])
        assert json.loads((tmp_path / "audit" / "certificate.json").read_text())["attempts"] == attempts


@pytest.fixture
def saved(tmp_path):
    return shutil.copytree(FIXTURES / "format-1" / "logistic", tmp_path / "model")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda at: edit(at / "model.json", lambda d: d["definition"].update(multiplier=0.0)), "edited"),
        (lambda at: edit(at / "model.json", lambda d: d.update(format_version=99)), "Upgrade"),
        (lambda at: edit(at / "certificate.json", lambda d: d.update(delta=0.001)), "edited"),
        (lambda at: (at / "model.json").write_text('{"format_v'), "damaged"),
        (lambda at: (at / "certificate.json").unlink(), "damaged"),
        (lambda at: (at / "model.json").unlink(), "not a saved model"),
    ],
)
def test_a_changed_model_is_refused(saved, damage, message):
    damage(saved)
    with pytest.raises(InputError, match=message):
        fs.load_model(saved)


def test_saving_replaces_a_model_but_nothing_else(saved):
    model = fs.load_model(saved)
    model.save(saved)
    (saved / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="something other"):
        model.save(saved)
    assert (saved / "notes.txt").read_text() == "mine"


def test_foreign_code_needs_trust_and_changed_decisions_are_refused(make_loans, tmp_path, monkeypatch):
    (tmp_path / "own_models.py").write_text(
        "from sklearn.linear_model import LogisticRegression\nclass Own(LogisticRegression): pass"
    )
    monkeypatch.syspath_prepend(tmp_path)
    estimator = __import__("own_models").Own()
    SeldonianClassifier(fs.demographic_parity(0.2), estimator=estimator).fit(*make_loans(1500)).save(
        tmp_path / "m"
    )
    with pytest.raises(InputError, match=r"trusted=\['own_models.Own'\]"):
        fs.load_model(tmp_path / "m")
    assert fs.load_model(tmp_path / "m", trusted=["own_models.Own"]).solution_found_
    monkeypatch.setattr(LogisticRegression, "decision_function", lambda self, X: np.zeros(len(X)))
    with pytest.raises(InputError, match="probe rows"):
        fs.load_model(tmp_path / "m", trusted=["own_models.Own"])
    monkeypatch.setattr(sklearn, "__version__", "9.9")
    with pytest.raises(InputError, match="Install scikit-learn=="):
        fs.load_model(tmp_path / "m")


def swap_estimator(folder, other):
    shutil.copy(other / "estimator.skops", folder)
    digest = hashlib.sha256((folder / "estimator.skops").read_bytes()).hexdigest()
    edit(folder / "model.json", lambda document: document["files"].update({"estimator.skops": digest}))


def test_the_certificate_binds_the_estimators_bytes(make_loans, tmp_path, capsys):
    X, y, sex = make_loans(2000)
    for name, verbose in (("certified", 0), ("again", 0), ("other", False)):
        estimator = GridSearchCV(LogisticRegression(), {"C": [1, 2]}, cv=2, verbose=verbose)
        SeldonianClassifier("ERR <= 0.4", estimator=estimator).fit(X, y, sex).save(tmp_path / name)
    # An auditor who repeats the fit gets the same digest, although a search records its timings.
    assert len({(tmp_path / name / "estimator.skops").read_bytes() for name in ("certified", "again")}) == 1
    assert main(["verify", f"model={tmp_path / 'certified'}"]) == 0
    assert "Warning" not in capsys.readouterr().out
    swap_estimator(tmp_path / "certified", tmp_path / "other")  # which scores every probe alike
    assert main(["verify", f"model={tmp_path / 'certified'}"]) == 2
    assert "is not the estimator that its certificate describes" in capsys.readouterr().err


@pytest.mark.parametrize(("name", "is_unbound"), [("tree", True), ("logistic", False)])
def test_verify_says_what_format_1_does_not_bind(name, is_unbound, capsys):
    folder = FIXTURES / "format-1" / name
    for given in (f"certificate={folder}", f"model={folder}"):
        assert main(["verify", given, "allow_other_version=true"]) == 0
        assert ("does not bind estimator.skops" in capsys.readouterr().out) == is_unbound


def test_a_model_is_refused_if_its_certificate_swaps_the_labels(saved):
    edit(
        saved / "certificate.json",
        lambda d: d.update(labels=dict(zip(d["labels"], reversed(d["labels"].values()), strict=True))),
    )
    digest = hashlib.sha256((saved / "certificate.json").read_bytes()).hexdigest()
    edit(saved / "model.json", lambda document: document["files"].update({"certificate.json": digest}))
    with pytest.raises(InputError, match="not the model that its certificate describes"):
        fs.load_model(saved)


def definition_of(model, folder):
    model.save(folder)
    return json.loads((folder / "model.json").read_text())["definition"]


def year_of(days):
    return pd.DataFrame({"year": pd.to_datetime(days.iloc[:, 0]).dt.year - 2020})


def by_name(*steps):
    return make_pipeline(make_column_transformer(*steps), LogisticRegression())


@pytest.mark.parametrize(
    "convert",
    [
        lambda days: days,
        lambda days: days.tz_localize("Europe/Paris"),
        lambda days: days.date,
        lambda days: days.strftime("%Y-%m-%d"),
    ],
    ids=["naive", "zoned", "objects", "text"],
)
def test_a_pipeline_on_dates_has_probes(make_loans, convert, tmp_path):
    X, y, sex = make_loans(1000)
    X["day"] = convert(pd.date_range("2020-01-01", periods=len(X)))
    pipeline = by_name((FunctionTransformer(year_of), ["day"]), (StandardScaler(), ["income"]))
    stored = definition_of(SeldonianClassifier("ERR <= 0.4", estimator=pipeline).fit(X, y, sex), tmp_path)
    assert stored["reads_raw_columns"] and len(set(stored["probes"]["scores"][0])) > 10


ORDINARY = {
    "scoring": GridSearchCV(LogisticRegression(), {"C": range(1, 3)}, scoring="roc_auc", cv=2),
    "distribution": RandomizedSearchCV(LogisticRegression(), {"C": loguniform(0.1, 1)}, n_iter=2, cv=2),
    "threshold": TunedThresholdClassifierCV(
        LogisticRegression(), scoring=make_scorer(fbeta_score, beta=2), cv=2
    ),
    "index": by_name((StandardScaler(), pd.Index(["income"])), (OneHotEncoder(), pd.Index(["job"]))),
    "selector": by_name(
        (make_pipeline(SimpleImputer(), SplineTransformer()), make_column_selector(dtype_include=np.number))
    ),
    "mask": by_name((StandardScaler(), pd.Series({"income": True, "years": False, "job": False}))),
    "NA": by_name(
        (make_pipeline(SimpleImputer(missing_values=pd.NA), StandardScaler()), ["income", "years"])
    ),
    "functions": make_pipeline(
        FunctionTransformer(np.nan_to_num), SelectKBest(f_regression, k=2), LogisticRegression()
    ),
}


@pytest.mark.parametrize("name", ORDINARY)
def test_ordinary_parts_save_and_load_unasked(make_loans, name, tmp_path):
    X, y, sex = make_loans(1000)
    model = SeldonianClassifier("ERR <= 0.4", estimator=ORDINARY[name]).fit(X, y, sex)
    model.save(tmp_path / "model")
    assert np.array_equal(fs.load_model(tmp_path / "model").predict(X), model.predict(X))


@pytest.mark.parametrize(
    "name",
    [
        "os.system",
        "builtins.eval",
        "numpy.load",
        "sklearn.datasets._base.load_files",
        "sklearn.utils._testing.TempMemmap",
        "sklearn.metrics._scorer.partial",
        "sklearn.utils.discovery.import_module",
    ],
)
def test_what_could_touch_files_or_run_code_is_not_ordinary(name):
    assert not is_ordinary(name)


def test_a_vectoriser_that_opens_files_needs_trust(make_loans, tmp_path):
    X, y, sex = make_loans(1000)
    for job in X.job.unique():
        (tmp_path / job).write_text(job)
    pipeline = by_name((CountVectorizer(input="filename"), "job"), (StandardScaler(), ["income"]))
    X["job"] = [str(tmp_path / job) for job in X.job]
    SeldonianClassifier("ERR <= 0.4", estimator=pipeline).fit(X, y, sex).save(tmp_path / "model")
    with pytest.raises(InputError, match="opens the files"):
        fs.load_model(tmp_path / "model")
    trusted = ["sklearn.feature_extraction.text.CountVectorizer"]
    assert fs.load_model(tmp_path / "model", trusted=trusted).solution_found_


def test_an_unread_column_of_decimals_does_no_harm(make_loans, tmp_path):
    X, y, sex = make_loans(1000)
    X["owed"] = X.income.round().astype(int).astype(pd.ArrowDtype(pa.decimal128(22, 2)))
    model = SeldonianClassifier("ERR <= 0.4", estimator=by_name((StandardScaler(), ["income"]))).fit(
        X, y, sex
    )
    assert definition_of(model, tmp_path)["probes"]


@pytest.mark.parametrize(
    ("forge", "message"),
    [
        (lambda record: record["model"]["figures"]["columns"].remove("sex"), "model is stated as"),
        (lambda record: record["notes"].remove({"code": "reads_groups"}), "A note is missing"),
        (
            lambda record: record.update(json.loads(json.dumps(record).replace("Female", "Fembot"))),
            "not 'Fembot'",
        ),
    ],
)
def test_verify_compares_the_certificate_with_the_model(make_loans, forge, message, tmp_path, capsys):
    SeldonianClassifier(fs.demographic_parity(0.3), use_sensitive=True).fit(*make_loans(1000)).save(tmp_path)
    edit(tmp_path / "certificate.json", forge)
    forged = (tmp_path / "certificate.json").read_bytes()
    edit(
        tmp_path / "model.json",
        lambda d: d["files"].update({"certificate.json": hashlib.sha256(forged).hexdigest()}),
    )
    assert main(["verify", f"model={tmp_path}"]) == 2
    assert message in capsys.readouterr().err


def test_an_estimator_that_storing_would_change_is_not_saved(make_loans, tmp_path):
    X, y, sex = make_loans(1000)
    X["job"] = X.job.astype("string").mask(X.years.isna())
    filled = make_pipeline(SimpleImputer(strategy="constant", missing_values=pd.NA), OneHotEncoder())
    model = SeldonianClassifier(
        "ERR <= 0.4", estimator=by_name((filled, ["job"]), (StandardScaler(), ["income"]))
    )
    assert model.fit(X, y, sex).score(X, y) > 0.7
    with pytest.raises(InputError, match="read back, it no longer worked"):
        model.save(tmp_path / "model")


def test_a_lambda_certifies_but_says_why_it_cannot_be_saved(make_loans, tmp_path):
    pipeline = by_name((FunctionTransformer(lambda X: X / 1e4), ["income"]))
    model = SeldonianClassifier("ERR <= 0.4", estimator=pipeline).fit(*make_loans(1000))
    assert model.solution_found_
    with pytest.raises(InputError, match="Replace lambdas"):
        model.save(tmp_path / "model")
    assert not (tmp_path / "model").exists()


def test_trusted_works_in_every_command(make_loans, tmp_path, capsys):
    X, y, sex = make_loans(1000)
    model = SeldonianClassifier("ERR <= 0.4", estimator=LGBMClassifier(n_estimators=5, verbose=-1)).fit(
        X, y, sex
    )
    model.save(tmp_path / "model")
    X.to_csv(tmp_path / "new.csv", index=False)
    verify = ["verify", f"model={tmp_path / 'model'}"]
    predict = ["predict", verify[1], f"data.path={tmp_path / 'new.csv'}", f"out={tmp_path / 'scored.csv'}"]
    for command in (predict, verify):
        assert main(command) == 2
        trusted = re.search(r"'(trusted=\[lightgbm.*\])'", capsys.readouterr().err)[1]
        assert main([*command, trusted]) == 0
    assert "No certificate binds the code behind 'lightgbm" in capsys.readouterr().out
    assert np.array_equal(pd.read_csv(tmp_path / "scored.csv").decision, model.predict(X))


def test_another_version_loads_on_request_if_the_probes_agree(make_loans, tmp_path, monkeypatch, capsys):
    X, y, sex = make_loans(1000)
    model = SeldonianClassifier("ERR <= 0.4", estimator=LogisticRegression()).fit(X, y, sex)
    model.save(tmp_path / "model")
    model.save(tmp_path / "bare", keep_probes=False)
    change = f"certified under scikit-learn {sklearn.__version__} and loaded under 9.9"
    monkeypatch.setattr(sklearn, "__version__", "9.9")
    with pytest.raises(InputError, match="or set allow_other_version"):
        fs.load_model(tmp_path / "model")
    with pytest.warns(fs.GuaranteeWarning, match=change):
        loaded = fs.load_model(tmp_path / "model", allow_other_version=True)
    assert np.array_equal(loaded.predict(X), model.predict(X))
    loaded.save(tmp_path / "again")
    assert (
        change in Certificate.from_json((tmp_path / "again" / "certificate.json").read_text()).version_change
    )
    check = ["verify", f"certificate={tmp_path / 'model'}", f"model={tmp_path / 'again'}"]
    assert (main(check), main([*check, "allow_other_version=true"])) == (2, 0)
    assert change in " ".join(capsys.readouterr().out.split())
    with pytest.raises(InputError, match="no probe rows"):
        fs.load_model(tmp_path / "bare", allow_other_version=True)
    monkeypatch.setattr(LogisticRegression, "decision_function", lambda self, X: np.zeros(len(X)))
    with pytest.raises(InputError, match="no longer scores its probe rows"):
        fs.load_model(tmp_path / "model", allow_other_version=True)


@pytest.mark.parametrize("release", ["mlflow-1", "mlflow-2"])
def test_models_that_releases_logged_to_mlflow_load_and_decide_alike(release, tmp_path):
    """The copy of the library that the second shipped, for machines that lack ours, has been taken out."""
    folder = shutil.copytree(FIXTURES / release, tmp_path / release)
    rows = pd.read_csv(folder / "rows.csv")
    model = mlflow.pyfunc.load_model(folder / "model")
    assert list(model.predict(rows.drop(columns="decision"))) == list(rows.decision)


def test_a_schedule_and_a_runs_record_keep_what_they_set_under_data():
    (scheduled,) = ScheduledJobs.read(FIXTURES / "schedule-2" / "jobs.yaml").jobs
    assert (scheduled.config.threshold, scheduled.config.missing_groups) == (0.6, "keep")
    recorded = RunRecord.from_yaml((FIXTURES / "mlflow-2" / "record.yaml").read_bytes()).config
    assert (recorded["threshold"], recorded["missing_groups"]) == (0.6, "keep")
    assert not {"threshold", "missing_groups", "low_is_positive"} & recorded["data"].keys()


def test_a_certificate_cannot_write_to_the_terminal_through_an_option():
    rows = fs.make_synthetic(rows=2000)
    parity = fs.demographic_parity(0.5)
    record = fs.audit(None, rows.x1 > 0, sensitive_features=rows.group, constraints=parity).to_dict()
    text = fs.Certificate.from_json(json.dumps(record | {"options": {"shift": "\x1b[2J"}})).explain()
    assert "shift = " in text and "\x1b" not in text
    with pytest.raises(fs.InputError, match="options") as refused:
        fs.Certificate.from_json(json.dumps(record | {"options": {"\x1b[2J": 1}}))
    assert "\x1b" not in str(refused.value)
