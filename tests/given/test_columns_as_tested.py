"""A user's estimator gets its columns in the form in which it was tested, from a frame or from a file."""

from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from xgboost import XGBClassifier

import fair_seldonian as fs
from fair_seldonian import InputError, SeldonianClassifier
from fair_seldonian.flows.cli import main
from fair_seldonian.options import Options
from fair_seldonian.tables import read_table
from fair_seldonian.tables.samples import TrainingTables
from fair_seldonian.tables.source import DataSource

pytestmark = pytest.mark.filterwarnings("ignore:These rows have had")
LOOSE = fs.demographic_parity(0.5)


@pytest.fixture(scope="module")
def rows():
    random, n = np.random.default_rng(0), 3000
    X = pd.DataFrame(
        {
            "income": random.normal(size=n),
            "home": random.choice(["own", "rent", "family"], n),
            "term": random.choice([12, 36, 60], n),
        }
    )
    y = X.income + 2 * (X.home == "own") - 2 * (X.term == 60) + random.normal(0, 0.3, n) > 0
    return X, y.astype(int), pd.Series(random.choice(["Female", "Male"], n), name="sex")


def pipeline(first=None):
    columns = (OneHotEncoder(handle_unknown="ignore"), ["home", "term"]), (StandardScaler(), ["income"])
    return make_pipeline(FunctionTransformer(first), make_column_transformer(*columns), LogisticRegression())


def certify(estimator, X, y, sex, prefit=True):
    estimator = estimator.fit(X, y) if prefit else estimator
    return SeldonianClassifier(LOOSE, estimator=estimator, prefit=prefit).fit(X, y, sex)


def read_for(trained, path):
    options = Options(LOOSE, estimator=trained, prefit=True)
    return TrainingTables(DataSource(path=path, label="y", sensitive="sex"), options).to_certify(options)


@pytest.fixture
def from_a_file(load_trusting):
    def decisions(model, X, folder):
        model.save(folder / "model")
        X.to_csv(folder / "rows.csv", index=False)
        _, trusted = load_trusting(folder / "model")
        paths = f"model={folder / 'model'}", f"data.path={folder / 'rows.csv'}", f"out={folder / 'out.csv'}"
        assert main(["predict", *paths, trusted]) == 0
        return list(pd.read_csv(folder / "out.csv").decision)

    return decisions


@pytest.mark.parametrize("prefit", [True, False])
@pytest.mark.parametrize(
    ("tested", "written"), [(" own", " own"), (" own", "own"), ("own", "own "), ("?", "?"), ("NA", "NA")]
)
def test_a_files_texts_are_spelled_as_they_were_tested(tested, written, prefit, rows, tmp_path, from_a_file):
    X, y, sex = rows
    model = certify(pipeline(), X.replace("own", tested), y, sex, prefit)
    expected = model.predict(X.replace("own", tested))
    assert (expected != model.predict(X.replace("own", "unknown"))).mean() > 0.05
    assert from_a_file(model, X.replace("own", written), tmp_path) == list(expected)


def test_a_trained_model_gets_a_file_as_pandas_reads_it(rows, tmp_path):
    X, y, sex = rows
    X = X.replace({"own": "?", "rent": " rent", "family": "NA"}).assign(new=X.income > 0, rate=X.term * 1.0)
    X.assign(y=y, sex=sex).to_csv(tmp_path / "rows.csv", index=False)
    dataset = read_for(pipeline().fit(X, y), tmp_path / "rows.csv")
    expected = pd.read_csv(tmp_path / "rows.csv")[list(X)]
    pd.testing.assert_frame_equal(dataset.features.given[list(X)], expected)
    assert any("'home' as it is written" in str(note) for note in dataset.notes)


