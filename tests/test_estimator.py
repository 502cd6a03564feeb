import pickle
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks

import fair_seldonian as fs
from fair_seldonian import GuaranteeWarning, InputError, NoSolutionFound, SeldonianClassifier

pytestmark = pytest.mark.filterwarnings("ignore::fair_seldonian.GuaranteeWarning")
PARITY = fs.demographic_parity(0.1)


@pytest.fixture(scope="module")
def loans(make_loans):
    return make_loans()


@pytest.fixture(scope="module")
def model(loans):
    return SeldonianClassifier(PARITY).fit(*loans)


def gap(decisions, sex):
    return np.ptp(pd.Series(decisions).groupby(sex.to_numpy()).mean())


def test_importing_loads_no_heavy_library():
    code = (
        "import sys, fair_seldonian.study.trial; print({'sklearn'} & set(sys.modules)); "
        "from fair_seldonian import *; print({'prefect', 'mlflow', 'hydra', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["set()", "set()"]


def test_the_certificate_counts_the_decisions_that_predict_makes(loans, model, split_of):
    X, _, sex = loans
    safety = split_of(*loans).safety
    approved = (
        pd.Series(model.predict(X.iloc[safety])).groupby(sex.iloc[safety].to_numpy()).agg(["sum", "size"])
    )
    measures = model.certificate_.to_dict()["measures"]
    assert [[each["events"], each["rows"]] for each in measures] == approved.to_numpy().tolist()


def test_scores_agree_with_decisions_in_any_batch(loans, model):
    X = loans[0]
    decisions = model.predict(X)
    assert np.array_equal(model.decision_function(X) > 0, decisions)
    assert np.array_equal(model.predict_proba(X).argmax(axis=1), decisions)
    assert [model.decision_function(X[at : at + 1])[0] for at in range(20)] == list(
        model.decision_function(X)[:20]
    )
    assert np.array_equal(clone(model).fit(*loans).predict(X), decisions)
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict(X), decisions)


def test_predict_takes_reordered_extra_and_respelled_columns(loans, model):
    X = loans[0]
    changed = (
        X.assign(job=X.job.str.upper() + " ", extra=np.inf)
        .iloc[:, ::-1]
        .rename(columns={"income": "Income "})
    )
    assert np.array_equal(model.predict(changed), model.predict(X))
    assert model.predict(X.assign(job="Astronaut", years=None)).shape == (len(X),)
    with pytest.raises(InputError, match="'income'"):
        model.predict(X.drop(columns="income"))
    with pytest.raises(InputError, match="'income' holds numbers, but also 'lots'"):
        model.predict(X.assign(income="lots"))


@pytest.mark.parametrize(
    ("classes", "positive"), [((0, 2), 2), (("no", "yes"), "yes"), ((1, 0), 0), ((False, True), None)]
)
def test_predictions_come_back_in_the_users_labels(loans, model, classes, positive, tmp_path):
    X, y, sex = loans
    relabelled = SeldonianClassifier(PARITY, pos_label=positive).fit(X, np.array(classes)[y], sex)
    relabelled.save(tmp_path / "model")
    for each in (relabelled, fs.load_model(tmp_path / "model")):
        assert np.array_equal(each.predict(X), np.array(classes)[model.predict(X)])


def test_the_sensitive_column_is_read_only_on_request(loans, model):
    X, y, sex = loans
    assert np.array_equal(clone(model).fit(X.assign(Sex=sex), y, sex).predict(X), model.predict(X))
    aware = SeldonianClassifier(PARITY, use_sensitive=True).fit(X, y, sex)
    decisions = aware.predict(X, sensitive_features=sex.to_numpy())
    assert np.array_equal(aware.predict(X.assign(sex=sex)), decisions)
    assert (decisions == y).mean() > model.score(X, y)
    with pytest.raises(InputError, match="'sex'"):
        aware.predict(X)


def test_a_group_is_matched_or_refused_but_never_taken_for_unseen(loans):
    X, y, sex = loans
    male = (sex == "Male").to_numpy()
    aware = SeldonianClassifier(PARITY, use_sensitive=True).fit(X, y, male * 1)
    for spelling in (male, (male * 1.0).astype(str)):
        assert np.array_equal(aware.predict(X, spelling), aware.predict(X, male * 1))
    with pytest.raises(InputError, match="knows the groups '0', '1', but not 'Female'"):
        aware.predict(X, sex)


