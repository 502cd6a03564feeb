"""An adjustment of a user's model is one that they could defend."""

import json

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from scipy.special import expit, logit
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor, StackingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import fair_seldonian as fs
from fair_seldonian import Certificate, GuaranteeWarning, InputError, SeldonianClassifier

pytestmark = pytest.mark.filterwarnings("ignore:These rows have had")
PARITY = fs.demographic_parity(0.1)


def applicants(rows=12_000, seed=0, apart=0.6, proxy=2.0):
    """`score` is the true chance. `area` is a proxy, and `debt` lowers the chance and is a proxy too."""
    random = np.random.default_rng(seed)
    is_first = random.random(rows) < 0.5
    X = pd.DataFrame(
        {"income": random.normal(size=rows), "debt": random.normal(-apart * (is_first - 0.5) * 1.5)}
    )
    X = X.assign(area=random.normal(proxy * is_first), noise=random.normal(size=rows))
    X["score"] = expit(1.2 * (X.income - X.debt))
    return (
        X,
        (random.random(rows) < X.score).astype(int),
        pd.Series(np.where(is_first, "A", "B"), name="group"),
    )


def fitted(constraints=PARITY, rows=None, **options):
    return SeldonianClassifier(constraints, score_column="score", **options).fit(*(rows or applicants()))


def text_of(model):
    return " ".join(model.certificate_.explain().split())


NEW = applicants(20_000, 1)[0]


@pytest.mark.parametrize("constraints", [PARITY, fs.equal_opportunity(0.06), fs.disparate_impact(0.85)])
@pytest.mark.parametrize(
    "point", [{}, {"threshold": 0.7}, {"costs": {"FP": 1, "FN": 2}}, {"selection_rate": 0.4}]
)
def test_a_rows_cut_off_decides_it_and_follows_neither_its_score_nor_a_move_past_the_limit(
    constraints, point
):
    model = fitted(constraints, applicants(30_000), **point)
    cut_offs, decisions = model.cut_offs(NEW), model.predict(NEW)
    assert ((NEW.score >= cut_offs) == decisions).all() and np.ptp(cut_offs) > 0
    for score in (0.01, 0.5, 0.99):
        assert np.array_equal(model.cut_offs(NEW.assign(score=score)), cut_offs)
    rule = model.choose(model.alternatives_.returned.idxmax()).certificate_.to_dict()
    usual = point.get("threshold", 1 / 3 if "costs" in point else 0.5)
    if "selection_rate" in point:
        (usual,) = (each["figures"]["cut_off"] for each in rule["notes"] if each["code"] == "cut_off_placed")
    fairest = model.choose(model.alternatives_.query("certified").g.idxmin())
    assert np.abs(logit(fairest.cut_offs(NEW)) - logit(usual)).max() <= np.log(5)
    assert (np.diff(pd.Series(decisions).groupby(pd.qcut(NEW.score, 10, labels=False)).mean()) >= 0).all()


def test_too_small_a_limit_is_no_solution_with_the_factor_that_would_do():
    rows = applicants(apart=0.9)
    model = fitted(rows=rows, max_shift=1.5)
    (factor,) = (
        each.figures["factor"] for each in model.certificate_.record.advice if each.code == "larger_shift"
    )
    assert not model.solution_found_ and f"A max_shift of {factor} would probably do." in text_of(model)
    wider = fitted(rows=applicants(seed=2, apart=0.9), max_shift=factor)
    assert np.abs(logit(wider.cut_offs(NEW))).max() == pytest.approx(np.log(factor), rel=0.1)
    needed = fs.plan(PARITY, pilot=rows, score_column="score", max_shift=1.5)
    assert needed.rows is None and "A max_shift of" in needed.explain()


def test_a_weak_scores_extremes_keep_their_decisions():
    """Its chances span less than the limit does."""
    X, _, group = applicants(30_000)
    y = np.random.default_rng(3).random(len(X)) < expit(logit(X.score) / 4)
    model = fitted(fs.demographic_parity(0.05), (X.assign(score=100 * logit(X.score)), y, group), threshold=0)
    fairest = model.choose(model.alternatives_.query("certified").index[-1])
    assert np.isfinite(fairest.cut_offs(NEW)).all() and "so all lie from" in text_of(fairest)
    assert (
        not fairest.predict(NEW.assign(score=-2000)).any() and fairest.predict(NEW.assign(score=2000)).all()
    )


