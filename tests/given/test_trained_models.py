import json
import re
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import make_scorer
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from xgboost import XGBClassifier

import fair_seldonian as fs
from fair_seldonian import GuaranteeWarning, InputError, SeldonianClassifier
from fair_seldonian.flows.cli import main

pytestmark = pytest.mark.filterwarnings("ignore:These rows have had", "ignore:classes_ is")
PARITY, LOOSE = fs.demographic_parity(0.06), fs.demographic_parity(0.5)


@pytest.fixture
def round_trip(load_trusting):
    def saved_and_loaded(model, folder):
        model.save(folder)
        loaded, trusted = load_trusting(folder)
        assert loaded.certificate_.verify() == []
        assert main(["verify", f"model={folder}", trusted]) == 0
        return loaded

    return saved_and_loaded


@pytest.mark.parametrize(
    "booster",
    [
        LGBMClassifier(n_estimators=30, verbose=-1, n_jobs=1),
        XGBClassifier(n_estimators=30, max_depth=3, enable_categorical=True, n_jobs=1),
    ],
    ids=["lightgbm", "xgboost"],
)
def test_a_booster_is_adjusted_a_little_and_stored(booster, make_rows, gap, tmp_path, round_trip):
    booster = clone(booster).fit(*make_rows(4000, 99)[:2])
    model = SeldonianClassifier(PARITY, estimator=booster, prefit=True, costs={"FP": 3, "FN": 1})
    loaded = round_trip(model.fit(*make_rows()), tmp_path / "model")
    X, _, sex = make_rows(20_000, 1)
    own, decisions = booster.predict_proba(X)[:, 1] >= 0.75, model.predict(X)
    assert gap(own, sex) > 0.15 > 0.06 > gap(decisions, sex)
    assert 0 < (decisions != own).mean() < 0.2
    assert abs(decisions.mean() - own.mean()) < 0.08
    # As a file gives them: in another order, and with text in place of categories.
    assert np.array_equal(loaded.predict(X.astype({"job": str}).iloc[:, ::-1]), decisions)
    assert (loaded.prefit, loaded.costs) == (True, {"FP": 3, "FN": 1})


WRAPPINGS = {
    "prefit": (lambda bank: {"estimator": bank, "prefit": True, "threshold": 0.8}),
    "costs": (lambda bank: {"estimator": bank, "prefit": True, "costs": {"FP": 4, "FN": 1}}),
    "frozen": (lambda bank: {"estimator": FrozenEstimator(bank), "threshold": 0.8}),
    "in a pipeline": (lambda bank: {"estimator": make_pipeline(FrozenEstimator(bank)), "threshold": 0.8}),
    "its own threshold": (
        lambda bank: {"estimator": FixedThresholdClassifier(FrozenEstimator(bank), threshold=0.8)}
    ),
}


@pytest.mark.parametrize("name", WRAPPINGS)
def test_a_model_that_passes_comes_back_unchanged(name, bank, make_rows, tmp_path, round_trip):
    model = clone(SeldonianClassifier(LOOSE, **WRAPPINGS[name](bank))).fit(*make_rows())
    X = make_rows(5000, 1)[0]
    assert np.array_equal(
        round_trip(model, tmp_path / "model").predict(X), bank.predict_proba(X)[:, 1] >= 0.8
    )
    objective = model.certificate_.to_dict()["evidence"]["path"]["objective"]
    assert objective["fp"] / objective["fn"] == pytest.approx(4, rel=0.03)
    assert "No decision is changed" in model.certificate_.explain()


@pytest.mark.parametrize(
    "estimator", [RandomForestClassifier(4, random_state=0), make_pipeline(StandardScaler(), LinearSVC())]
)
@pytest.mark.parametrize("positive", ["repaid", "defaulted"])
def test_with_no_cut_off_the_rule_is_its_predict_ties_and_all(estimator, positive, make_rows):
    def rows(n, seed):
        X, y, sex = make_rows(n, seed)
        return X.iloc[:, :2].fillna(8).to_numpy(), y.map({0: "defaulted", 1: "repaid"}), sex

    trained = clone(estimator).fit(*rows(2000, 99)[:2])
    model = SeldonianClassifier(LOOSE, estimator=trained, prefit=True, pos_label=positive).fit(*rows(4000, 0))
    X = rows(3000, 1)[0]
    assert np.array_equal(model.predict(X), trained.predict(X))