def test_boolean_decisions_are_refused_where_they_could_mean_either_label(loans):
    X, y, sex = loans
    with pytest.raises(InputError, match="could mean either"):
        fs.audit(y, X.income > 0, sensitive_features=sex, constraints=PARITY, pos_label=0)


def test_sorted_rows_ids_and_dates_do_no_harm(make_loans, loans, model):
    X, y, sex = loans
    order = np.lexsort((y, sex))
    X, y, sex = (each.iloc[order].reset_index(drop=True) for each in loans)
    days = pd.date_range("2020-01-01", periods=len(X))
    extras = {
        "number": X.index + 1000,
        "ref": [f"L{at}" for at in X.index],
        "day": days,
        "text": days.strftime("%d/%m/%Y"),
    }
    fitted = SeldonianClassifier(PARITY).fit(X.assign(**extras), y, sex)
    notes = " ".join(fitted.certificate_.notes)
    assert all(f"{name!r} was left out" in notes for name in extras)
    X_new, y_new, _ = make_loans(20_000, seed=1)
    assert fitted.score(X_new, y_new) == pytest.approx(model.score(X_new, y_new), abs=0.015)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X, y, s: (X, y, s.mask(s.index < 3)), "'sex' is missing .* in 3 of"),
        (lambda X, y, s: (X, y, [np.nan, *s[1:]]), "missing .* in 1 of"),
        (lambda X, y, s: (X, y.mask(y.index < 2), s), "'repaid' is missing .* in 2 of"),
        (lambda X, y, s: (X, y * 2, s), "'0', '2'.*pos_label"),
        (lambda X, y, s: (X, y.map({0: "no", 1: "yes"}), s), "'no', 'yes'.*pos_label"),
        (lambda X, y, s: (X, y.index % 30, s), "30 classes: '0', '1', '10'"),
        (lambda X, y, s: (X, y * 0, s), "1 class: '0'"),
        (lambda X, y, s: (X, y[::-1], s), "index of y is a permutation"),
        (lambda X, y, s: (X, y, s[::-1]), "sensitive_features 'sex' is a permutation"),
        (lambda X, y, s: (X.assign(years=np.inf), y, s), "'years' is infinite"),
        (lambda X, y, s: (X[1:], y, s), "3,999 rows"),
        (lambda X, y, s: (X, y, None), "sensitive_features"),
        (lambda X, y, s: (np.zeros((len(y), 2001)), y, s), "limit is 2,000"),
    ],
)
def test_bad_data_is_named_and_leaves_no_model(loans, model, change, message):
    refitted = pickle.loads(pickle.dumps(model))
    with pytest.raises(InputError, match=message):
        refitted.fit(*change(*loans))
    assert not hasattr(refitted, "certificate_")


@pytest.mark.parametrize(
    "options",
    [
        {"delta": 0},
        {"delta": np.nan},
        {"variant": "best"},
        {"variant": "unconstrained"},
        {"candidate_ratio": 1},
        {"random_state": None},
        {"estimator": StandardScaler()},
        {"pos_label": "yes"},
    ],
    ids=str,
)
def test_bad_settings(loans, options):
    with pytest.raises(InputError):
        SeldonianClassifier(PARITY, **options).fit(*loans)


def test_a_group_with_no_positives_is_nsf_and_named(loans, tmp_path):
    X, y, sex = loans
    model = SeldonianClassifier(fs.equal_opportunity(1.0)).fit(X, y * (sex == "Male"), sex)
    assert not model.solution_found_
    for use in (lambda: model.predict(X), lambda: model.save(tmp_path / "model")):
        with pytest.raises(NoSolutionFound, match="sex=Female has no rows with the positive label"):
            use()


@pytest.mark.parametrize("options", [{}, {"groups": ["N", "S"], "intersect": True}])
def test_a_group_seen_only_in_the_safety_rows_is_nsf_and_named(loans, options, split_of, split_by_seed):
    X, y, sex = loans
    rare = sex.mask(sex.index == split_of(*loans).safety[0], "Rare")
    groups = pd.DataFrame({"sex": rare, "region": np.resize(["N", "S"], len(y))})
    model = SeldonianClassifier(fs.error_rate(1.0, **options)).fit(X, y, groups)
    assert not model.solution_found_
    assert "sex=Rare" in model.certificate_.explain()


