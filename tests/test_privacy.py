"""No person's value is in a file that we store."""

import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    OneHotEncoder,
    OrdinalEncoder,
    StandardScaler,
    TargetEncoder,
)

import fair_seldonian as fs
from fair_seldonian import InputError, SeldonianClassifier
from fair_seldonian.flows.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::fair_seldonian.GuaranteeWarning")
PARITY = fs.demographic_parity(0.3)
OLD = Path(__file__).parent / "fixtures" / "format-1-pipeline"


@pytest.fixture(scope="module")
def people(make_loans):
    X, y, sex = make_loans(1500)
    numbers = np.random.default_rng(0).choice(899_999_999, len(X), replace=False) + 100_000_000
    personal = {
        "contact": [f"person{number}@example.org" for number in numbers],
        "ssn": [f"{str(number)[:3]}-{str(number)[3:5]}-{str(number)[5:]}" for number in numbers],
        "tax": numbers,
        "employer": np.where(np.arange(len(X)) % 10, X.job, [f"Firm {number}" for number in numbers]),
    }
    return X.assign(**personal), y, sex


def stored(model, folder):
    model.save(folder / "model")
    content = b"".join(path.read_bytes() for path in (folder / "model").iterdir())
    for path in folder.glob("model/*.skops"):
        assert {each.compress_type for each in zipfile.ZipFile(path).infolist()} == {zipfile.ZIP_STORED}
    return content


def reading(encoder, *columns):
    steps = make_column_transformer(
        (StandardScaler(), ["income"]), (encoder, list(columns)), sparse_threshold=0
    )
    return make_pipeline(steps, LogisticRegression())


@pytest.mark.parametrize(
    "estimator",
    [
        None,
        LogisticRegression(),
        reading("drop"),
        reading(OneHotEncoder(handle_unknown="ignore"), "employer", "contact", "tax"),
        reading(OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1), "employer"),
        reading(
            make_pipeline(
                FunctionTransformer(np.asarray, kw_args={"dtype": "S40"}),
                OneHotEncoder(handle_unknown="ignore"),
            ),
            "employer",
        ),
        reading(TargetEncoder(), "employer", "ssn"),
        make_pipeline(StandardScaler(), LogisticRegression()),  # fails on a cell, and its error quotes it
    ],
    ids=["ours", "encoded", "one column", "one-hot", "ordinal", "respelled", "target", "fallback"],
)
def test_a_saved_model_holds_no_persons_value(people, estimator, tmp_path):
    X, y, sex = people
    X = X[["contact", *X.columns.drop("contact")]]
    model = SeldonianClassifier(PARITY, estimator=estimator).fit(X, y, sex)
    content = stored(model, tmp_path)
    texts = [*X.contact, *X.ssn, *map(str, X.tax), *(f"{each:.4f}"[:-1] for each in X.income)]
    assert [text for text in texts if text.encode() in content] == []
    numbers = [each.tobytes() for each in (*X.tax.to_numpy(), *X.income.to_numpy())]
    for part in json.loads((tmp_path / "model" / "model.json").read_text())["definition"]["encoder"]:
        if "categories" not in part and part["name"] in ("tax", "income"):  # as a tree's thresholds would be
            numbers += [
                each.tobytes() for each in ((X[part["name"]] - part["centre"]) / part["scale"]).to_numpy()
            ]
    assert not any(number in content for number in numbers)
    assert fs.load_model(tmp_path / "model").score(X, y) > 0.7


def test_no_stray_memory_is_stored_between_the_fields_of_a_trees_nodes(make_loans, tmp_path):
    """A trained model is copied, and NumPy leaves what lies between the copy's fields as it was."""
    X, y, sex = make_loans(2500)
    forest = RandomForestClassifier(10, max_depth=4, random_state=0).fit(X[:1000][["income"]], y[:1000])
    model = SeldonianClassifier(PARITY, estimator=forest, prefit=True)
    stored(model.fit(X[1000:][["income"]], y[1000:], sex[1000:]), tmp_path)
    archive, trees = zipfile.ZipFile(tmp_path / "model" / "estimator.skops"), 0
    for content in (archive.read(name) for name in archive.namelist() if name.endswith(".npy")):
        nodes = np.load(io.BytesIO(content))
        if "impurity" in (nodes.dtype.names or ()):
            used = max(place + kind.itemsize for kind, place in nodes.dtype.fields.values())
            assert (
                not np.frombuffer(content[-nodes.nbytes :], np.uint8).reshape(len(nodes), -1)[:, used:].any()
            )
            trees += used < nodes.itemsize
    assert trees == 10