@pytest.mark.parametrize(("tested", "given"), [(int, float), (float, int)])
def test_numbers_keep_the_type_that_was_tested(tested, given, rows):
    X, y, sex = rows
    model = certify(pipeline(lambda X: X.astype({"term": str})), X.astype({"term": tested}), y, sex)
    expected = model.predict(X.astype({"term": tested}))
    assert list(model.predict(X.astype({"term": given}))) == list(expected)
    assert list(model.predict(X.assign(term=X.term.where(X.index > 0)))[1:]) == list(expected[1:])


def test_catboost_gets_its_whole_number_categories_from_a_file(rows, tmp_path, from_a_file):
    bank = CatBoostClassifier(20, verbose=0, allow_writing_files=False, cat_features=["home", "term"])
    assert from_a_file(certify(bank, *rows), rows[0], tmp_path) == list(bank.predict(rows[0]))


def test_an_estimator_that_reads_codes_needs_the_same_categories(rows):
    X, y, sex = rows
    declared = X.astype({"home": pd.CategoricalDtype(["rent", "own", "family"])})
    bank = pipeline(lambda X: X.assign(home=X.home.cat.codes))
    model = certify(bank, declared, y, sex)
    assert list(model.predict(declared[:5])) == list(bank.predict(declared[:5]))
    for other in (X, X.astype({"home": "category"})):
        with pytest.raises(InputError, match="reads the codes"):
            model.predict(other)


def test_an_estimator_that_numbers_each_batchs_categories_is_refused(rows):
    with pytest.raises(InputError, match="depend on other rows"):
        certify(pipeline(lambda X: X.assign(home=X.home.astype("category").cat.codes)), *rows)


def test_a_booster_is_not_given_another_column_for_a_missing_one(rows):
    X, y, sex = rows
    X = X.drop(columns="home")
    model = SeldonianClassifier(LOOSE, estimator=LGBMClassifier(verbose=-1).fit(X, y), prefit=True)
    with pytest.raises(InputError, match="reads 'income'"):
        model.fit(X.rename(columns={"income": "pay"})[["term", "pay"]], y, sex)


def test_a_model_with_a_lambda_is_a_new_attempt_once_trained_again(rows):
    X, y, sex = (each[500:] for each in rows)
    bank, counts = pipeline(lambda X: X), []
    for size in (100, None, 200):
        bank = bank.fit(rows[0][:size], rows[1][:size]) if size else bank
        model = SeldonianClassifier(LOOSE, estimator=bank, prefit=True).fit(X, y, sex)
        counts.append(model.certificate_.to_dict()["attempts"])
    assert np.diff(counts).tolist() == [0, 1]


def as_texts(X):
    return X.assign(term=X.term.astype(str))


def with_gaps_filled(first=None):
    term = make_pipeline(SimpleImputer(strategy="constant"), OneHotEncoder(handle_unknown="ignore"))
    columns = make_column_transformer((term, ["term"]), (StandardScaler(), ["income"]))
    return make_pipeline(FunctionTransformer(first), columns, LogisticRegression())


@pytest.mark.parametrize("prefit", [True, False])
@pytest.mark.parametrize(
    ("values", "dtype", "first"),
    [
        (["a", "b", None], None, None),
        (["a", "b", None], object, None),
        (["a", "b", None], "string", as_texts),
        ([True, False, None], object, None),
        ([True, False, None], "boolean", as_texts),
        ([1, 2, None], "Int64", as_texts),
        ([1, 2, None], object, as_texts),
        ([False, False, True], "category", as_texts),
        ([0.1, 0.3, 0.7], "float32", None),
        (np.float32([0.1, 0.3, 0.7]).tolist(), None, None),
        ([0.1, 0.3, 0.7], pd.SparseDtype("float32", 0), as_texts),
        (["a", "b", None], "category", as_texts),
        ([2**60 + 1, 2**60 + 2, 2**60 + 3], None, as_texts),
    ],
)
def test_a_row_is_decided_alike_in_any_batch_and_from_a_file(
    values, dtype, first, prefit, rows, tmp_path, from_a_file
):
    X, y, sex = with_terms(rows, values, dtype)
    is_odd, X = (rows[0].term == 60).to_numpy(), X.drop(columns="home")
    model = certify(with_gaps_filled(first), X, y, sex, prefit)
    expected = model.predict(X)
    assert expected[is_odd].mean() < expected[~is_odd].mean() - 0.3
    assert list(model.predict(pd.DataFrame(X[is_odd].to_dict("records")))) == list(expected[is_odd])
    assert from_a_file(model, X, tmp_path / "all") == list(expected)
    assert from_a_file(model, X[is_odd], tmp_path / "odd") == list(expected[is_odd])


