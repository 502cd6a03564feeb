"""What a regressor's certificate keeps, and what `verify` notices."""

import base64
import json
import re

import numpy as np
import pytest

import fair_seldonian as fs
from fair_seldonian.data import sample

pytestmark = pytest.mark.filterwarnings("ignore::fair_seldonian.GuaranteeWarning")


@pytest.fixture(scope="module")
def audit(make_grades):
    _, y, sex = make_grades(3000)
    predicted = (y + np.random.default_rng(0).normal(0, 0.5, len(y))).clip(0, 4)
    return lambda constraint, groups=sex, **options: fs.audit(
        y, predicted, sensitive_features=groups, constraints=constraint, y_range=(0, 4), **options
    )


@pytest.fixture
def problems(problems_in):
    def after(certificate, forge):
        record = certificate.to_dict()
        forge(record)
        return problems_in(record)

    return after


def in_the_rounds(change):
    def forge(record):
        transcript = record["evidence"]["transcript"]
        (by_model,) = transcript["rounds"].values()
        rounds = np.frombuffer(
            base64.b64decode(by_model["0"]), [(name, "<f4") for name in transcript["columns"]]
        )
        by_model["0"] = base64.b64encode(change(rounds.copy()).tobytes()).decode()

    return forge


def setting(row, column, change):
    def changed(rounds):
        rounds[column][row] = change(rounds[column][row])
        return rounds

    return in_the_rounds(changed)