def test_training_the_bank_again_does_not_change_the_certified_model(make_rows):
    X, y, sex = make_rows()
    own = LogisticRegression().fit(X[["income"]][:500] / 1e4, y[:500])
    model = SeldonianClassifier(LOOSE, estimator=own, prefit=True).fit(
        X[["income"]][500:] / 1e4, y[500:], sex[500:]
    )
    before = model.predict(X[["income"]] / 1e4)
    own.fit(X[["income"]] / 1e4, 1 - y)
    assert np.array_equal(model.predict(X[["income"]] / 1e4), before)


def test_a_bank_that_reads_the_group_gets_it_and_that_is_disclosed(bank, make_rows, tmp_path, round_trip):
    def rows(n, seed):
        X, y, sex = make_rows(n, seed)
        return X.assign(sex=sex.astype("category")), y, sex

    reader = clone(bank).fit(*rows(4000, 99)[:2])
    for trained, reads in ((reader, True), (bank, False)):
        model = SeldonianClassifier(LOOSE, estimator=trained, prefit=True).fit(*rows(4000, 0))
        X = rows(2000, 1)[0][list(trained.feature_names_in_)]
        assert np.array_equal(round_trip(model, tmp_path / "model").predict(X), trained.predict(X))
        assert ("Some laws forbid" in " ".join(model.certificate_.explain().split())) == reads


def test_a_fitted_estimator_without_prefit_warns(bank, make_rows):
    with pytest.warns(GuaranteeWarning, match="already fitted.*prefit=True"):
        SeldonianClassifier(LOOSE, estimator=bank).fit(*make_rows(1000))


def test_a_wrapper_that_learns_gives_its_frozen_part_the_columns_as_they_are(bank, make_rows):
    X, y, sex = make_rows(3000)
    wrapper = SeldonianClassifier(LOOSE, estimator=CalibratedClassifierCV(FrozenEstimator(bank)))
    with pytest.warns(GuaranteeWarning, match="fitted beforehand"):
        assert (wrapper.fit(X, y, sex).predict(X) == bank.predict(X)).mean() > 0.95
    assert (wrapper.set_params(pos_label=0).fit(X, y, sex).predict(X) == bank.predict(X)).mean() > 0.95
    with pytest.raises(InputError, match="may not mean alike"):
        wrapper.set_params(pos_label="b").fit(X, y.map({0: "b", 1: "a"}), sex)


def test_scores_on_any_scale_give_nearly_the_same_model(make_scored, gap, tmp_path, round_trip):
    (X, y, sex), (new, _, new_sex), decisions = make_scored(), make_scored(20_000, 1), []
    for scale in (lambda s: s, lambda s: s / 1e9 - 5, lambda s: np.exp(s / 30)):
        model = SeldonianClassifier(PARITY, score_column="score", threshold=scale(619.5))
        model.fit(X.assign(score=scale(X.score)), y, sex)
        decisions.append(round_trip(model, tmp_path / "model").predict(new.assign(score=scale(new.score))))
        assert gap(decisions[-1], new_sex) < 0.06
        assert (decisions[-1] == decisions[0]).mean() > 0.98
    assert sorted(path.name for path in (tmp_path / "model").iterdir()) == ["certificate.json", "model.json"]


def test_a_score_at_the_cut_off_is_positive(make_scored):
    X, y, sex = make_scored()
    model = SeldonianClassifier(LOOSE, score_column="score", threshold=X.score[0]).fit(X, y, sex)
    assert np.array_equal(model.predict(X), X.score >= X.score[0])
    tenths = (X.score.rank(pct=True).round(1)).astype("float32").to_frame()
    model = SeldonianClassifier(LOOSE, score_column="score", threshold=0.7).fit(tenths, y, sex)
    assert np.array_equal(model.predict(tenths), tenths.score >= 0.7)


def test_a_model_on_scores_needs_only_the_columns_that_it_reads(make_scored):
    X, y, sex = make_scored()
    model = SeldonianClassifier(PARITY, score_column="score", threshold=600)
    model.fit(X.assign(applied=pd.Timestamp("2020-01-01"), sex=sex), y, sex)
    assert np.array_equal(model.predict(X), model.predict(X.assign(applied=0, sex="?")))
    with pytest.raises(InputError, match="no single column for 'score'"):
        model.predict(X.drop(columns="score"))
    with pytest.raises(InputError, match="'score' is missing in 1 of"):
        model.predict(X.assign(score=X.score.mask(X.index == 3)))


