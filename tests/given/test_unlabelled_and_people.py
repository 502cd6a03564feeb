import re

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chisquare
from sklearn.linear_model import LogisticRegression

import fair_seldonian as fs
from fair_seldonian import Certificate, InputError, SeldonianClassifier
from fair_seldonian.guarantee.split import SamplingFrame
from fair_seldonian.options import Options
from fair_seldonian.stages import select_candidate, split_data

pytestmark = pytest.mark.filterwarnings("ignore:These rows have had")
PARITY = fs.demographic_parity(0.05)
MIXED = [PARITY, fs.equal_opportunity(0.2)]


@pytest.fixture(scope="module")
def more(make_rows):
    return make_rows(10_000, 3)[::2]


def test_only_the_selection_rates_need_no_label():
    with pytest.raises(InputError) as unknown:
        fs.parse_constraint("XYZ <= 1")
    need_none = set()
    for name in re.search("The measures are (.*?);", str(unknown.value))[1].split(", "):
        costs = {"costs": {"FP": 1, "FN": 1}} if name == "COST" else {}
        try:
            fs.audit(None, [0, 1] * 9, sensitive_features=["a"] * 18, constraints=f"{name}(a) <= 1", **costs)
            need_none.add(name)
        except InputError as error:
            assert re.search(f"labels for {name}|needs the range", str(error))
    assert need_none == {"PR", "NR"}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"estimator": LogisticRegression()},
        {"use_sensitive": True},
        {"inequality": "betting"},
        {"selection_rate": 0.3},
    ],
)
def test_a_few_labels_and_many_unlabelled_rows_give_a_fair_model(options, make_rows, more, gap, tmp_path):
    model = SeldonianClassifier(PARITY, **options).fit(*make_rows(200), unlabeled=more)
    model.save(tmp_path / "model")
    loaded, (X, y, sex) = fs.load_model(tmp_path / "model"), make_rows(20_000, 1)
    decisions, record = loaded.predict(X, sex), loaded.certificate_.to_dict()
    assert gap(decisions, sex) < 0.05
    assert (decisions == y).mean() > 0.68
    assert record["rows"] == {"total": 10_200, "candidate": 4200, "safety": 6000}
    assert record["accuracy"]["model"] is record["groups"][0]["tp"] is None
    assert "population of the unlabelled rows" in " ".join(loaded.certificate_.explain().split())
    assert loaded.certificate_.verify() == []


def test_the_promise_follows_the_unlabelled_population(make_rows, gap):
    def shifted(rows, seed):
        X, _, sex = make_rows(rows, seed)
        return X.assign(income=X.income - 5000 * (sex == "Female")), sex

    model = SeldonianClassifier(PARITY).fit(*make_rows(4000), unlabeled=shifted(10_000, 3))
    alone, (X, sex) = SeldonianClassifier(PARITY).fit(*make_rows(4000)), shifted(40_000, 1)
    assert gap(model.predict(X), sex) < 0.05 < gap(alone.predict(X), sex)


@pytest.mark.parametrize(
    "options", [{}, {"estimator": LogisticRegression()}, {"score_column": "income", "threshold": 50_000}]
)
def test_each_constraint_is_tested_on_its_own_table(options, make_rows, more, split_of):
    X, y, sex = make_rows(3000)
    certificate = SeldonianClassifier(MIXED, **options).fit(X, y, sex, unlabeled=more).certificate_
    record, safety = certificate.to_dict(), split_of(X, y, sex, **options).safety
    rows = {
        kind: sum(each["rows"] for each in record["measures"] if each["kind"] == kind)
        for kind in ("PR", "TPR")
    }
    assert certificate.passed
    assert rows == {"PR": 6000, "TPR": y[safety].sum()}
    assert record["tested_on"] == ["unlabelled", "labelled"]
    assert sum(each["share"] for each in record["spending"]) == pytest.approx(0.05)
    assert certificate.verify() == []
    forged = Certificate.from_json(
        certificate.to_json().replace('"(table)": "labelled"', '"(table)": "unlabelled"')
    )
    assert "must keep to one table" in forged.verify()[0]


