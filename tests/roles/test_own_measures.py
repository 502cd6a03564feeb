"""A measure of the user's own."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import fair_seldonian as fs
from fair_seldonian import InputError, Measure

TABLE = fs.make_synthetic(rows=8000, task="regression")
X, Y, GROUP = TABLE.drop(columns=["label", "group"]), TABLE.label, TABLE.group
PREDICTED = (Y + np.random.default_rng(0).normal(0.2 * GROUP, 0.4)).clip(0, 4)
GOOD, ACCEPTED = (Y > 2).astype(int), (PREDICTED > 2).astype(int)

OVER = Measure("OVER", lambda y, output: output > y + 0.5, range=(0, 1))
SHORT = Measure("Short", lambda y, output: y - output, range=(0, 4), where=lambda y, output: output < y)


def audited(constraints, *measures, y=Y, outputs=PREDICTED, **options):
    options = {"y_range": (0, 4) if outputs.dtype == float else None, "sensitive_features": GROUP} | options
    return fs.audit(y, outputs, constraints=constraints, measures=list(measures), **options)


def figures(certificate):
    return [(each["rate"], each["rows"]) for each in certificate.to_dict()["measures"]]


def test_it_is_the_mean_over_the_rows_that_it_picks():
    errors = (PREDICTED - Y)[GROUP == 1]
    certificate = audited("OVER(1) <= 0.3; short(1) <= 0.5; ME(1) <= 1", OVER, SHORT)
    expected = [
        ((errors > 0.5).mean(), len(errors)),
        (-errors[errors < 0].mean(), (errors < 0).sum()),
        (errors.mean(), len(errors)),
    ]
    assert certificate.passed and np.array(figures(certificate)) == pytest.approx(
        np.array(expected), abs=1e-3
    )
    assert audited("OVER(1) <= 0.15", OVER).comparisons.verdict.tolist() == ["violated"]


@pytest.mark.parametrize(
    ("ours", "own", "given"),
    [
        (
            "TPR",
            Measure("OWN", lambda y, d: d, (0, 1), lambda y, d: y == 1),
            {"y": GOOD, "outputs": ACCEPTED},
        ),
        ("PPV", Measure("OWN", lambda y, d: y, (-5, 5), lambda y, d: d), {"y": GOOD, "outputs": ACCEPTED}),
        ("PR", Measure("OWN", lambda y, d: d, (0, 1)), {"y": None, "outputs": ACCEPTED}),
        ("MAE", Measure("OWN", lambda y, output: abs(output - y), (0, 4)), {}),
        ("MEAN", Measure("OWN", lambda y, output: output, (0, 4)), {"y": None}),
    ],
)
def test_it_gets_the_same_test_as_ours(ours, own, given):
    theirs, mine = (audited(f"abs({each}(0) - {each}(1)) <= 0.3", own, **given) for each in (ours, "OWN"))
    assert mine.actual_bound == pytest.approx(theirs.actual_bound, abs=1e-9)
    assert [each["method"] for each in mine.to_dict()["comparisons"]] == [
        each["method"] for each in theirs.to_dict()["comparisons"]
    ]


def test_with_several_classes_it_gets_the_labels():
    grades, decided = (np.take(["c", "b", "a"], each.clip(0, 2.9).astype(int)) for each in (Y, PREDICTED))
    demoted = Measure("DEMOTED", lambda y, d: d != "a", (0, 1), where=lambda y, d: y == "a")
    certificate = audited("DEMOTED <= 0.5", demoted, y=grades, outputs=decided)
    assert figures(certificate) == [((decided != "a")[grades == "a"].mean(), (grades == "a").sum())]
    assert certificate.verify() == []


@pytest.mark.parametrize(
    "formula", ["OVER(0) <= 0.2; Short(0) <= 0.5", "Short(1) <= 0.1", "Short(0) - Short <= 0.2"]
)
def test_its_certificate_verifies_with_no_code_and_says_whose_it_is(tmp_path, formula, problems_in):
    certificate = audited(formula, OVER, SHORT)
    (tmp_path / "c.json").write_text(certificate.to_json())
    check = "import fair_seldonian as fs; print(fs.Certificate.from_json(open('c.json').read()).verify())"
    assert subprocess.check_output([sys.executable, "-c", check], cwd=tmp_path, text=True) == "[]\n"
    assert f"Short is the user's own measure, from {__name__}," in " ".join(certificate.notes)
    assert "that the user defined" in certificate.to_html()
    assert "A note is missing" in problems_in(certificate.to_dict() | {"notes": []})
    record = certificate.to_dict()
    record["evidence"]["own_measures"][-1]["high"] = 1.0
    assert problems_in(record)


def test_the_sums_of_a_few_picked_rows_are_not_kept():
    rare = Measure("RARE", lambda y, output: output, (0, 4), where=lambda y, output: y == 4)
    labels = Y.clip(upper=3.9).mask(Y.index < 2, 4.0)
    certificate = audited("RARE <= 4", rare, y=labels)
    assert not certificate.passed and "fewer than 5 tested rows" in certificate.reasons[0]
    assert certificate.to_dict()["evidence"]["sums"] == [
        {"group": {}, "(rows of RARE)": [2], "RARE": [0], "RARE RARE": [0]}
    ]


@pytest.mark.parametrize(
    ("measure", "message"),
    [
        (Measure("M", lambda y, output: output - y, (0, 4)), "outside its range of 0 to 4"),
        # These rows never reach it, but others could.
        (Measure("M", lambda y, output: abs(output - y), (0, 3)), "outside its range of 0 to 3"),
        (Measure("M", lambda y, output: np.where(y == Y[5], 2, 0), (0, 1)), "the value 2, outside"),
        (Measure("M", lambda y, output: np.log(output - 9), (0, 1)), "the value nan"),
        (Measure("M", lambda y, output: output > output.mean(), (0, 1)), "other values in other batches"),
        (Measure("M", lambda y, output: np.random.default_rng().random(len(y)), (0, 1)), "other values"),
        (Measure("M", lambda y, output: 1 if output > y else 0, (0, 1)), "must take two arrays.*ValueError"),
        (Measure("M", lambda y, output: output, (0, 4), where=lambda y, output: y), "true or false"),
        (Measure("M", lambda y, output: np.ma.masked_less(output - y, 0), (-4, 4)), "masked array"),
        (Measure("M", lambda y, output: np.allclose(y, output, atol=0.5), (0, 1)), "one value for each row"),
        (lambda y, output: output, "must be a list of fair_seldonian.Measure"),
        (OVER, "'M' is no measure"),
    ],
)
def test_a_measure_that_breaks_its_terms_is_an_error(measure, message):
    with pytest.raises(InputError, match=message):
        audited("M <= 0.9", measure)


def test_one_that_no_decision_changes_is_an_error():
    given = {"y": None, "outputs": ACCEPTED.map(["no", "yes"].__getitem__), "pos_label": "yes"}
    for word, message in (("Yes", "one value or none.*1 is the positive label"), ("yes", "names the labels")):
        hired = Measure("HIRED", lambda y, decided, word=word: decided == word, (0, 1))
        with pytest.raises(InputError, match=message):
            audited("HIRED <= 0.1", hired, **given)
    with pytest.raises(InputError, match="need labels for OVER"):
        audited("OVER <= 0.1", OVER, y=None)


@pytest.mark.parametrize(
    "given",
    [
        ("TPR", abs, (0, 1)),
        ("a b", abs, (0, 1)),
        ("M", 1, (0, 1)),
        ("M", abs, (1, 0)),
        ("M", abs, (0, np.inf)),
    ],
)
def test_a_bad_definition_is_refused_at_once(given):
    with pytest.raises(InputError, match=r"name must be|must be functions|range of M"):
        Measure(*given)


def test_other_values_under_one_name_are_another_attempt():
    outputs, attempts = PREDICTED[::-1].to_numpy(), []
    for margin in (0.5, 0.5, 0.6):
        over = Measure("OVER", lambda y, output, margin=margin: output > y + margin, (0, 1))
        attempts.append(audited("OVER <= 0.9", over, outputs=outputs).to_dict()["attempts"])
    assert np.diff(attempts).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("measure", "formula", "limit"), [(OVER, "OVER(0)", 0.12), (SHORT, "Short(1)", 0.38)]
)
def test_a_regressor_is_trained_for_it(reloaded, measure, formula, limit):
    model = fs.SeldonianRegressor(f"{formula} <= {limit}", y_range=(0, 4), measures=[measure]).fit(
        X, Y, GROUP
    )
    assert model.alternatives_.g[0] > 0
    others = fs.make_synthetic(rows=50_000, task="regression", seed=1)
    given = {"y": others.label, "sensitive_features": others.group}
    outputs = pd.Series(reloaded(model).predict(others))
    assert figures(audited(f"{formula} <= 4", measure, outputs=outputs, **given))[0][0] <= limit


def test_a_classifier_is_trained_for_it(make_loans, reloaded):
    gain = Measure("GAIN", lambda y, d: d * (3 * y - 1), (-1, 2))
    model = fs.SeldonianClassifier("abs(GAIN(Male) - GAIN(Female)) <= 0.3", measures=[gain]).fit(
        *make_loans(12_000)
    )
    rows, y, sex = make_loans(50_000, 1)
    assert np.ptp((reloaded(model).predict(rows) * (3 * y - 1)).groupby(sex).mean()) <= 0.3
    assert model.alternatives_.g[0] > 0
    assert not fs.Monitor(reloaded(model)).update(y, X=rows, sensitive_features=sex).alarm


def test_a_monitor_needs_the_same_measure_again(tmp_path):
    def batch(monitor, rows):
        return monitor.update(Y[rows], PREDICTED[rows], sensitive_features=GROUP[rows])

    monitor = fs.Monitor("Short(0) <= 0.25; OVER(1) <= 0.5", y_range=(0, 4), measures=[OVER, SHORT])
    assert not batch(monitor, slice(30)).alarm
    monitor.save(tmp_path)
    with pytest.raises(InputError, match=r"is not stored. Give it again"):
        batch(fs.load_monitor(tmp_path), slice(30, None))
    with pytest.raises(InputError, match="OVER is not the measure that the monitor watches"):
        fs.load_monitor(
            tmp_path, measures=[Measure("OVER", lambda y, output: output > y + 0.6, (0, 1)), SHORT]
        )
    monitor = batch(fs.load_monitor(tmp_path, measures=[OVER, SHORT]), slice(30, None))
    assert monitor.alarm and "Short(group=0) &lt;= 0.25" in monitor.to_html()


def test_decisions_of_several_kinds_are_not_joined_for_it():
    grade = Measure("GRADE", lambda y, d: d, (0, 2))
    decided = pd.Series(np.where(PREDICTED > 2.5, 2, GROUP))
    given = {"outputs": decided, "pos_label": 2}
    certificate = audited("abs(GRADE(0) - GRADE(1)) <= 0.5", grade, y=None, **given)
    assert [rate for rate, _ in figures(certificate)] == pytest.approx(decided.groupby(GROUP).mean().tolist())
    with pytest.raises(InputError, match="needs them to be the same"):
        audited("GRADE <= 1", grade, y=2 * GOOD, **given)


@pytest.mark.parametrize(("classes", "positive"), [((0, 5), 5), ((1, 0), 0)])
def test_it_is_refused_if_two_numeric_labels_give_it_two_readings(classes, positive):
    given = {
        "y": GOOD.map(classes.__getitem__),
        "outputs": ACCEPTED.map(classes.__getitem__),
        "pos_label": positive,
    }
    with pytest.raises(InputError, match="or about 0 and 1 in their place"):
        audited("POINTS <= 1", Measure("POINTS", lambda y, d: d, (0, 5)), **given)
    assert audited("WRONG <= 0.5", Measure("WRONG", lambda y, d: y != d, (0, 1)), **given).passed


def test_one_that_looks_up_its_classes_is_about_the_right_rows():
    points = {"low": 0, "mid": 1, "high": 2}
    grades, decided = (
        pd.Series(np.take(list(points), each.clip(0, 2.9).astype(int))) for each in (Y, PREDICTED)
    )
    given = {"y": grades.where(Y.index % 2 == 0), "outputs": decided, "missing_labels": "keep"}
    own = Measure("OWN", lambda y, d: [points[each] for each in d], (0, 2))
    assert figures(audited("OWN <= 2", own, **given)) == [(decided.map(points).mean(), len(Y))]
    own = Measure("OWN", lambda y, d: [points[a] - points[b] for a, b in zip(d, y, strict=True)], (-2, 2))
    assert audited("OWN <= 0.5", own, y=grades, outputs=decided).passed
    with pytest.raises(InputError, match="OWN reads the labels"):
        audited("OWN <= 0.5", own, **given)


@pytest.mark.parametrize("measure", [OVER, Measure("OVER", lambda y, o: (o - y) * (o > y + 0.5), (0, 4))])
def test_the_one_row_in_which_it_is_not_zero_cannot_be_read_from_the_sums(measure):
    def stored(label, prediction):
        given = {"y": Y.mask(Y.index == 7, label), "outputs": Y.mask(Y.index == 7, prediction)}
        (sums,) = audited("OVER <= 0.1; MEAN <= 4; ME <= 1", measure, **given).to_dict()["evidence"]["sums"]
        return [sums[name] for name in ("OVER", "OVER OVER", "MEAN OVER")]

    assert stored(1.0, 3.4) == stored(0.8, 3.1)


def swallowing(y, output):
    try:
        return y > 0
    except TypeError:
        return output >= 0


@pytest.mark.parametrize(
    "where",
    [
        lambda y, output: pd.Series(y) != 0,
        lambda y, output: pd.Series(y) == 1,
        lambda y, output: ~pd.Series(y).isin([0]),
        lambda y, output: pd.Series(y).astype(float).astype(str) != "0.0",
        lambda y, output: pd.DataFrame({"y": y, "output": output}).y != 0,
        swallowing,
    ],
)
@pytest.mark.parametrize("kind", [int, float])
def test_however_it_reads_the_labels_it_is_given_them(where, kind):
    """Over all the rows the groups are alike. Over the positive ones they could not differ more."""
    outputs = GOOD.where(GROUP == 1, 1 - GOOD).astype(kind)
    own, formula = Measure("OWN", lambda y, output: output, (0, 4), where), "abs(OWN(0) - OWN(1)) <= 0.3"
    certificate = audited(formula, own, y=GOOD.astype(kind), outputs=outputs)
    assert [rate for rate, _ in figures(certificate)] == pytest.approx([0, 1], abs=0.01)
    assert certificate.comparisons.verdict.tolist() == ["violated"]
    with pytest.raises(InputError, match="need labels for OWN"):
        audited(formula, own, y=None, outputs=outputs)


def test_a_label_that_no_made_up_row_has_still_counts():
    own = Measure("OWN", lambda y, output: output, (0, 4), lambda y, output: pd.Series(y) != 1.2345)
    assert figures(audited("OWN <= 4", own, y=Y.mask(GROUP == 1, 1.2345)))[0][1] == (GROUP == 0).sum()


@pytest.mark.parametrize("edit", [{"high": 0.5}, {"picks_rows": False}], ids=str)
def test_values_that_contradict_its_definition_do_not_verify(problems_in, edit):
    own = Measure("OWN", lambda y, d: d, (0, 1), lambda y, d: y == 1)
    record = audited("OWN >= 0.5", own, y=GOOD, outputs=ACCEPTED).to_dict()
    record["evidence"]["own_measures"][0] |= edit
    assert "the values of OWN do not fit its definition" in problems_in(record)


GRADES = pd.cut(Y, [-1, 1.5, 2.5, 4], labels=["low", "mid", "high"])
RANKS = {"low": 0, "mid": 1, "high": 2}
THREE = {"y": GRADES, "outputs": GRADES[::-1].to_numpy()}
WORDS = {
    "y": GOOD.map(["bad", "good"].__getitem__),
    "outputs": ACCEPTED.map(["bad", "good"].__getitem__),
    "pos_label": "good",
}


@pytest.mark.parametrize(
    ("value", "given", "message"),
    [
        (lambda y, d: d > y, THREE, "words, which have no order"),
        (np.vectorize(lambda y, d: d > y), THREE, "words, which have no order"),
        (lambda y, d: [a < b for a, b in zip(y, d, strict=True)], THREE, "words, which have no order"),
        (lambda y, d: pd.Series(y).str.contains("high|mid") & (d < y), THREE, "words, which have no order"),
        (lambda y, d: np.logical_and(y == 1, ~d), {"y": GOOD, "outputs": ACCEPTED > 0}, "or about 0 and 1"),
        (lambda y, d: np.logical_and(y == 1, ~d), WORDS | {"outputs": ACCEPTED > 0}, "or about 0 and 1"),
        (
            lambda y, d: (y == 0) * d,
            {"y": GOOD, "outputs": (PREDICTED / 2).round() / 2, "threshold": 0.7, "y_range": None},
            "could be about the scores",
        ),
        (lambda y, d: d > y, WORDS | {"pos_label": "bad"}, "compares their order"),
        (
            lambda y, d: np.where(["oo" in str(each) for each in y], 1, 0.1) * (y != d),
            WORDS,
            "names the labels",
        ),
        (
            lambda y, d: np.where(d == "MID", 1, 0.1) * (y == "low"),
            {"y": GRADES, "outputs": GRADES.str.upper()},
            r"as they are written \(.*'MID'",
        ),
        (
            lambda y, d: np.where(d == 1, 1, 0.1) * (y == "0"),
            {"y": GRADES.cat.codes.astype(str), "outputs": GRADES.cat.codes},
            "or about '0' and '1' and '2' in their place",
        ),
        (
            lambda y, d: (y == 0) * d,
            {"y": GOOD, "outputs": PREDICTED / 4, "threshold": 0.5, "y_range": None},
            "could be about the scores",
        ),
        (
            lambda y, output: output >= 0.7,
            {"outputs": PREDICTED.round(1).astype("float32"), "y_range": (0, 4)},
            "other values on these rows in float32",
        ),
        (
            lambda y, d: pd.Series(d) >= "mid",
            {"y": None, "outputs": GRADES.to_numpy()},
            "words, which have no order",
        ),
        (lambda y, d: y & (1 - d), {"y": GOOD, "outputs": ACCEPTED, "pos_label": 0}, "or about 0 and 1"),
        (lambda y, d: np.logical_and(~y, d), {"y": GOOD > 0, "outputs": ACCEPTED > 0}, "or about 0 and 1"),
        (lambda y, d: np.where(y == "good", 1, 0.1) * (y != d), WORDS, "given 1 for 'good' and 0 for 'bad'"),
    ],
)
def test_code_that_could_mean_something_else_on_the_users_labels_is_refused(value, given, message):
    with pytest.raises(InputError, match=message):
        audited("M <= 0.9", Measure("M", value, (0, 1)), **given)


def test_so_is_a_where_that_names_the_labels():
    with pytest.raises(InputError, match="names the labels"):
        audited("M <= 0.9", Measure("M", lambda y, d: d, (0, 1), lambda y, d: y != "good"), **WORDS)


def test_code_for_zero_and_one_is_taken_whatever_the_two_labels_are():
    own = Measure("M", lambda y, d: np.where(y == 1, 1, 0.1) * (y != d), (0, 1), lambda y, d: d != 0)
    expected = pytest.approx(0.1 * (GOOD == 0)[ACCEPTED == 1].mean())
    for given in (WORDS, {"y": GOOD > 0, "outputs": ACCEPTED > 0}):
        assert figures(audited("M <= 0.9", own, **given))[0][0] == expected


def test_a_measure_of_decisions_is_taken_beside_a_threshold():
    own = Measure("M", lambda y, d: (y == 0) & (d == 1), (0, 1))
    certificate = audited("M <= 0.9", own, y=GOOD, threshold=2, y_range=None)
    assert figures(certificate)[0][0] == pytest.approx(((GOOD == 0) & (PREDICTED >= 2)).mean())


def test_a_measure_of_scores_is_refused_where_a_column_of_them_is_adjusted():
    given = {
        "measures": [Measure("M", lambda y, d: (y == 0) * d, (0, 1))],
        "score_column": "s",
        "threshold": 2,
    }
    with pytest.raises(InputError, match="could be about the scores"):
        fs.SeldonianClassifier("M <= 0.1", **given).fit(X.assign(s=PREDICTED), GOOD, sensitive_features=GROUP)


@pytest.mark.parametrize("given", [WORDS, THREE])
def test_decisions_may_be_spelled_otherwise_if_it_names_no_word(given):
    own, capitals = Measure("M", lambda y, d: y != d, (0, 1)), pd.Series(given["outputs"]).str.upper()
    expected = figures(audited("M <= 0.9", own, **given))
    assert figures(audited("M <= 0.9", own, **given | {"outputs": capitals})) == expected


def test_made_up_outputs_do_not_tie_with_float32_labels():
    own = Measure("M", lambda y, output: (output + 1) / (y + 1) > 1, (0, 1))
    model = fs.SeldonianRegressor("M <= 0.9", y_range=(0, 4), measures=[own])
    assert model.fit(X, Y.astype("float32"), sensitive_features=GROUP).certificate_.passed


def test_ranks_may_be_looked_up():
    own = Measure("M", lambda y, d: pd.Series(d).map(RANKS) < pd.Series(y).map(RANKS), (0, 1))
    ranks = GRADES.cat.codes.to_numpy()
    assert figures(audited("M <= 0.9", own, **THREE))[0][0] == pytest.approx((ranks[::-1] < ranks).mean())


def test_numbers_beside_a_word_stay_numbers():
    classes = np.array([0, 1, "2+"], dtype=object)[GRADES.cat.codes]
    own = Measure("M", lambda y, d: np.where(d == 1, 1, 0.1) * (y != d), (0, 1))
    certificate = audited("M <= 0.9", own, y=classes, outputs=classes[::-1])
    assert figures(certificate)[0][0] == pytest.approx(own.value(classes, classes[::-1]).mean())


def test_rounding_is_not_outside_the_range_nor_another_value():
    own = Measure("M", lambda y, output: 0.1 * abs(output - y), (0, 0.3))  # 0.1 * 3 is over 0.3
    certificate = audited(
        "M <= 0.2", own, y=0.75 * Y, outputs=(0.75 * PREDICTED).astype("f4"), y_range=(0, 3)
    )
    assert figures(certificate)[0][0] == pytest.approx(0.075 * (PREDICTED - Y).abs().mean())


@pytest.mark.parametrize(
    "door",
    [
        lambda **given: fs.audit(Y, PREDICTED, sensitive_features=GROUP, **given),
        lambda **given: fs.Monitor(**given).update(Y, PREDICTED, sensitive_features=GROUP),
        lambda **given: fs.SeldonianRegressor(**given).fit(X, Y, sensitive_features=GROUP),
    ],
)
def test_values_cut_to_whole_numbers_are_refused_though_no_made_up_row_shows_it(door):
    value = np.vectorize(lambda y, output: (output - y) / output if y < 4 and 0.1 < y < output < 4 else 0)
    with pytest.raises(InputError, match=r"on their own.*otypes"):
        door(constraints="M <= 0.05", y_range=(0, 1e6), measures=[Measure("M", value, (0, 1))])


def test_no_row_sets_the_type_of_the_others(tmp_path):
    own = Measure("M", np.vectorize(lambda y, output: 0 if y == 4 else abs(output - y)), (0, 4))
    labels = Y.mask(Y.index % 2 == 0, 4.0)
    expected = pytest.approx(((PREDICTED - labels).abs() * (labels < 4)).mean(), abs=1e-3)
    for seed in range(8):
        assert figures(audited("M <= 4", own, y=labels, random_state=seed))[0][0] == expected
    monitor = fs.Monitor("M <= 4", y_range=(0, 4), measures=[own])
    for rows in np.split(Y.index.to_numpy(), 8):
        monitor.update(labels[rows], PREDICTED[rows], sensitive_features=GROUP[rows]).save(tmp_path)
        monitor = fs.load_monitor(tmp_path, measures=[own])
    assert monitor.history.g.min() > 0.1 - 4


def test_what_where_does_to_its_arrays_does_not_reach_the_value():
    def is_over(y, output):
        output -= y
        return output > 0

    own, errors = Measure("M", lambda y, output: abs(output - y), (0, 4), is_over), PREDICTED - Y
    assert figures(audited("M <= 4", own))[0][0] == pytest.approx(errors[errors > 0].mean(), abs=1e-3)


def test_a_monitor_tells_measures_apart_that_differ_only_for_small_errors(tmp_path):
    near, far = (Measure("M", lambda y, output, at=at: abs(output - y) > at, (0, 1)) for at in (100, 200))
    monitor = fs.Monitor("M <= 0.5", y_range=(0, 1e6), measures=[near])
    monitor.update(1e3 * Y, 1e3 * PREDICTED, sensitive_features=GROUP).save(tmp_path)
    with pytest.raises(InputError, match="M is not the measure"):
        fs.load_monitor(tmp_path, measures=[far])