def test_a_column_with_a_protected_name_is_the_first_thing_to_check():
    X, y, group = applicants()
    named = fitted(rows=(X.rename(columns={"noise": "ApplicantAge"}), y, group))
    assert "'ApplicantAge' may be protected" in text_of(named).split("Next:")[1]
    assert np.array_equal(named.predict(X.rename(columns={"noise": "ApplicantAge"})), fitted().predict(X))
    assert "protected" not in text_of(fitted())


def test_advice_leads_to_a_useful_model_in_the_users_own_terms():
    rows = applicants(30_000, apart=0.8)
    refused = fitted(fs.disparate_impact(0.9), rows, adjust_on=[], threshold=0.7)
    assert (
        not refused.solution_found_
        and refused.certificate_.to_dict()["outcomes"]["selection_rate"]["model"] > 0.05
    )
    (ratio,) = (
        each.figures["lowered"] for each in refused.certificate_.record.advice if each.code == "lower_ratio"
    )
    assert "use_sensitive" in text_of(refused)
    again = fitted(fs.disparate_impact(ratio), applicants(30_000, 4, apart=0.8), adjust_on=[], threshold=0.7)
    assert again.solution_found_ and again.certificate_.record.warnings == []


def test_a_limit_of_one_changes_nothing():
    assert fitted(max_shift=1).alternatives_.changed.tolist() == [0]


@pytest.mark.parametrize("max_shift", [5, None])
def test_a_copy_of_the_score_cannot_turn_it_round(max_shift):
    """Admitting the lowest and refusing the middle meets the four-fifths rule."""
    random = np.random.default_rng(0)
    group = random.random(20_000) < 0.3
    parts = random.normal(25 - 5 * group, 5, (2, len(group))).round()
    X = pd.DataFrame({"verbal": parts[0], "maths": parts[1], "score": parts.sum(axis=0)})
    y = (random.random(len(X)) < expit((X.score - 50) / 6)).astype(int)
    model = SeldonianClassifier(
        fs.disparate_impact(0.8), score_column="score", threshold=52, max_shift=max_shift
    )
    with pytest.warns(GuaranteeWarning) if max_shift is None else np.errstate():
        model.fit(X, y, group)
    assert model.solution_found_ == (max_shift is None)
    if model.solution_found_:
        assert "of little use" in text_of(model)
        shares = pd.Series(model.predict(X)).groupby(pd.qcut(X.score, 10, labels=False)).mean()
        assert (shares.cummax() - shares).max() < 0.05


def test_one_cut_off_for_all_is_preferred_where_it_costs_little_more(tmp_path):
    assert (
        np.ptp(fitted(fs.disparate_impact(0.8), applicants(30_000, apart=0.35)).cut_offs(NEW)) > 0
    )  # 9% more
    model = fitted(fs.disparate_impact(0.8), applicants(30_000, apart=0.25))
    (cut_off,) = set(model.cut_offs(NEW))
    assert 0.3 < cut_off < 0.5 and f"reads no column: the cut-off is {cut_off:.10g}" in text_of(model)
    assert "proxies" not in text_of(model)
    chosen = model.choose(model.alternatives_.query("certified").index[-1])
    chosen.save(tmp_path / "model")
    (lower,) = set(fs.load_model(tmp_path / "model").cut_offs(NEW[["score"]]))
    assert lower < cut_off and f"the cut-off is {lower:.10g}" in text_of(chosen)


def test_a_rule_that_passes_keeps_its_cut_off():
    assert set(fitted(fs.demographic_parity(0.4), threshold=0.55).cut_offs(NEW)) == {0.55}


def test_a_trained_models_own_way_with_ties_is_kept():
    X, y, group = applicants()
    X = X[["income"]].round()
    tree = DecisionTreeClassifier().fit(pd.DataFrame({"income": [-1, -1, 0, 0, 1, 1]}), [0, 0, 0, 1, 1, 1])
    model = SeldonianClassifier(PARITY, estimator=tree, prefit=True).fit(X, y, group)
    assert (model.predict(X) == tree.predict(X)).all()
    assert ((tree.predict_proba(X)[:, 1] >= model.cut_offs(X)) == tree.predict(X)).all()