def test_a_constraint_that_needs_labels_leaves_the_unlabelled_rows_alone(make_rows, more):
    X, y, sex = make_rows(3000)
    model = SeldonianClassifier("PR(Female) >= 0.5 * TPR(Male)")
    alone = model.fit(X, y, sex).predict(X)
    assert np.array_equal(model.fit(X, y, sex, unlabeled=more).predict(X), alone)
    assert model.certificate_.to_dict()["rows"]["unused"] == 10_000
    assert "unlabelled rows were not used" in model.certificate_.explain()


def test_no_safety_row_of_either_table_shapes_the_candidate(make_scored):
    (X, y, sex), (extra, _, groups) = make_scored(2000), make_scored(3000, 3)
    settings = Options(MIXED, score_column="score", selection_rate=0.5)
    split, found = split_data(SamplingFrame(2000, 3000), settings), []
    for spoil in (0, 1):
        is_safety = np.isin(np.arange(5000), split.safety) * spoil
        table = pd.concat([X, extra], ignore_index=True)
        table[["score", "income"]] += 40 * is_safety[:, None]
        dataset = Options().read(
            table[:2000], y ^ is_safety[:2000], sex, unlabeled=(table[2000:], groups.to_numpy())
        )
        candidate = select_candidate(dataset, split, settings).candidate
        found.append((candidate.scorer.definition(), candidate.procedure, candidate.path.offsets.tolist()))
    assert found[0] == found[1]


def test_a_score_or_a_trained_model_needs_no_labels_at_all(bank, make_scored, gap):
    (X, _, sex), (new, _, new_sex) = make_scored(), make_scored(20_000, 1)
    for options, labels in (
        ({"score_column": "score", "threshold": 600}, [0, 1]),
        ({"score_column": "score", "selection_rate": 0.4, "pos_label": "yes"}, ["not yes", "yes"]),
        ({"estimator": bank, "prefit": True}, [0, 1]),
    ):
        model = SeldonianClassifier(PARITY, **options).fit(X, None, sex)
        assert model.classes_.tolist() == labels
        assert gap(model.predict(new) == labels[1], new_sex) < 0.05
        assert model.alternatives_[["accuracy", "cost"]].isna().all(axis=None)
        assert "Accuracy" not in model.certificate_.explain()
        assert model.certificate_.verify() == []
    with pytest.raises(InputError, match="need labels for TPR"):
        SeldonianClassifier(MIXED, estimator=bank, prefit=True).fit(X, None, sex)
    with pytest.raises(InputError, match="requires y"):
        SeldonianClassifier(PARITY).fit(X, None, sex)


def test_unlabelled_rows_that_repeat_labelled_ones_are_refused():
    table = fs.load_adult()  # whose rows are coarse, so that many repeat by chance
    y, sex = table.pop("income") == ">50K", table.pop("sex")

    def read(labelled, others, *, indexed=False):
        X, rest = (
            table.iloc[each] if indexed else table.iloc[each].reset_index(drop=True)
            for each in (labelled, others)
        )
        return Options().read(
            X, y.to_numpy()[labelled], sex.to_numpy()[labelled], unlabeled=(rest, sex.to_numpy()[others])
        )

    every, random = np.arange(len(table)), np.random.default_rng(0)
    assert read(every[:5000], every[5000:], indexed=True).sampling_frame.unlabelled == len(table) - 5000
    assert len(read(random.choice(every, 2000), random.choice(every, 100_000), indexed=True)) == 102_000
    for labelled, others in (
        (every[:200], every[::-1][-20_000:]),
        (every[:20_000], every[300:500]),
        (every[:2000], every[1000:9000]),
    ):
        with pytest.raises(InputError, match="repeat a labelled row"):
            read(labelled, others)
    with pytest.raises(InputError, match="repeat a labelled row"):
        read(every[:2000], every[1997:9000], indexed=True)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda X, sex: X, "must be .X, sensitive_features."),
        (lambda X, sex: (X.drop(columns="job"), sex), "no single column for 'job'"),
        (lambda X, sex: (X, sex[:5]), "has 5 rows, not 10,000"),
        (lambda X, sex: (X, None), "0 sensitive column"),
        (lambda X, sex: (X, sex.rename("race")), "no single column for 'sex'"),
        (lambda X, sex: (X, sex[::-1]), "permutation"),
        (lambda X, sex: (X.assign(income="high"), sex), "'income' holds numbers in only one"),
        (lambda X, sex: (X[:0], sex[:0]), "too few"),
    ],
)
def test_bad_unlabelled_rows_name_their_cause(spoil, message, make_rows, more):
    with pytest.raises(InputError, match=message):
        SeldonianClassifier(PARITY).fit(*make_rows(200), unlabeled=spoil(*more))