def test_safety_rows_do_not_choose_a_groups_spelling(loans, split_of):
    X, y, sex = loans
    respelled = sex.mask(sex.index.isin(split_of(*loans).safety) & (sex == "Female"), "female")
    records = [
        SeldonianClassifier(PARITY).fit(X, y, each).certificate_.to_dict() for each in (sex, respelled)
    ]
    assert records[0]["evidence"] == records[1]["evidence"]


def test_nsf_advice_leads_to_a_solution(make_loans):
    thin = SeldonianClassifier(fs.demographic_parity(0.04)).fit(*make_loans(1500))
    reasons, advice = thin.certificate_.reasons, thin.certificate_.advice
    assert "too thin" in reasons[0]
    assert "sex=Female limits it" in reasons[0]
    rows = int(advice[0].split("roughly ")[1].split()[0].replace(",", ""))
    tolerance = float(advice[1].split("about ")[1].split()[0])
    assert 1500 < rows < 12_000
    assert clone(thin).fit(*make_loans(int(1.5 * rows), seed=1)).solution_found_
    assert (
        SeldonianClassifier(fs.demographic_parity(1.2 * tolerance))
        .fit(*make_loans(1500, seed=2))
        .solution_found_
    )


def test_an_unfair_audit_says_so(loans):
    X, y, sex = loans
    certificate = fs.audit(y, X.income > 50_000, sensitive_features=sex, constraints=PARITY)
    assert (certificate.passed, certificate.predicted_bound) == (False, None)
    assert "looks unfair" in certificate.reasons[0]
    assert "limits it" not in certificate.explain()
    with pytest.raises(InputError, match="Turn scores into"):
        fs.audit(y, X.income, sensitive_features=sex, constraints=PARITY)


def test_attempts_on_the_same_rows_are_counted(make_loans):
    X, y, sex = make_loans(seed=99)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for _ in range(2):
            assert SeldonianClassifier(PARITY).fit(X, y, sex).certificate_.to_dict()["attempts"] == 1
    retries = [(1, (X, y, sex)), (0, (X[["income", "job"]], y, sex)), (0, (X[::-1], y[::-1], sex[::-1]))]
    for (seed, rows), attempts in zip(retries, (2, 3, 4), strict=True):
        with pytest.warns(GuaranteeWarning, match=f"k = {attempts} attempts"):
            SeldonianClassifier(PARITY, random_state=seed).fit(*rows)


def test_a_nearly_constant_model_warns(make_loans):
    with pytest.warns(GuaranteeWarning, match="nearly constant"):
        SeldonianClassifier("PR <= 0.02").fit(*make_loans(seed=98))


def test_what_no_constraint_covers_is_named(make_loans):
    X, y, sex = make_loans(seed=97)
    groups = pd.DataFrame({"sex": sex, "region": np.resize(["N", "S", "W"], len(y))})
    regions = fs.demographic_parity(0.2, groups=["N", "S"])
    with pytest.warns(GuaranteeWarning, match="No constraint mentions the sensitive column 'sex'"):
        trained = SeldonianClassifier(regions).fit(X, y, groups).certificate_
    audited = fs.audit(y, y, sensitive_features=groups, constraints=regions)
    for certificate in (trained, audited):
        assert "sensitive column 'sex'" in certificate.warnings[0]
        assert "In region, no constraint mentions 'W'." in certificate.notes


@pytest.mark.parametrize(
    ("change", "warning"),
    [
        (
            lambda X, y, s: (X.assign(outcome=y.map({0: "bad", 1: "good"})), y, s),
            "'outcome' is a copy of the label",
        ),
        (lambda X, y, s: (X.assign(income=X.income.round(-4), years=X.years.round()), y, s), None),
        (lambda X, y, s: (X.mask(X.years < 6), y, s), None),
        (lambda X, y, s: (X.assign(sex=s, flag=1), y, s), None),
    ],
    ids=["label", "coarse columns", "empty rows", "left out or constant"],
)
def test_copies_warn(loans, change, warning):
    certificate = SeldonianClassifier(fs.demographic_parity(0.4)).fit(*change(*loans)).certificate_
    assert certificate.passed
    about_the_rows = [each for each in certificate.warnings if "attempts" not in each]
    assert [warning in each for each in about_the_rows] == ([True] if warning else [])