def booster(**settings):
    return HistGradientBoostingClassifier(max_iter=30, **settings)


def reordered(last):
    return make_pipeline(
        make_column_transformer((StandardScaler(), ["area", "income"]), remainder="passthrough"), last
    )


MONOTONE = {
    "by name": booster(monotonic_cst={"debt": -1}),
    "by place": booster(monotonic_cst=[0, -1, 0]),
    "in a pipeline": reordered(booster(monotonic_cst=[0, 0, -1])),
    "in a search": GridSearchCV(booster(), {"monotonic_cst": [[0, -1, 0]]}, cv=2),
    "calibrated": CalibratedClassifierCV(reordered(booster(monotonic_cst=[0, 0, -1])), cv=2),
    "in a stack": StackingClassifier(
        [("blind", DummyClassifier())], booster(monotonic_cst=[0, 0, -1, 0]), passthrough=True, cv=2
    ),
    "LightGBM": LGBMClassifier(n_estimators=30, monotone_constraints=[0, -1, 0], verbose=-1),
    "XGBoost's text": XGBClassifier(n_estimators=30, max_depth=3, monotone_constraints="(0,-1,0)"),
    "XGBoost's names": XGBClassifier(n_estimators=30, max_depth=3, monotone_constraints={"debt": -1}),
    "CatBoost": CatBoostClassifier(
        iterations=60, monotone_constraints="debt:-1", verbose=0, allow_writing_files=False
    ),
}


@pytest.mark.parametrize(
    ("name", "prefit"), [*((name, True) for name in MONOTONE), ("by place", False), ("in a pipeline", False)]
)
def test_a_column_that_is_declared_monotone_stays_so(name, prefit):
    columns, (X, y, group) = ["income", "debt", "area"], applicants(16_000)
    estimator = clone(MONOTONE[name])
    if prefit:
        estimator.fit(X[columns][:4000], y[:4000])
    model = SeldonianClassifier(PARITY, estimator=estimator, prefit=prefit).fit(
        X[columns][4000:], y[4000:], group[4000:]
    )
    assert "declared monotone in 'debt'," in text_of(model) and "It reads 'income', 'area'." in text_of(model)
    scores = [
        model.decision_function(NEW[columns][:500].assign(debt=each)) for each in np.linspace(-4, 4, 17)
    ]
    assert (np.diff(scores, axis=0) <= 1e-12).all()


@pytest.mark.parametrize("options", [{"score_column": "score"}, {"estimator": LogisticRegression()}, {}])
def test_adjust_on_limits_what_the_adjustment_reads(options, tmp_path):
    X, y, group = applicants()
    X = X if "score_column" in options else X.drop(columns="score")
    model = SeldonianClassifier(PARITY, adjust_on=pd.Index(["Area", "noise"]), **options).fit(X, y, group)
    assert "It reads 'area', 'noise'. It is driven by 'area' (" in text_of(model)
    first, last = (model.choose(at) for at in model.alternatives_.query("certified").index[[0, -1]])

    def moves(rows):
        return first.decision_function(rows) - last.decision_function(rows)

    assert np.allclose(moves(X), moves(X.assign(income=0, debt=0))) and np.ptp(moves(X)) > 0.01
    model.save(tmp_path / "model")
    assert fs.load_model(tmp_path / "model").adjust_on == ["Area", "noise"]


def test_with_nothing_to_adjust_on_there_is_only_one_cut_off():
    assert len(set(fitted(fs.disparate_impact(0.7), adjust_on=[]).cut_offs(NEW))) == 1
    refused = fitted(fs.demographic_parity(0.01), adjust_on=[])
    assert not refused.solution_found_ and "has no column to read" in text_of(refused)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_shift": 0.5}, "a factor of 1 or more"),
        ({"max_shift": float("nan")}, "a factor of 1 or more"),
        ({"max_shift": "5"}, "a factor of 1 or more"),
        ({"max_shift": 3, "score_column": None}, "needs estimator or score_column"),
        ({"adjust_on": "area"}, "a list of columns"),
        ({"adjust_on": ["aera"]}, "For adjust_on, X has no single column for 'aera'"),
        ({"adjust_on": ["group"]}, "set use_sensitive"),
    ],
)
def test_bad_options_name_their_cause(options, message):
    with pytest.raises(InputError, match=message):
        SeldonianClassifier(PARITY, **{"score_column": "score"} | options).fit(*applicants(500))