def test_attempts_follow_the_rows_that_are_tested(make_scored):
    def attempts(labelled, unlabelled=None, **options):
        more = unlabelled and make_scored(3000, unlabelled)[::2]
        return (
            SeldonianClassifier(PARITY, **options)
            .fit(*labelled, unlabeled=more)
            .certificate_.to_dict()["attempts"]
        )

    assert attempts(make_scored(200, 71), 72) == 1
    assert attempts(make_scored(200, 71), 73) == 1
    assert attempts(make_scored(200, 74), 72) == 2
    X, y, sex = make_scored(3000, 72)
    assert attempts((X[["score"]], None, sex), score_column="score", threshold=600) == 3
    assert attempts((X, y, sex)) == 4


def test_a_plan_counts_the_unlabelled_rows(make_rows, more):
    planned = fs.plan(PARITY, pilot=make_rows(300), unlabeled=more)
    assert f"About {planned.rows:,} unlabelled rows" in planned.explain()
    assert planned.rows == pytest.approx(fs.plan(PARITY, pilot=make_rows(10_000)).rows, rel=0.3)


def test_nsf_advice_names_unlabelled_rows_and_the_split_and_both_help(make_rows):
    tight = fs.demographic_parity(0.03)
    advice = " ".join(SeldonianClassifier(tight).fit(*make_rows(2000)).certificate_.advice)
    assert "What would help most: Unlabelled rows" in advice
    assert "candidate_ratio=auto would test 80%" in advice
    needed = int(advice.split("Roughly ")[1].split()[0].replace(",", ""))
    assert (
        SeldonianClassifier(tight)
        .fit(*make_rows(2000), unlabeled=make_rows(2 * needed, 1)[::2])
        .solution_found_
    )
    labelled = SeldonianClassifier(fs.equal_opportunity(0.03)).fit(*make_rows(2000)).certificate_.explain()
    assert "nlabelled" not in labelled


def test_one_row_of_each_person_is_drawn_evenly_and_big_people_get_no_priority():
    person = np.repeat(np.arange(40), np.tile([1, 12], 20))
    splits = [
        split_data(SamplingFrame(len(person), 0, person), Options(random_state=seed)) for seed in range(600)
    ]
    for split in splits:
        assert sorted(person[np.r_[split.candidate, split.safety]]) == list(range(40))
    tested = np.bincount(np.concatenate([each.safety for each in splits]))
    assert chisquare(tested, 600 * 0.6 / np.bincount(person)[person]).pvalue > 0.001


def test_an_audit_counts_one_row_of_each_person(make_rows):
    _, y, sex = (each.loc[each.index.repeat(12)] for each in make_rows(400))
    certificate = fs.audit(y, y, sensitive_features=sex, constraints=PARITY, cluster=y.index)
    assert certificate.to_dict()["rows"] == {"total": 4800, "candidate": 0, "safety": 400, "unused": 4400}
    assert sum(each["events"] for each in certificate.to_dict()["measures"]) == y.sum() / 12
    assert certificate.verify() == []


@pytest.mark.filterwarnings("error")
def test_training_by_person_leaves_the_ids_out_and_does_not_warn_of_them(make_rows, tmp_path):
    X, y, sex = (each.loc[each.index.repeat(3)].reset_index(drop=True) for each in make_rows(5000, 81))
    X["who"] = np.repeat(np.arange(5000) * 7919 % 100_003, 3)
    spelled = X.who.astype(str).mask(X.index % 3 == 0, X.who.astype(float).astype(str))
    model = SeldonianClassifier(PARITY).fit(X, y, sex, cluster=spelled)
    assert model.certificate_.to_dict()["people"] == 5000
    assert "random row of a random person" in " ".join(model.certificate_.explain().split())
    assert len(model.predict(X.drop(columns="who"))) == 15_000