def test_an_arrays_gaps_are_those_that_were_tested(rows):
    X, y, sex = rows

    def array(gap):
        return np.array(
            [[a, gap if b == 60 else f"t{b}"] for a, b in zip(X.income, X.term, strict=True)], object
        )

    term = make_pipeline(SimpleImputer(strategy="constant"), OneHotEncoder(handle_unknown="ignore"))
    bank = make_pipeline(make_column_transformer((term, [1]), (StandardScaler(), [0])), LogisticRegression())
    model = certify(bank, array(None), y, sex)
    assert (bank.predict(array(np.nan)) != bank.predict(array(None))).mean() > 0.05
    assert list(model.predict(array(np.nan))) == list(bank.predict(array(None)))


def with_terms(rows, values, dtype=None):
    X, y, sex = rows
    term = pd.Series([values[[12, 36, 60].index(each)] for each in X.term], dtype=dtype)
    return X.assign(term=term), y, sex


@pytest.fixture
def refusal_of_a_file(from_a_file, capsys):
    def refusal(model, X, folder):
        with pytest.raises(AssertionError):
            from_a_file(model, X, folder)
        assert not (folder / "out.csv").exists()
        return " ".join(capsys.readouterr().err.split())

    return refusal


def test_an_estimator_that_tells_two_kinds_of_gap_apart_decides_only_in_python(
    rows, tmp_path, refusal_of_a_file
):
    X, y, sex = with_terms(rows, ["short", None, np.nan], object)
    bank = with_gaps_filled()
    model = certify(bank, X, y, sex)
    assert list(model.predict(X)) == list(bank.predict(X))
    with pytest.raises(InputError, match="None from NaN in 'term'"):
        model.predict(X.astype({"term": "string"}))
    assert "'term' that a file writes alike" in refusal_of_a_file(model, X, tmp_path)


DAYS = [date(2020, 1, day) for day in (1, 2, 3)]
AMOUNTS = [Decimal("0.10"), Decimal("0.30"), Decimal("0.70")]


@pytest.mark.parametrize("values", [DAYS, AMOUNTS, list(pd.interval_range(0, 3))])
@pytest.mark.parametrize("first", [None, as_texts])
def test_a_file_stands_in_for_other_types_only_if_it_scores_alike(
    values, first, rows, tmp_path, refusal_of_a_file, from_a_file
):
    X, y, sex = with_terms(rows, values, object)
    bank = pipeline(first)
    model = certify(bank, X, y, sex)
    assert list(model.predict(X)) == list(bank.predict(X))
    if first is as_texts and isinstance(values[0], pd.Interval):  # which has one spelling
        assert from_a_file(model, X, tmp_path) == list(bank.predict(X))
    else:
        assert "Give it the tested type" in refusal_of_a_file(model, X, tmp_path)


def as_days(X):
    return X.assign(term=pd.to_datetime(X.term).dt.day)


def as_floats(X):
    return X.astype({"term": float})


@pytest.mark.parametrize(
    ("values", "dtype", "first"),
    [
        (DAYS, object, as_days),
        (DAYS, "datetime64[ns]", as_days),
        (AMOUNTS, pd.ArrowDtype(pa.decimal128(5, 2)), as_floats),
    ],
)
def test_an_estimator_that_parses_its_column_decides_from_a_file(
    values, dtype, first, rows, tmp_path, from_a_file
):
    X, y, sex = with_terms(rows, values, dtype)
    bank = pipeline(first)
    assert from_a_file(certify(bank, X, y, sex), X, tmp_path) == list(bank.predict(X))