def test_a_model_that_was_trained_here_has_no_cut_offs():
    with pytest.raises(InputError, match="trained elsewhere"):
        SeldonianClassifier(PARITY).fit(*applicants()).cut_offs(NEW)


def test_the_certificate_says_how_well_the_group_is_told_and_where_decisions_changed():
    X, _, group = applicants()
    model = fitted(max_shift=None)
    model = model.choose(model.alternatives_.query("certified").index[-1])
    record = model.certificate_.to_dict()
    (auc,) = (each["figures"]["auc"] for each in record["adjustment"] if each["code"] == "tells_group")
    assert auc == pytest.approx(roc_auc_score(group == "A", model.cut_offs(X)), abs=0.015)
    bands = pd.DataFrame(record["changes_by_band"])
    assert len(bands) == 10 and not bands.high.isin(X.score).any()
    band = pd.cut(X.score, [0, *bands.high[:-1], 1], labels=False)
    seen = pd.Series(model.predict(X) > (X.score >= 0.5)).groupby(band).mean()
    assert np.allclose(bands.to_positive / bands.rows, seen, atol=0.03) and seen.max() > 0.2
    assert bands.to_negative.sum() == record["changes"][0]["to_negative"]
    assert "Where in the score" in model.certificate_.to_html()
    record["evidence"]["path"]["lost_by_band"][3][9] += 1
    assert "bands of the score" in Certificate.from_json(json.dumps(record)).verify()[0]


@pytest.mark.parametrize("base", ["scores", "plain", "logistic", "forest", "trained"])
def test_every_declined_row_has_a_reason(base):
    X, y, group = applicants(16_000)
    columns = ["income", "debt", "area"]
    tree = DecisionTreeClassifier(max_depth=4, random_state=0)
    options = {
        "scores": {"score_column": "score"},
        "plain": {"score_column": "score", "adjust_on": []},
        "logistic": {},
        "forest": {"estimator": booster()},
        "trained": {"estimator": tree.fit(X[columns][:4000], y[:4000]), "prefit": True},
    }[base]
    X = X if "score_column" in options else X[columns]
    constraints = fs.disparate_impact(0.45) if base == "plain" else fs.demographic_parity(0.15)
    model = SeldonianClassifier(
        constraints, costs={"FP": 1, "FN": 1} if base == "trained" else {"FP": 3, "FN": 1}, **options
    )
    model.fit(X[4000:], y[4000:], group[4000:])
    rows = NEW[X.columns][:3000]
    for each in (model, model.choose(model.alternatives_.query("certified").index[-1])):
        is_declined = each.predict(rows) == 0
        assert is_declined.sum() > 300 and each.reasons(rows).reason_1[is_declined].notna().all()
        assert "noise" not in set(each.reasons(rows).reason_1[is_declined].mode())


@pytest.mark.parametrize("columns", [["note"], ["note", "noise"]])
def test_free_text_is_a_reason(columns):
    X, y, group = applicants(6000)
    words = np.random.default_rng(0).integers(0, 300, (len(X), 4))
    X["note"] = np.where(X.score > 0.5, "good ", "bad ") + [
        " ".join(f"w{each}" for each in row) for row in words
    ]
    reader = make_column_transformer((TfidfVectorizer(), "note"), remainder="passthrough")
    bank, X = make_pipeline(reader, LogisticRegression()).fit(X[columns][:2000], y[:2000]), X[columns][2000:]
    model = SeldonianClassifier(fs.demographic_parity(0.45), estimator=bank, prefit=True).fit(
        X, y[2000:], group[2000:]
    )
    first = model.reasons(X).reason_1[model.predict(X) == 0]
    assert first.notna().all() and (first == "note").mean() > 0.9