def test_bad_clusters_name_their_cause(make_rows, more):
    (X, y, sex), ids = make_rows(200), np.arange(200)
    for options, message in (
        ({"cluster": "id"}, "column itself"),
        ({"cluster": ids[1:]}, "199 rows, not 200"),
        ({"cluster": np.where(ids == 3, np.nan, ids)}, "missing"),
        ({"cluster": 0 * ids}, "fewer than two people"),
        ({"cluster": ids, "unlabeled": more}, "its rows have people too"),
        ({"cluster": ids, "unlabeled": (*more, np.arange(10_000) + 198)}, "2 of the ids"),
    ):
        with pytest.raises(InputError, match=message):
            SeldonianClassifier(PARITY).fit(X, y, sex, **options)
    both = SeldonianClassifier(PARITY).fit(
        X, y, sex, cluster=ids, unlabeled=(*more, 200 + np.arange(10_000) // 2)
    )
    assert both.certificate_.to_dict()["rows"] == {
        "total": 10_200,
        "candidate": 2200,
        "safety": 3000,
        "unused": 5000,
    }


def test_rows_with_no_labels_are_recognised_under_other_groups_and_in_another_order(make_scored):
    def attempts(X, groups, y=None):
        model = SeldonianClassifier(PARITY, score_column="score", threshold=600).fit(X, y, groups)
        return model.certificate_.to_dict()["attempts"]

    X, y, sex = make_scored(2000, 75)
    assert [attempts(X, sex, y), attempts(X[::-1], sex[::-1]), attempts(X, X.job)] == [1, 2, 3]
    for seed in (76, 77):  # unrelated tables that are alike in their order of groups, or in a row number
        assert attempts(make_scored(2000, seed)[0], np.repeat(["a", "b"], 1000)) == 1
        X, _, sex = make_scored(2000, seed + 2)
        assert attempts(X.assign(row=range(2000)), sex) == 1


def test_the_unlabelled_sensitive_columns_are_matched_by_name(make_rows, more):
    X, y, sex = make_rows(500)
    groups = {"group": X.job, "sex": sex}
    unlabelled = (more[0], {"Sex": more[1], "group": more[0].job})
    certificate = SeldonianClassifier(PARITY).fit(X, y, groups, unlabeled=unlabelled).certificate_
    assert set(certificate.groups.query("by == 'sex'").group) == {"sex=Female", "sex=Male"}


def test_ids_that_floats_cannot_tell_apart_are_refused(make_rows):
    with pytest.raises(InputError, match="too large"):
        SeldonianClassifier(PARITY).fit(*make_rows(1000), cluster=1e18 + np.arange(1000))


@pytest.mark.parametrize("names", [["group0", "group1"], ["group1", "group0"], ["sex", "race"]])
def test_unlabelled_sensitive_columns_are_found_by_name_and_an_arrays_by_position(names):
    random, n = np.random.default_rng(0), 9000
    groups = pd.DataFrame(random.integers(0, 2, (n, 2)), columns=names)
    X = pd.DataFrame({"score": random.normal(size=n) + groups[names[0]] - 0.5})
    X["proxy"] = random.normal(3 * groups[names[0]])
    y = (X.score + random.normal(size=n) > 0).astype(int)[:500]

    def decisions(more):
        constraint = f"abs(PR({names[0]}=0) - PR({names[0]}=1)) <= 0.1"
        model = SeldonianClassifier(constraint, score_column="score", threshold=0)
        with pytest.warns(fs.GuaranteeWarning):  # of the column that no constraint covers
            model.fit(X[:500], y, groups[:500], unlabeled=(X[500:], more))
        return list(model.predict(X))

    expected = decisions(groups[500:])
    assert decisions(groups[500:][names[::-1]]) == expected
    assert decisions(groups[500:].to_numpy()) == expected