def test_the_stored_numbers_are_no_ones_score(make_scored, tmp_path):
    X, y, sex = make_scored()
    X = X.assign(score=X.score + np.random.default_rng(0).random(len(X)))
    SeldonianClassifier(PARITY, score_column="score", selection_rate=0.4).fit(X, y, sex).save(tmp_path / "m")
    stored = []
    json.loads(
        (tmp_path / "m" / "model.json").read_text(), parse_float=lambda text: stored.append(float(text))
    )
    assert len(stored) > 50
    assert not np.isin(X.select_dtypes("number"), stored).any()


@pytest.mark.parametrize("tuned", [False, True])
def test_an_estimators_own_threshold_is_honoured(tuned, make_rows):
    X, y, sex = make_rows()
    if tuned:

        def gain(truth, decided):
            return -(4 * (decided > truth).sum() + (decided < truth).sum())

        own = TunedThresholdClassifierCV(LogisticRegression(), scoring=make_scorer(gain), cv=3)
    else:
        own = FixedThresholdClassifier(LogisticRegression(), threshold=0.8)
    plain = SeldonianClassifier(LOOSE, threshold=0.8).fit(X, y, sex).predict(X)
    assert (SeldonianClassifier(LOOSE, estimator=own).fit(X, y, sex).predict(X) == plain).mean() > 0.95
    assert plain.mean() < y.mean() - 0.15


@pytest.mark.parametrize("base", ["logistic", "estimator", "trained", "scores"])
def test_a_selection_rate_is_kept_along_the_path(base, bank, make_scored, gap, tmp_path, round_trip):
    options = {
        "logistic": {},
        "estimator": {"estimator": LogisticRegression()},
        "trained": {"estimator": bank, "prefit": True},
        "scores": {"score_column": "score"},
    }[base]
    (X, _, sex), gaps = make_scored(400_000, 1), []  # so that the gaps are known to 0.002
    for seed in (0, 2, 3):  # any one sample may give an unfair model, with chance δ
        model = SeldonianClassifier(PARITY, selection_rate=0.7, **options).fit(*make_scored(12_000, seed))
        decisions = round_trip(model, tmp_path / f"model{seed}").predict(X)
        assert abs(decisions.mean() - 0.7) < 0.02
        assert (model.alternatives_.selection_rate - 0.7).abs().max() < 0.03
        gaps.append(gap(decisions, sex))
    assert np.median(gaps) < 0.06


@pytest.mark.parametrize("options", [{}, {"estimator": LogisticRegression()}, {"score_column": "score"}])
def test_costs_lower_the_cost(options, make_scored):
    (X, y, _), costs = make_scored(20_000, 1), []
    for prices in ({"FP": 5, "FN": 1}, {"FP": 1, "FN": 1}):
        decisions = SeldonianClassifier(PARITY, costs=prices, **options).fit(*make_scored()).predict(X)
        costs.append(5 * (decisions > y).mean() + (decisions < y).mean())
    assert costs[0] < 0.7 * costs[1]


def test_the_certificate_states_a_derived_cut_off(make_scored):
    X, y, sex = make_scored()
    model = SeldonianClassifier(LOOSE, score_column="score", selection_rate=0.3).fit(X, y, sex)
    (stated,) = re.findall(
        r"cut-off of the score 'score' at ([\d.]+),", " ".join(model.certificate_.explain().split())
    )
    assert list(model.predict(X)) == list(X.score >= float(stated))


def test_scores_between_0_and_1_are_calibrated_unless_they_are_chances(bank, make_rows):
    X, y, sex = make_rows()
    chance = bank.predict_proba(X)[:, 1]
    for score, least in ((chance, 1), (chance**4, 0.95)):
        model = SeldonianClassifier(LOOSE, score_column="p", costs={"FP": 3, "FN": 1})
        assert (
            model.fit(X.assign(p=score), y, sex).predict(X.assign(p=score)) == (chance >= 0.75)
        ).mean() >= least


SCORES = {"score_column": "score", "threshold": 600}