@pytest.mark.parametrize("dtype", [None, object, "category"])
def test_texts_that_a_batch_turned_into_numbers_are_spelled_as_tested(dtype, rows):
    X, y, sex = with_terms(rows, ["3+", "2", "01"], dtype)
    model, digits = certify(pipeline(), X, y, sex), X[X.term != "3+"]
    assert list(model.predict(digits.assign(term=digits.term.astype(str).astype(float)))) == list(
        model.predict(digits)
    )
    twins = certify(pipeline(), *with_terms(rows, ["3+", "1", "01"], dtype))
    with pytest.raises(InputError, match="could be '01'"):
        twins.predict(digits.assign(term=digits.term.astype(str).astype(float)))


def test_one_rows_fraction_changes_no_other_row(rows):
    model, X = certify(pipeline(as_texts), *rows), rows[0]
    assert list(model.predict(X.assign(term=X.term.where(X.index > 0, 1.5)))[1:]) == list(
        model.predict(X)[1:]
    )


def test_xgboost_gets_its_whole_number_categories_from_a_file_with_gaps(rows, tmp_path, from_a_file):
    X, y, sex = with_terms(rows, [1, 2, None], "category")
    X, bank = X.drop(columns="home"), XGBClassifier(n_estimators=8, enable_categorical=True)
    assert from_a_file(certify(bank, X, y, sex), X, tmp_path) == list(bank.predict(X))


def test_a_trained_vectoriser_gets_its_texts(rows, tmp_path, from_a_file):
    X, y, sex = rows
    texts = ("lives at " + X.home + " for m" + X.term.astype(str)).rename("note")
    bank = make_pipeline(TfidfVectorizer(), LogisticRegression())
    assert from_a_file(certify(bank, texts, y, sex), texts.to_frame(), tmp_path) == list(bank.predict(texts))


@pytest.mark.parametrize(
    ("values", "dtype"),
    [([1, 2, 3], "category"), ([0.1, 0.3, 0.7], "float32"), ([True, False, None], object)],
)
def test_a_model_certified_from_a_file_decides_that_file_and_its_frame_as_the_trained_one(
    values, dtype, rows, tmp_path, from_a_file
):
    X, y, sex = with_terms(rows, values, dtype)
    path = tmp_path / ("rows.csv" if dtype is object else "rows.parquet")
    table = X.assign(y=y, sex=sex)
    table.to_csv(path, index=False) if dtype is object else table.to_parquet(path)
    X = pd.read_csv(path)[list(X)] if dtype is object else X
    bank = pipeline().fit(X, y)
    features = read_for(bank, path).features
    assert list(bank.predict(features.given[list(X)])) == list(bank.predict(X))
    model = SeldonianClassifier(LOOSE, estimator=bank, prefit=True).fit(features.given[list(X)], y, sex)
    assert list(model.predict(X)) == list(bank.predict(X))
    assert from_a_file(model, X, tmp_path / "again") == list(bank.predict(X))


def test_a_parquet_decimal_is_the_number_that_it_spells(tmp_path):
    amounts = pa.array([Decimal(each) / 10 for each in range(1, 10)], pa.decimal128(9, 6))
    pq.write_table(pa.table({"score": amounts}), tmp_path / "rows.parquet")
    table = read_table(tmp_path / "rows.parquet", ["score"])
    assert list(table.values(0)) == [each / 10 for each in range(1, 10)]