@pytest.mark.parametrize(
    "copy",
    [
        lambda y: 1 - y,
        lambda y: y.mask(y.index == 7),
        lambda y: y.where(y == 1),
        lambda y: np.where(y, "paid", np.resize(["late", "charged off"], len(y))),
    ],
    ids=["reversed", "one gap", "1 or blank", "a status"],
)
def test_a_copy_of_the_label_cannot_meet_a_constraint_that_reads_it(loans, copy):
    X, y, sex = loans
    with pytest.raises(InputError, match=r"'outcome' is a copy of the label.*data\.drop"):
        SeldonianClassifier(fs.equal_opportunity(0.1)).fit(X.assign(outcome=copy(y)), y, sex)


def test_nsf_points_to_a_small_group(loans):
    X, y, _ = loans
    region = np.resize(["N", "S"] * 12 + ["Isles"], len(y))
    certificate = SeldonianClassifier(fs.demographic_parity(0.05)).fit(X, y, region).certificate_
    assert any("smallest group, group=Isles" in line for line in certificate.advice)


BY_NAME = make_column_transformer((OneHotEncoder(), ["job"]), (StandardScaler(), ["income"]))


@pytest.mark.parametrize(
    ("estimator", "use_sensitive"),
    [
        (HistGradientBoostingClassifier(max_iter=20), False),
        (RandomForestClassifier(15, min_samples_leaf=20), True),
        (LinearSVC(), False),
        (make_pipeline(StandardScaler(), LogisticRegression()), False),
        (
            GridSearchCV(
                make_pipeline(BY_NAME, LogisticRegression()), {"logisticregression__C": [0.1, 1]}, cv=2
            ),
            False,
        ),
    ],
    ids=["boosting", "forest", "no probabilities", "numeric pipeline", "grid search by name"],
)
def test_any_classifier(make_loans, estimator, use_sensitive, tmp_path):
    model = SeldonianClassifier(PARITY, estimator=estimator, use_sensitive=use_sensitive).fit(
        *make_loans(6000)
    )
    X, y, sex = make_loans(20_000, seed=1)
    rows = X.assign(sex=sex) if use_sensitive else X
    decisions = model.predict(rows)
    assert gap(decisions, sex) <= 0.1
    assert (decisions == y).mean() > 0.75
    assert not hasattr(estimator, "classes_")
    model.save(tmp_path / "model")
    assert np.array_equal(fs.load_model(tmp_path / "model").predict(rows.iloc[:, ::-1]), decisions)


def test_an_estimator_that_decides_at_random_is_refused(loans):
    with pytest.raises(InputError, match="decided the same rows differently"):
        SeldonianClassifier(PARITY, estimator=DummyClassifier(strategy="stratified")).fit(*loans)


EXEMPTIONS = {
    "check_classifiers_classes": "text labels need pos_label, since a wrong guess swaps TPR and TNR",
    "check_sample_weight_equivalence_on_dense_data": "a weight is no count: equal rows would be several people",
    "check_sample_weights_not_overwritten": "it gives one tested row of 16 most of the weight, which is refused",
}


# The checks pass no groups, and need a model from a few rows, so this constraint always holds.
@parametrize_with_checks(
    [SeldonianClassifier("ERR <= 1", pos_label=1)],
    expected_failed_checks=lambda _: EXEMPTIONS,
    xfail_strict=True,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("guess", [{"accuracy": 0.99}, {"base_rate": 0.2}, {"rmse": 0.5}], ids=str)
def test_a_plan_from_a_pilot_refuses_a_guess_that_it_would_ignore(make_loans, guess):
    with pytest.raises(InputError, match="a pilot has its own"):
        fs.plan(fs.demographic_parity(0.1), pilot=make_loans(500), **guess)


@pytest.mark.parametrize("guess", [{"accuracy": 10**400}, {"rmse": 10**400, "y_range": (0, 4)}])
def test_plan_refuses_a_guess_that_no_float_can_hold(guess):
    constraint = fs.mean_error_parity(0.3) if "rmse" in guess else fs.demographic_parity(0.3)
    with pytest.raises(fs.InputError, match=next(iter(guess))):
        fs.plan(constraint, shares={"a": 1, "b": 1}, **guess)
