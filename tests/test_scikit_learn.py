"""The classifier among scikit-learn's tools, with the frames and estimators that users bring."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from catboost import CatBoostClassifier
from sklearn import config_context
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, get_scorer, r2_score, roc_auc_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict, cross_validate
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import fair_seldonian as fs
from fair_seldonian import InputError, SeldonianClassifier
from fair_seldonian.flows.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::fair_seldonian.GuaranteeWarning")
PARITY = fs.demographic_parity(0.2)


@pytest.fixture(scope="module")
def loans(make_loans):
    return make_loans(3000)


@pytest.mark.parametrize("classes", [(1, 0), ("denied", "approved"), (True, False)], ids=str)
def test_classes_follow_scikit_learns_order(loans, classes, tmp_path):
    X, y, sex = loans
    labels, plain = np.array(classes)[y], SeldonianClassifier(PARITY).fit(*loans)
    model = SeldonianClassifier(PARITY, pos_label=classes[1]).fit(X, labels, sex)
    model.save(tmp_path / "model")
    for each in (model, fs.load_model(tmp_path / "model")):
        assert list(each.classes_) == sorted(classes)
        assert np.array_equal(each.predict(X), np.array(classes)[plain.predict(X)])
        assert np.array_equal(each.predict_proba(X)[:, ::-1], plain.predict_proba(X))
        assert np.array_equal(each.classes_[each.predict_proba(X).argmax(axis=1)], each.predict(X))
        assert np.array_equal(each.classes_[(each.decision_function(X) > 0) * 1], each.predict(X))
        assert get_scorer("roc_auc")(each, X, labels) == pytest.approx(
            roc_auc_score(y, plain.decision_function(X))
        )


def test_a_search_with_sorted_classes_does_not_pick_the_dummy(loans):
    X, y, _ = loans
    model = SeldonianClassifier("ERR <= 0.7", pos_label=0)
    search = GridSearchCV(model, {"estimator": [DummyClassifier(), None]}, scoring="roc_auc", cv=2).fit(X, y)
    assert search.best_params_ == {"estimator": None} and search.best_score_ > 0.8


@pytest.mark.parametrize("use_sensitive", [False, True])
@pytest.mark.parametrize("task", ["classification", "regression"])
@config_context(enable_metadata_routing=True)
def test_the_groups_are_routed_to_score(task, use_sensitive):
    table = fs.make_synthetic(rows=6000, task=task)
    X, y, group = table.drop(columns=["label", "group"]), table.label, table.group
    model, metric = SeldonianClassifier(PARITY), accuracy_score
    if task == "regression":
        model, metric = fs.SeldonianRegressor(fs.mean_error_parity(0.5), y_range=(0, 4)), r2_score
    model.set_params(use_sensitive=use_sensitive).set_fit_request(sensitive_features=True)
    model.set_score_request(sensitive_features=True, sample_weight=True)
    model.set_predict_request(sensitive_features=True)
    fitted = clone(model).fit(X[3000:], y[3000:], group[3000:])
    outputs = fitted.predict(X, group)
    assert fitted.score(X, y, 1 + group, sensitive_features=group) == metric(
        y, outputs, sample_weight=1 + group
    )

    expected, routed = pytest.approx(metric(y[:3000], outputs[:3000])), {"sensitive_features": group}
    folds = {"cv": [next(KFold(2).split(X))], "error_score": "raise"}
    for each, key in (
        (model, "delta"),
        (Pipeline([("same", FunctionTransformer()), ("m", model)]), "m__delta"),
    ):
        assert cross_validate(each, X, y, params=routed, **folds)["test_score"][0] == expected
        search = GridSearchCV(each, {key: [0.05]}, **folds).fit(X, y, **routed)
        assert search.best_score_ == expected
        assert search.score(X, y, **routed) == metric(y, search.best_estimator_.predict(X, **routed))


def test_cross_val_predict_names_a_fix_that_works(loans):
    X, y, sex = loans
    answers = y.map({0: "no", 1: "yes"})
    options = {"method": "predict_proba", "cv": 2, "params": {"sensitive_features": sex}}
    with pytest.raises(InputError, match="give it y == 'yes' and leave pos_label unset"):
        cross_val_predict(SeldonianClassifier(PARITY, pos_label="yes"), X, answers, **options)
    chances = cross_val_predict(SeldonianClassifier(PARITY), X, answers == "yes", **options)
    assert roc_auc_score(y, chances[:, 1]) > 0.75


@pytest.mark.parametrize(
    ("convert", "pick"),
    [
        (pl.from_pandas, lambda table: table["sex"]),
        (pl.from_pandas, lambda table: table.select("sex")),
        (pl.from_pandas, lambda table: table["sex"].cast(pl.Categorical)),
        (pa.Table.from_pandas, lambda table: table.select(["sex"])),
    ],
)
def test_names_survive_from_other_libraries(loans, convert, pick):
    X, y, sex = loans
    table = convert(X.assign(sex=sex))
    for use_sensitive in (False, True):
        model = SeldonianClassifier(PARITY, use_sensitive=use_sensitive)
        expected = clone(model).fit(X.assign(sex=sex), y, sex)
        model.fit(table, pl.from_pandas(y), pick(table))
        assert model.certificate_.to_dict()["digests"] == expected.certificate_.to_dict()["digests"]
        assert np.array_equal(model.predict(table, pick(table)), expected.predict(X, sex))


def test_a_converted_column_has_no_index_to_disagree_with(loans):
    X, y, sex = (each[::-1] for each in loans)
    assert SeldonianClassifier(PARITY).fit(X, y, pl.from_pandas(sex)).solution_found_


def test_a_lazy_frame_is_refused(loans):
    X, y, sex = loans
    with pytest.raises(InputError, match="Collect it first"):
        SeldonianClassifier(PARITY).fit(pl.from_pandas(X).lazy(), y, sex)


def test_integer_codes_of_dtype_category_are_categories(loans, tmp_path):
    codes = pd.DataFrame({"branch": np.random.default_rng(0).integers(10, size=3000)})
    y = codes.branch % 2
    model = SeldonianClassifier(PARITY).fit(codes.astype("category"), y, loans[2])
    model.save(tmp_path / "model")
    for rows in (codes, codes.astype("category"), codes.astype(float), codes.astype(str)):
        assert fs.load_model(tmp_path / "model").score(rows, y) == 1


@pytest.mark.parametrize(
    "spell", [lambda codes: codes.astype("category"), lambda codes: codes.map("{:03d}".format)]
)
@pytest.mark.parametrize("name", ["branch", "customer_id"])  # our own encoder leaves the second out
def test_predict_gives_a_pipeline_its_codes_as_it_knew_them(loans, spell, name, tmp_path):
    codes = pd.Series(np.random.default_rng(0).integers(30, size=3000))
    X, pipeline = (
        pd.DataFrame({name: spell(codes)}),
        make_pipeline(OneHotEncoder(handle_unknown="ignore"), LogisticRegression()),
    )
    SeldonianClassifier(PARITY, estimator=pipeline).fit(X, codes % 2, loans[2], cluster=False).save(
        tmp_path / "model", keep_probes=False
    )
    X.assign(sex=loans[2]).to_csv(tmp_path / "new.csv", index=False)
    main(
        [
            "predict",
            f"model={tmp_path / 'model'}",
            f"data.path={tmp_path / 'new.csv'}",
            f"out={tmp_path / 'out.csv'}",
        ]
    )
    assert np.array_equal(pd.read_csv(tmp_path / "out.csv").decision, codes % 2)


def test_a_text_pipeline_takes_a_series_and_is_made_fair(make_loans, tmp_path):
    def letters(rows, seed):
        X, y, sex = make_loans(rows, seed)
        words = zip(X.job, X.income // 5000, X.years.fillna(0) // 2, X.index, strict=True)
        return (
            pd.Series(
                [f"{job} pay{pay:.0f} years{years:.0f} case {at}" for job, pay, years, at in words],
                name="letter",
            ),
            y,
            sex,
        )

    pipeline = make_pipeline(TfidfVectorizer(min_df=5), LogisticRegression())
    SeldonianClassifier(fs.demographic_parity(0.12), estimator=pipeline).fit(*letters(4000, 0)).save(
        tmp_path / "model"
    )
    model, (texts, y, sex) = fs.load_model(tmp_path / "model"), letters(10_000, 1)
    decisions = model.predict(texts)
    assert np.ptp(pd.Series(decisions).groupby(sex).mean()) <= 0.12 and (decisions == y).mean() > 0.75
    probes = json.loads((tmp_path / "model" / "model.json").read_text())["definition"]["probes"]
    assert len(set(probes["scores"][0])) > 10
    for same in (texts.tolist(), texts.to_frame(), texts.rename(None), pl.from_pandas(texts)):
        assert np.array_equal(model.predict(same), decisions)
    texts.to_frame().assign(sex=sex).to_csv(tmp_path / "new.csv", index=False)
    main(
        [
            "predict",
            f"model={tmp_path / 'model'}",
            f"data.path={tmp_path / 'new.csv'}",
            f"out={tmp_path / 'out.csv'}",
        ]
    )
    assert np.array_equal(pd.read_csv(tmp_path / "out.csv").decision, decisions)


def test_the_advice_for_a_series_of_numbers_works(loans):
    X, y, sex = loans
    with pytest.raises(InputError, match=r"pandas.DataFrame\(X\)"):
        SeldonianClassifier("ERR <= 0.4").fit(X.income, y, sex)
    assert SeldonianClassifier("ERR <= 0.4").fit(pd.DataFrame(X.income), y, sex).solution_found_


class Failing(LogisticRegression):
    """Fails when it is asked about this many rows: 1,200 are fitted, 1,800 tested and 7 deployed."""

    def __init__(self, rows=0):
        super().__init__()
        self.rows = rows

    def fit(self, X, y):
        self.inner_ = LogisticRegression().fit(self.checked(X), y)
        return self

    def predict_proba(self, X):
        return self.inner_.predict_proba(self.checked(X))

    def checked(self, X):
        if len(X) == self.rows:
            raise LookupError("out of order")
        return X


@pytest.mark.parametrize("rows", [1200, 240, 1800, 7])
def test_any_failure_of_an_estimator_is_an_input_error_with_its_cause(loans, rows):
    with pytest.raises(InputError, match="LookupError: out of order") as caught:
        SeldonianClassifier("ERR <= 0.4", estimator=Failing(rows)).fit(*loans).predict(loans[0][:7])
    assert isinstance(caught.value.__cause__, LookupError)


@pytest.mark.parametrize("cat_features", [["job"], ("job",)])
def test_catboost_with_named_categories(loans, cat_features):
    booster = CatBoostClassifier(
        iterations=5, cat_features=cat_features, verbose=0, allow_writing_files=False
    )
    with pytest.raises(InputError, match=r"The estimator could not be (copied|fitted).*cat_features"):
        SeldonianClassifier(PARITY, estimator=booster).fit(*loans)


def test_the_limit_of_features_is_2000_exactly():
    X = np.random.default_rng(0).normal(size=(40, 2001))
    y = np.arange(40) % 2
    assert SeldonianClassifier("ERR <= 1").fit(X[:, :2000], y).n_features_in_ == 2000
    X[::3, 0] = np.nan  # its flag is one more column
    with pytest.raises(InputError, match="encode to 2,001 columns; the limit is 2,000"):
        SeldonianClassifier("ERR <= 1").fit(X[:, :2000], y)