def test_a_column_that_one_person_filled_is_not_stored_as_its_mean(people, tmp_path):
    X, y, sex = people
    # Of twenty people, each with a column of their own, some are among the candidate rows.
    bonuses = {f"bonus{row}": np.where(X.index == row, 123456.75, np.nan) for row in range(20)}
    assert b"123456" not in stored(SeldonianClassifier(PARITY).fit(X.assign(**bonuses), y, sex), tmp_path)


@pytest.mark.parametrize(
    ("name", "spell"),
    [
        ("customer_id", "C{:05d}".format),
        ("customerId", lambda at: 7001 + 13 * at),
        ("id_student", lambda at: 7001 + 13 * at),
        ("reference", "C{:05d}".format),
        ("contact", lambda at: f"person{at}@example.org" if at else "guest"),
        ("user", lambda at: 7001 + 13 * at),
        ("who", lambda at: f"Mx {chr(65 + at % 26)}{chr(97 + at // 26)}son"),
    ],
)
def test_an_id_with_twelve_rows_is_refused_and_never_a_feature(make_loans, name, spell):
    X, y, sex = (each.loc[each.index.repeat(12)].reset_index(drop=True) for each in make_loans(300))
    X["income"] += np.random.default_rng(0).normal(0, 1000, len(X))
    X[name] = [spell(at // 12) for at in range(len(X))]
    with pytest.raises(
        InputError, match=f"'{name}' looks like a person's id, and its 300 values repeat over 3,600"
    ):
        SeldonianClassifier(PARITY).fit(X, y, sex)
    certificate = SeldonianClassifier(PARITY).fit(X, y, sex, cluster=False).certificate_
    assert str(certificate.record.model).endswith("income, years, job")
    assert any(f"'{name}' was left out" in note for note in certificate.notes)


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("subject", "topic {}"),
        ("store_id", "S{}"),
        ("procedure", "CPT9{:04d}"),
        ("postcode", "AB{} 1CD"),
        ("num_email", None),
        ("user", None),
        ("price_index", None),
    ],
)
def test_a_category_or_quantity_is_not_taken_for_an_id(make_loans, name, form):
    X, y, sex = make_loans(3000)
    codes = np.random.default_rng(0).integers(145, size=len(X))
    X[name] = list(map(form.format, codes)) if form else codes
    record = SeldonianClassifier(PARITY).fit(X, y, sex).certificate_.record
    assert str(record.model).endswith(name) and record.warnings == []


def test_an_older_model_is_found_out_and_cleaned(tmp_path, capsys):
    def is_flagged(folder):
        assert main(["verify", f"model={folder}", "allow_other_version=true"]) == 0
        return "copied from people's rows" in " ".join(capsys.readouterr().out.split())

    old, rows = fs.load_model(OLD / "pipeline", allow_other_version=True), pd.read_csv(OLD / "rows.csv")
    assert is_flagged(OLD / "pipeline") and b"@example.org" in stored(old, tmp_path)
    old.save(tmp_path / "clean", keep_probes=False)
    assert not any(b"@example.org" in path.read_bytes() for path in (tmp_path / "clean").iterdir())
    notes = json.loads((tmp_path / "clean" / "certificate.json").read_text())["notes"]
    assert old.certificate_.to_dict()["digests"]["model"] == notes[-1]["figures"]["digest"]
    if old.certificate_.version_change is None:  # with no probes, it loads only under its own version
        assert not is_flagged(tmp_path / "clean")
        assert list(fs.load_model(tmp_path / "clean").predict(rows)) == list(rows.pipeline)