def test_a_row_that_needs_two_columns_changed_is_given_them():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.integers(0, 2, (4000, 3)), columns=["job", "home", "pet"])
    tree = DecisionTreeClassifier().fit(X, X.job & X.home)
    model = SeldonianClassifier(PARITY, estimator=tree, prefit=True).fit(
        X, None, random.integers(0, 2, 4000), cluster=False
    )
    reasons = model.reasons(pd.DataFrame({"job": [0], "home": [0], "pet": [0]})).iloc[0].dropna()
    assert len(reasons) and set(reasons) <= {"job", "home"}


@pytest.mark.parametrize("base", ["column", "trained", "fitted"])
def test_a_regressors_shift_has_the_like_limits(base):
    X, _, group = applicants(30_000, apart=0.3)
    X["score"] = 5 + 0.5 * (X.income - X.debt)
    y = (X.score + np.random.default_rng(1).normal(0, 0.5, len(X))).clip(0, 10)
    estimator, columns = (
        TransformedTargetRegressor(HistGradientBoostingRegressor(max_iter=30, monotonic_cst=[0, -1, 0])),
        ["income", "debt", "area"],
    )
    options = {"column": {"score_column": "score"}, "trained": {"estimator": estimator, "prefit": True}}.get(
        base, {"estimator": estimator}
    )
    if base == "trained":
        estimator.fit(X[columns][:4000], y[:4000])
    X = X if base == "column" else X[columns]
    model = fs.SeldonianRegressor(fs.mean_prediction_parity(0.1), y_range=(0, 10), max_shift=1.5, **options)
    model.fit(X[4000:], y[4000:], group[4000:])
    (limit,) = (
        each.figures["by"] for each in model.certificate_.record.adjustment if each.code == "shift_limited"
    )
    assert limit == pytest.approx(np.log(1.5) * np.sqrt(3) / np.pi * 0.5, rel=0.1)
    if base == "column":
        assert np.abs(model.predict(X) - X.score).max() == pytest.approx(limit)
        assert np.allclose(model.predict(X.assign(score=X.score + 0.5)) - model.predict(X), 0.5)
    else:
        predictions = [model.predict(X[:500].assign(debt=each)) for each in np.linspace(-4, 4, 17)]
        assert (np.diff(predictions, axis=0) <= 1e-12).all()


@pytest.mark.parametrize("has_labels", [True, False])
def test_a_nearly_constant_regressor_is_of_little_use_in_the_headline(has_labels):
    X, _, group = applicants(30_000, apart=1.0)
    y = (5 - X.debt + np.random.default_rng(1).normal(0, 0.5, len(X))).clip(0, 10)
    options = {} if has_labels else {"score_column": "score", "max_shift": None}
    X = X[["debt"]] if has_labels else X[["debt"]].assign(score=5 - X.debt)
    with pytest.warns(GuaranteeWarning, match="of little use"):
        model = fs.SeldonianRegressor(fs.mean_prediction_parity(0.3), y_range=(0, 10), **options)
        model.fit(X, y if has_labels else None, group)
    assert text_of(model).startswith("Certified, but of little use.") and model.certificate_.verify() == []
    assert "Do not deploy" in model.certificate_.to_html()


def test_a_classifier_is_judged_by_its_gain_and_not_by_how_rare_a_decision_is():
    X, y, group = applicants(30_000, apart=1.2, proxy=0)
    with pytest.warns(GuaranteeWarning, match="of little use: its error rate"):
        model = SeldonianClassifier(fs.demographic_parity(0.15)).fit(X[["debt"]], y, group)
    assert text_of(model).startswith("Certified, but of little use.")
    rare = SeldonianClassifier(PARITY).fit(
        X[["income", "noise"]], (X.income + X.noise / 20 > 2.3).astype(int), group
    )
    assert rare.predict(X).mean() < 0.02 and text_of(rare).startswith("Certified. ")


@pytest.mark.parametrize("ages", [30, 70])
def test_the_advice_for_a_numeric_age_covers_everyone(ages):
    X, y, _ = applicants(4000)
    age = pd.Series(18 + np.random.default_rng(0).integers(0, ages, len(X)), name="age")
    try:
        said = text_of(fitted(rows=(X, y, age)))
    except InputError as error:
        said = str(error)
    assert f"'age' is a quantity with {ages} values" in said
    assert "min_share" not in said and "groups to cover" not in said