@pytest.mark.parametrize(
    ("options", "change", "message"),
    [
        (SCORES, lambda s: s.mask(s.index == 7), "'score' is missing in 1 of 2,000"),
        (SCORES, lambda s: s.mask(s.index == 7, np.inf), "'score' is infinite in 1"),
        (SCORES, lambda s: s.astype(object).mask(s.index == 7, "high"), "must hold numbers"),
        (SCORES, lambda s: 1200 - s, "'score' is backwards.*low_is_positive"),
        (
            SCORES,
            lambda s: s / 1000,
            "threshold=600 gives every row the same decision: the score 'score' runs from",
        ),
        ({"score_column": "score"}, None, "say where to cut"),
        ({"score_column": "points", "threshold": 1}, None, "no single column for 'points'"),
        ({"score_column": [1.0]}, None, "name of a column"),
        ({"score_column": "score", "selection_rate": 0.2}, lambda s: (s > 600) * 1.0, "cannot be kept"),
        (SCORES | {"costs": {"FP": 1, "FN": 2}}, None, "threshold and costs each set the cut-off"),
        (SCORES | {"estimator": LogisticRegression()}, None, "one or the other"),
        ({"threshold": 600}, None, "strictly between 0 and 1"),
        ({"threshold": 1 - 1e-12}, None, "every row the same decision"),
        ({"threshold": float("nan")}, None, "finite number"),
        ({"selection_rate": 70}, None, "strictly between 0 and 1"),
        ({"costs": {"FP": 1}}, None, "FP and FN"),
        ({"costs": {"FP": 0, "FN": 1}}, None, "positive cost"),
        ({"prefit": True}, None, "needs the trained model"),
        ({"prefit": True, "estimator": LogisticRegression()}, None, "not fitted"),
        (
            {"estimator": FixedThresholdClassifier(LogisticRegression(), threshold=0.3), "threshold": 0.4},
            None,
            "each set",
        ),
        (
            {
                "estimator": FixedThresholdClassifier(
                    LogisticRegression(), threshold=0.3, response_method="decision_function"
                )
            },
            None,
            "cannot be honoured",
        ),
    ],
)
def test_bad_input_names_its_cause(options, change, message, make_scored):
    X, y, sex = make_scored(2000)
    with pytest.raises(InputError, match=message):
        SeldonianClassifier(PARITY, **options).fit(X.assign(score=change(X.score)) if change else X, y, sex)


def test_a_plan_for_a_score_gives_rows_that_do(make_scored):
    planned = fs.plan(PARITY, pilot=make_scored(3000, 5), **SCORES)
    assert 500 < planned.rows < 8000
    assert SeldonianClassifier(PARITY, **SCORES).fit(*make_scored(2 * planned.rows)).solution_found_
    with pytest.raises(InputError, match="give a pilot"):
        fs.plan(PARITY, shares={"a": 1, "b": 1}, **SCORES)


def test_a_lone_score_among_ties_is_not_stored(make_scored, tmp_path):
    X, y, sex = make_scored()
    ties = (X.score / 50).round().clip(11, 13) * 50
    for row in range(10):  # so that some are among the candidate rows
        lone = X.assign(score=ties.mask(X.index == row, 583.217))
        SeldonianClassifier(LOOSE, **SCORES).fit(lone, y, sex).save(tmp_path)
        assert "583.2" not in (tmp_path / "model.json").read_text()


@pytest.mark.parametrize("as_score", [lambda each: Decimal(int(each)), lambda each: (each - 600) * 5e305])
def test_scores_of_any_type_and_size_are_a_reason(as_score, make_scored):
    X, y, sex = make_scored()
    X["score"] = X.score.map(as_score)
    model = SeldonianClassifier(LOOSE, score_column="score", threshold=float(as_score(600))).fit(X, y, sex)
    assert (model.reasons(X[X.score < as_score(560)]).reason_1 == "score").all()


def test_the_adjustment_reads_a_trained_models_columns_or_says_which(bank, make_scored):
    X, y, sex = make_scored()
    X["title"] = np.where((sex == "Male") & (X.index % 3 > 0), "Mr", "Dr")
    model = SeldonianClassifier(PARITY, estimator=bank, prefit=True).fit(X, y, sex)
    assert list(model.predict(X[["income", "years", "job"]])) == list(model.predict(X))
    certificate = SeldonianClassifier(PARITY, **SCORES).fit(X, None, sex).certificate_
    assert "It reads 'income', 'years', 'job', 'title'." in " ".join(certificate.explain().split())
    assert any("could not be checked" in each for each in certificate.notes)