@pytest.mark.parametrize(
    "forge",
    [
        setting(3, "stake", lambda stake: 1.01 * stake),
        setting(3, "count", lambda count: count + 1),
        setting(3, "gain", lambda gain: gain + 0.125),
        setting(-1, "gain", lambda gain: gain + 5),
        setting(-1, "total", lambda total: np.nan),
        setting(-1, "peak", lambda peak: 50),
        setting(-1, "peak", lambda peak: -1),
        setting(0, "peak", lambda peak: 0),
        in_the_rounds(lambda rounds: rounds[1:]),
        in_the_rounds(lambda rounds: rounds[:0]),
        lambda record: record["evidence"].pop("transcript"),
        lambda record: record["evidence"]["transcript"]["columns"].reverse(),
        lambda record: record["evidence"].update(edition=4),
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
def test_verify_notices_an_edit(audit, problems, forge):
    certificate = audit("ME(Male) - ME(Female) <= 0.12")
    assert certificate.passed and certificate.verify() == []
    assert problems(certificate, forge)


def test_a_stated_bound_cannot_go_below_the_normal_one(audit, problems):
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
    assert not certificate.passed and "fewer than 5 tested rows" in certificate.reasons[0]
    assert [each["group"]["sex"] for each in record["evidence"]["sums"]] == ["Female", "Male"]
    assert record["measures"][2]["rate"] is None and "sequence" not in record["evidence"]
    assert certificate.verify() == []


def test_stored_files_hold_no_label_or_prediction(make_grades, tmp_path):
    X, y, sex = make_grades(3000)
    y = y * 0.9 + np.random.default_rng(0).random(len(y)) / 10
    model = fs.SeldonianRegressor(fs.mean_error_parity(0.3), y_range=(0, 4)).fit(X, y, sex)
    model.save(tmp_path / "model")
    text = "".join(each.read_text() for each in (tmp_path / "model").iterdir())
    stored = np.array(re.findall(r"\d\.\d{7,}", text), dtype=float)
    assert len(stored) > 50
    predictions = model.predict(X)
    unclipped = predictions[(predictions > predictions.min()) & (predictions < predictions.max())]
    assert not np.isclose(stored[:, None], np.r_[y, unclipped], rtol=1e-10, atol=0).any()


def test_subtracting_two_groups_does_not_give_the_last_person(make_grades):
    labels, groups, misses = make_grades(200)[1].to_numpy(), ["a"] * 199 + ["b"], []
    for last in np.linspace(0, 4, 21):
        options = {"constraints": "abs(ME(a) - ME) <= 0.5", "y_range": (0, 4)}
        record = fs.audit(
            np.r_[labels[:-1], last], [2.0] * 200, sensitive_features=groups, **options
        ).to_dict()
        own, every = (each["rate"] * each["rows"] for each in record["measures"])
        misses.append(2 - (every - own) - last)
    assert np.ptp(misses) > labels.std() / 2


@pytest.mark.parametrize("top", [1e8, 1e9])
def test_nor_does_it_in_a_range_so_wide_that_the_spread_is_lost(top):
    options = {"constraints": "abs(ME(a) - ME) <= 0.5", "y_range": (0, top)}
    for labels in np.random.default_rng(0).uniform(0, 4, (20, 200)):
        record = fs.audit(labels, [2.0] * 200, sensitive_features=["a"] * 199 + ["b"], **options).to_dict()
        own, every = (each["rate"] * each["rows"] for each in record["measures"])
        assert abs(2 - (every - own) - labels[-1]) > 1e-4


def test_nor_does_averaging_that_difference_over_a_path(make_grades, split_of, split_by_seed):
    X, y, sex = make_grades(3000)
    person, misses = split_of(X, y, sex, y_range=(0, 4)).safety[0], []
    constraints = "abs(ME(Female) - ME) <= 0.06; abs(ME(Male) - ME) <= 0.06"
    for label in np.linspace(1, 3, 9):
        model = fs.SeldonianRegressor(constraints, y_range=(0, 4))
        record = model.fit(X, y.mask(y.index == person, label), sex.mask(y.index == person, "X")).certificate_
        assert record.verify() == []
        record = record.to_dict()
        sums = {"".join(each["group"].values()): np.array(each["ME"]) for each in record["evidence"]["sums"]}
        low, high = record["range"]["predictions"]
        misses.append((sums[""] - sums["Female"] - sums["Male"]).mean() * (high - low + 4) + label)
    assert np.ptp(misses) > y.std() / 2


@pytest.mark.parametrize(("few", "is_rounded"), [(5, True), (49, True), (50, False)])
def test_an_audit_rounds_sums_that_a_small_group_could_be_solved_from(audit, few, is_rounded):
    certificate = audit("MAE(b) + MSE(b) + ME(b) <= 9", ["b"] * few + ["a"] * (3000 - few))
    assert certificate.to_dict()["evidence"]["rounded"] is is_rounded
    assert certificate.verify() == []


@pytest.mark.parametrize("options", [{}, {"inequality": "hoeffding"}, {"variant": "affine"}], ids=str)
def test_nothing_stored_along_a_path_follows_a_small_change_in_one_label(
    make_grades, options, split_of, split_by_seed
):
    X, y, sex = make_grades(6000)

    def numbers(labels):
        model = fs.SeldonianRegressor(fs.mean_error_parity(0.3), y_range=(0, 4), **options).fit(
            X, labels, sex
        )
        evidence = model.certificate_.to_dict()["evidence"]
        said = evidence["transcript"]
        rounds = [
            np.frombuffer(base64.b64decode(text), "<f4")
            for own in said.get("rounds", {}).values()
            for text in own.values()
        ]
        bounds = [list(own.values()) for own in said.get("bounds", {}).values()]
        sums = [each[name] for each in evidence["sums"] for name in ("ME", "ME ME")]
        return np.concatenate([*rounds, *bounds, *sums, evidence["errors"]["models"]])

    person = split_of(X, y, sex, y_range=(0, 4)).safety[0]
    assert (numbers(y) != numbers(y.mask(y.index == person, y - 1e-4))).mean() < 0.01


@pytest.mark.parametrize("variant", ["opt", "affine"])
@pytest.mark.parametrize("inequality", ["hoeffding", "empirical_bernstein", "exact"])
def test_rounded_sums_can_only_raise_a_bound(make_grades, variant, inequality, monkeypatch):
    monkeypatch.setattr(
        sample, "digest_of", lambda *_: 0
    )  # the two tables differ, and must be shuffled alike
    for seed in range(8):
        _, y, sex = make_grades(300, seed)
        options = {"constraints": "ME(Male) - ME(Female) <= 0", "variant": variant, "inequality": inequality}
        exact, rounded = (
            fs.audit(
                y,
                [2.0] * 300,
                sensitive_features={"sex": sex, "town": y.index < few},
                y_range=(0, 4),
                **options,
            )
            for few in (0, 1)
        )
        assert [each.to_dict()["evidence"]["rounded"] for each in (exact, rounded)] == [False, True]
        assert exact.actual_bound - 1e-12 <= rounded.actual_bound < exact.actual_bound + 0.12
        assert rounded.verify() == []


def test_a_path_that_is_not_numbers_is_noticed(make_grades, make_loans, problems):
    regressor = fs.SeldonianRegressor("MSE <= 1", y_range=(0, 4)).fit(*make_grades(2000))
    for model in (regressor, fs.SeldonianClassifier("ERR <= 0.4").fit(*make_loans())):
        at = model.certificate_.to_dict()["evidence"]["unconstrained"] - 1
        assert problems(
            model.certificate_,
            lambda record, at=at: record["evidence"]["path"]["multipliers"].__setitem__(at, None),
        )


def test_a_model_with_another_clip_is_refused(make_grades, tmp_path):
    fs.SeldonianRegressor("MSE <= 1", y_range=(0, 4)).fit(*make_grades(2000)).save(tmp_path / "model")
    document = json.loads((path := tmp_path / "model" / "model.json").read_text())
    document["definition"]["clip"][1] = 3.0
    path.write_text(json.dumps(document))
    with pytest.raises(fs.InputError, match="damaged or edited"):
        fs.load_model(tmp_path / "model")


@pytest.mark.parametrize("epsilon", [0.001, 0.3])
def test_the_page_speaks_of_predictions_and_ranges(make_grades, epsilon):
    model = fs.SeldonianRegressor(fs.mean_error_parity(epsilon), y_range=(0, 4)).fit(*make_grades(3000))
    page = re.sub(r"<style.*</style>|src=\"[^\"]*\"", "", model.certificate_.to_html(), flags=re.S)
    assert all(each in page for each in ("from 0 to 4", "Mean error (ME)", "The best constant", "hedged bet"))
    assert not re.search("ccuracy|positive label|decisions", page)
