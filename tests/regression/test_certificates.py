"""What a regressor's certificate keeps, and what `verify` notices."""

import base64
import json
import re

import numpy as np
import pytest

import fair_seldonian as fs
from fair_seldonian.certificate.verification import verify_certificate
from fair_seldonian.guarantee.hedging import COLUMNS, COUNT, GAIN, PEAK, STAKE, TOTAL
from fair_seldonian.report.certificate_page import write_certificate_page

pytestmark = pytest.mark.filterwarnings("ignore::fair_seldonian.GuaranteeWarning")


@pytest.fixture(scope="module")
def audit(make_grades):
    _, y, sex = make_grades(3000)
    predicted = (y + np.random.default_rng(0).normal(0, 0.5, len(y))).clip(0, 4)
    return lambda constraint, groups=sex, **options: fs.audit(
        y, predicted, sensitive_features=groups, constraints=constraint, y_range=(0, 4), **options
    )


def problems(certificate, forge):
    record = certificate.to_dict()
    forge(record)
    return " ".join(verify_certificate(fs.Certificate(record)))


def in_the_rounds(change):
    def forge(record):
        (by_model,) = record["evidence"]["transcript"]["rounds"].values()
        rounds = np.frombuffer(base64.b64decode(by_model["0"]), "<f4").reshape(-1, len(COLUMNS))
        by_model["0"] = base64.b64encode(change(rounds.copy()).tobytes()).decode()

    return forge


def setting(row, column, change):
    def changed(rounds):
        rounds[row, column] = change(rounds[row, column])
        return rounds

    return in_the_rounds(changed)


@pytest.mark.parametrize(
    "forge",
    [
        setting(3, STAKE, lambda stake: 1.01 * stake),
        setting(3, COUNT, lambda count: count + 1),
        setting(3, GAIN, lambda gain: gain + 0.01),
        setting(-1, GAIN, lambda gain: gain + 5),
        setting(-1, TOTAL, lambda total: np.nan),
        setting(-1, PEAK, lambda peak: 50),
        setting(-1, PEAK, lambda peak: -1),
        setting(0, PEAK, lambda peak: 0),
        in_the_rounds(lambda rounds: rounds[1:]),
        in_the_rounds(lambda rounds: rounds[:0]),
        lambda record: record["evidence"].pop("transcript"),
        lambda record: record["evidence"]["transcript"]["columns"].reverse(),
        lambda record: record["evidence"].update(edition=3),
        lambda record: record["evidence"]["sums"].pop(),
        lambda record: record["evidence"]["sums"][0].update({"ME ME": [0.0]}),
        lambda record: record["evidence"]["sizes"].reverse(),
        lambda record: record["evidence"]["constraints"][0].__setitem__(2, 0.01),
        lambda record: record["evidence"]["constraints"][0][1][1]["scale"].__setitem__(1, 40),
        lambda record: record["range"].update(labels=[0, 40]),
        lambda record: record["mse"].update(model=0.01),
        lambda record: record["measures"][0].update(rate=0.0),
        lambda record: record.update(delta=0.001),
        lambda record: record.update(labels={"negative": "0", "positive": "1"}),
    ],
)
def test_verify_notices_an_edit(audit, forge):
    certificate = audit("ME(Male) - ME(Female) <= 0.12")
    assert certificate.passed and verify_certificate(certificate) == []
    assert problems(certificate, forge)


def test_a_stated_bound_cannot_go_below_the_normal_one(audit):
    def forge(record):
        for by_model in record["evidence"]["transcript"]["bounds"].values():
            by_model["0"] = 0.0
        record["passed"] = True

    near = audit("ME <= 0", variant="opt", inequality="t_test").actual_bound
    certificate = audit(f"ME <= {near - 0.002}", variant="opt", inequality="hedged")
    assert "passed is stated as True" in problems(certificate, forge)


@pytest.mark.parametrize("inequality", ["hedged", "betting", "hoeffding"])
def test_a_group_of_a_few_is_unknown_and_leaves_no_sums(audit, make_grades, inequality):
    sex = make_grades(3000)[2].mask(lambda each: each.index < 4, "Other")
    certificate = audit(fs.mean_error_parity(8), sex, inequality=inequality)
    record = certificate.to_dict()
    assert not certificate.passed and "fewer than 5 tested rows" in record["reasons"][0]
    assert [each["group"]["sex"] for each in record["evidence"]["sums"]] == ["Female", "Male"]
    assert record["measures"][2]["rate"] is None and "sequence" not in record["evidence"]
    assert verify_certificate(certificate) == []


def test_stored_files_hold_no_label_or_prediction(make_grades, tmp_path):
    X, y, sex = make_grades(3000)
    y = y * 0.9 + np.random.default_rng(0).random(len(y)) / 10
    model = fs.SeldonianRegressor(fs.mean_error_parity(0.3), y_range=(0, 4)).fit(X, y, sex)
    model.save(tmp_path / "model")
    text = "".join(each.read_text() for each in (tmp_path / "model").iterdir())
    stored = np.array(re.findall(r"\d\.\d{7,}", text), dtype=float)
    assert len(stored) > 50
    assert not np.isclose(stored[:, None], np.r_[y, model.predict(X)], rtol=1e-10, atol=0).any()


def test_a_model_with_another_clip_is_refused(make_grades, tmp_path):
    fs.SeldonianRegressor("MSE <= 1", y_range=(0, 4)).fit(*make_grades(2000)).save(tmp_path / "model")
    document = json.loads((path := tmp_path / "model" / "model.json").read_text())
    document["definition"]["clip"][1] = 3.0
    path.write_text(json.dumps(document))
    with pytest.raises(fs.InputError, match="damaged or edited"):
        fs.load_model(tmp_path / "model")


@pytest.mark.parametrize("epsilon", [0.001, 0.3])
def test_the_page_speaks_of_predictions_and_ranges(make_grades, tmp_path, epsilon):
    model = fs.SeldonianRegressor(fs.mean_error_parity(epsilon), y_range=(0, 4)).fit(*make_grades(3000))
    write_certificate_page(model.certificate_, tmp_path / "report.html")
    page = re.sub(r"<style.*</style>|src=\"[^\"]*\"", "", (tmp_path / "report.html").read_text(), flags=re.S)
    assert all(each in page for each in ("from 0 to 4", "Mean error (ME)", "The best constant", "hedged bet"))
    assert not re.search("ccuracy|positive label|decisions", page)
