"""`to_sql` equals `predict` in real databases."""

import re
import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import fair_seldonian as fs
from fair_seldonian import InputError, SeldonianClassifier, SeldonianRegressor

pytestmark = pytest.mark.filterwarnings("ignore::fair_seldonian.GuaranteeWarning")
PARITY = fs.demographic_parity(0.1)
JOB, YEARS = 'job"; DROP TABLE t; --', "select\n'années'"
JOBS = ["O'Neil's", "x'); DROP TABLE t; --", "Trade", "trade ", "TRADE", "", "%_\\", None, "東京"]


def rows(count=12_000, seed=0):
    random = np.random.default_rng(seed)
    male = random.random(count) < 0.5
    merit = random.normal(0.5 * male - 0.25)
    X = pd.DataFrame(
        {
            "score": np.round(600 + 15 * merit),  # so that many tie at any cut-off
            YEARS: np.where(random.random(count) < 0.1, np.nan, random.normal(8 + 3 * male, 2)),
            JOB: np.where(random.random(count) < 0.4 * male, "Trade", random.choice(JOBS, count)),
            "owns": random.random(count) < 0.3 + 0.4 * male,
            "branch": pd.Categorical(random.integers(0, 3, count) + male),
            "narrow": random.normal(male).astype(np.float32),
            "sex": np.where(male, random.choice(["Male", "male"], count), "Female"),
        }
    )
    return X, pd.Series(np.where(random.random(count) < expit(2 * merit), "it's fine", "no")), X.sex


def new_rows():
    X = rows(4000, 1)[0]
    X.loc[:50, JOB] = "never seen"
    return X.assign(
        branch=X.branch.astype(int).mask(X.index < 20, 9), narrow=X.narrow.mask(X.index % 50 == 0)
    )


def in_sqlite(expression, X):
    with closing(sqlite3.connect(":memory:")) as database:
        X.to_sql("t", database)
        return [each for (each,) in database.execute(f"SELECT {expression} FROM t")]


def in_duckdb(expression, X):
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
        database.register("t", X)
        return [each for (each,) in database.execute(f"SELECT {expression} FROM t").fetchall()]


@pytest.fixture(params=[in_sqlite, in_duckdb])
def run(request):
    return request.param


SCORE = {"score_column": "score", "threshold": 600}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"selection_rate": 0.3},
        {"use_sensitive": True},
        {"constraints": fs.equal_opportunity(0.07), **SCORE},
        {"constraints": fs.demographic_parity(0.4), **SCORE},
        {"constraints": fs.disparate_impact(0.75), "adjust_on": [], **SCORE},
        {"score_column": "score", "selection_rate": 0.4},
        SCORE,
        SCORE | {"max_shift": None},
        SCORE | {"max_shift": 2},
        SCORE | {"use_sensitive": True},
        SCORE | {"low_is_positive": True, "pos_label": "no"},
    ],
    ids=str,
)
def test_decisions_are_those_of_predict(options, run, tmp_path):
    SeldonianClassifier(**{"constraints": PARITY, "pos_label": "it's fine"} | options).fit(*rows()).save(
        tmp_path / "model"
    )
    model, X = fs.load_model(tmp_path / "model"), new_rows()
    for each in (model, model.choose(model.alternatives_.query("certified").index[-1])):
        assert run(each.to_sql(), X) == each.predict(X).tolist()
    bare = re.sub(r"'[^']*'|\"[^\"]*\"", "", model.to_sql())
    assert set(re.findall(r"(\w+)\(", bare)) <= {"EXP"}


@pytest.mark.parametrize("labels", [(0, 1), (False, True), (-1.5, 2.5)])
def test_chances_that_tie_at_the_limit_and_labels_of_any_type(labels, run):
    def with_chances(X):
        return X.assign(score=expit((X.score - 600) / 7.5).round(1))

    X, y, sex = rows()
    model = SeldonianClassifier(PARITY, score_column="score", max_shift=4, pos_label=labels[1])
    model.fit(with_chances(X), np.where(y == "no", *labels), sex)
    X = with_chances(new_rows())
    assert run(model.to_sql(), X) == model.predict(X).tolist()