@pytest.mark.parametrize(
    ("tested", "given"), [("float32", "float64"), ("float64", "float32"), (">f4", ">f8"), (">f8", ">f4")]
)
@pytest.mark.parametrize("point", [{"threshold": 0.7}, {"costs": {"FP": 7, "FN": 3}}])
@pytest.mark.parametrize("form", [pd.DataFrame, np.asarray])
def test_scores_that_tie_are_decided_alike_in_either_precision(tested, given, point, form, rows, tmp_path):
    random, sex = np.random.default_rng(1), rows[2]
    X = pd.DataFrame({"score": random.choice([0.2, 0.7, 0.9], len(sex))})
    model = SeldonianClassifier(LOOSE, score_column="score" if form is pd.DataFrame else 0, **point)
    model.fit(form(X.astype(tested)), (random.random(len(X)) < X.score).astype(int), sex)
    model.save(tmp_path / "model")
    expected = model.decision_function(form(X.astype(tested)))
    assert list(expected > 0) == list(X.score >= 0.7)
    assert list(fs.load_model(tmp_path / "model").decision_function(form(X.astype(given)))) == list(expected)


@pytest.mark.parametrize("form", [pd.Series, lambda groups: {"group": groups}])
def test_big_endian_labels_groups_and_scores_give_the_same_audit(form):
    random = np.random.default_rng(1)
    y, group, score = *random.integers(2, size=(2, 3000)), np.float32(random.choice([0.2, 0.7], 3000))

    def audited(order):
        *outcomes, groups = (
            pd.Series(each.astype(each.dtype.newbyteorder(order))) for each in (y, score, group)
        )
        return fs.audit(
            *outcomes, sensitive_features=form(groups), constraints=fs.equal_opportunity(0.2), threshold=0.7
        )

    pd.testing.assert_frame_equal(audited(">").groups, audited("<").groups)


def test_unlabelled_rows_take_the_precision_of_the_labelled(rows):
    random, sex = np.random.default_rng(1), rows[2]
    X = pd.DataFrame({"score": random.choice([0.2, 0.7, 0.9], len(sex))})
    model = SeldonianClassifier(LOOSE, score_column="score", threshold=0.7)
    y = (random.random(300) < X.score[:300]).astype(int)
    model.fit(X[:300], y, sex[:300], unlabeled=(X[300:].astype("float32"), sex[300:]))
    assert model.alternatives_.selection_rate[model.alternatives_.returned].item() > 0.6


@pytest.mark.parametrize(
    ("odd", "first"),
    [
        ("rent", lambda X: X.assign(term=X.term.astype("category").cat.codes)),
        (np.nan, lambda X: X.assign(term=X.term.fillna(X.term.max()).fillna(0))),
    ],
)
def test_a_step_that_reads_its_batch_is_found_by_a_rare_value(odd, first, rows):
    X, y, sex = rows
    is_odd = (X.term == 60) & (X.index % 20 == 0)
    X = X.assign(term=[odd if each else "own" if odd == "rent" else 1.0 for each in is_odd])
    bank = pipeline(first).fit(X, y)
    bank[-1].coef_[0, 3] += 2  # the first of the terms, so that it matters which one a row has
    for seed in range(4):
        with pytest.raises(InputError, match="depend on other rows"):
            SeldonianClassifier(LOOSE, estimator=bank, prefit=True, random_state=seed).fit(X, y, sex)


def doubled_in_place(X):
    X[:] = X * 2
    return X


@pytest.mark.parametrize("form", [pd.DataFrame.copy, np.array])
def test_an_estimator_that_changes_its_input_changes_only_a_copy(form, rows):
    X, y, sex = rows
    X = X[["income", "term"]] + 1.0
    bank = make_pipeline(
        FunctionTransformer(doubled_in_place), StandardScaler(copy=False), LogisticRegression()
    )
    bank, given = bank.fit(form(X), y), form(X)
    model = SeldonianClassifier(LOOSE, estimator=bank, prefit=True).fit(given, y, sex)
    assert list(model.predict(given)) == list(bank.predict(form(X)))
    assert np.array_equal(given, X)