@pytest.mark.parametrize("options", [{}, {"score_column": "score", "max_shift": 2}])
def test_predictions_are_those_of_predict(options, run):
    X, _, sex = rows()
    y = (X.score + np.random.default_rng(0).normal(0, 15, len(X))).clip(570, 630)
    model = SeldonianRegressor(fs.mean_prediction_parity(4), y_range=(570, 630), **options).fit(X, y, sex)
    X = new_rows()
    assert np.allclose(run(model.to_sql(), X), model.predict(X), rtol=1e-12)


def test_coded_and_missing_groups_of_two_columns(run):
    def with_groups(X):
        return X.assign(
            sex=np.where(X.index % 9, X.sex, np.where(X.index % 2, None, "Not stated")),
            old=X.index % 2,
            local=X.index % 3 == 0,
        )

    X, y, _ = rows()
    X = with_groups(X)
    model = SeldonianClassifier(PARITY, pos_label="no", use_sensitive=True, missing_groups="keep")
    model.fit(X, y, X[["sex", "old", "local"]])
    X = with_groups(new_rows())
    assert run(model.to_sql(), X) == model.predict(X).tolist()


def test_a_row_that_predict_refuses_gets_null(run):
    model = SeldonianClassifier(PARITY, pos_label="it's fine", use_sensitive=True, **SCORE).fit(*rows())
    X = new_rows()[:4].assign(score=[None, 700, 700, 700], sex=["Male", "Other", None, "Male"])
    assert run(model.to_sql(), X) == [None, None, None, "it's fine"]


def test_a_text_for_a_number_is_never_decided():
    model, X = SeldonianClassifier(PARITY, pos_label="it's fine", **SCORE).fit(*rows()), new_rows()[:3]
    assert None not in in_sqlite(model.to_sql(), X)
    for broken in (
        X.assign(narrow="1,5"),
        X.astype({"score": str}),
        X.assign(owns="maybe"),
        X.drop(columns="narrow"),
    ):
        assert in_sqlite(model.to_sql(), broken) == [None] * 3


def test_groups_keep_the_spellings_that_they_were_given_in(run):
    X, y, sex = rows()
    padded = (sex + " ").where(X.index % 20 > 0, "")
    model = SeldonianClassifier(PARITY, pos_label="no", use_sensitive=True, missing_groups="keep")
    model.fit(X.drop(columns="sex"), y, padded)
    assert run(model.to_sql(), X.assign(sex=padded)) == model.predict(X, padded).tolist()


def test_one_persons_spelling_is_not_kept():
    X, y, sex = rows()
    X.loc[7, JOB] = " tRaDe."
    assert "tRaDe" not in SeldonianClassifier(PARITY, pos_label="no").fit(X, y, sex).to_sql()


def test_more_columns_than_an_expression_may_be_deep(run):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(3000, 1100))).add_prefix("c")
    model = SeldonianClassifier(fs.demographic_parity(0.3)).fit(X, X.c0 > 0, X.index % 2)
    assert run(model.to_sql(), X[:50]) == model.predict(X[:50]).tolist()


def test_what_cannot_be_written_is_refused():
    X, y, sex = rows(4000)
    y = y != "no"
    with pytest.raises(InputError, match="Put its scores in a column"):
        SeldonianClassifier(PARITY, estimator=LogisticRegression()).fit(X, y, sex).to_sql()
    with pytest.raises(InputError, match="differ only in case"):
        SeldonianClassifier(PARITY).fit(X.rename(columns={"narrow": "SCORE"}), y, sex).to_sql()
    with pytest.raises(InputError, match="durations"):
        SeldonianClassifier(PARITY).fit(X.assign(narrow=pd.to_timedelta(X.narrow, "D")), y, sex).to_sql()
    with pytest.raises(InputError, match="NUL"):
        SeldonianClassifier(PARITY).fit(X.rename(columns={"narrow": "a\0b"}), y, sex).to_sql()
