"""Several classes."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import precision_score, recall_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags

import fair_seldonian as fs
from fair_seldonian import InputError, SeldonianClassifier

PARITY = fs.demographic_parity(0.08)


def students(rows=8000, seed=0):
    random = np.random.default_rng(seed)
    is_man = random.random(rows) < 0.5
    X = pd.DataFrame({"exam": random.normal(0.5 * is_man, 1), "proxy": random.normal(2 * is_man, 1)})
    grade = pd.cut(X.exam + random.normal(0, 0.6, rows), [-9, -0.3, 0.8, 9], labels=["low", "mid", "high"])
    return X, grade.astype(str).rename("grade"), pd.Series(np.where(is_man, "M", "F"), name="sex")


X, GRADE, SEX = students()
OTHERS = students(60_000, 1)
DECIDED = pd.cut(X.exam, [-9, -0.3, 0.8, 9], labels=["low", "mid", "high"]).astype(str)


def gaps(decided, sex):
    return pd.crosstab(sex, decided, normalize="index").diff().abs().max()


def audited(constraints, y=GRADE, decided=DECIDED, **options):
    return fs.audit(y, decided, sensitive_features=SEX, constraints=constraints, **options)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"variant": "opt", "inequality": "exact"},
        {"use_sensitive": True},
        {"estimator": RandomForestClassifier(20, min_samples_leaf=30)},
        {"estimator": make_pipeline(StandardScaler(), RidgeClassifier())},
        {"estimator": LogisticRegression().fit(*students(seed=2)[:2]), "prefit": True},
    ],
    ids=str,
)
def test_a_model_is_fair_in_every_class_and_useful(reloaded, options):
    model = SeldonianClassifier(fs.demographic_parity(0.12), **options).fit(X, GRADE, SEX)
    loaded, (rows, grade, sex) = reloaded(model), OTHERS
    decided = loaded.predict(rows, sex)
    assert gaps(decided, sex).max() <= 0.12 < gaps(DECIDED, SEX).max()
    assert (decided == grade).mean() > 0.58
    assert loaded.classes_.tolist() == ["high", "low", "mid"]
    assert (
        loaded.classes_[model.predict_proba(rows, sensitive_features=sex).argmax(axis=1)] == decided
    ).all()


def test_scikit_learn_runs_its_multiclass_checks():
    assert get_tags(SeldonianClassifier()).classifier_tags.multi_class


def test_a_measure_is_of_one_class_against_the_rest():
    measures = audited("TPR[mid](F) >= 0.1; PPV[HIGH](F) >= 0.1; ERR(F) <= 0.9").to_dict()["measures"]
    y, decided = GRADE[SEX == "F"], DECIDED[SEX == "F"]
    assert {each["name"]: each["rate"] for each in measures} == pytest.approx(
        {
            "TPR[mid](sex=F)": recall_score(y == "mid", decided == "mid"),
            "PPV[high](sex=F)": precision_score(y == "high", decided == "high"),
            "ERR(sex=F)": (y != decided).mean(),
        }
    )


@pytest.mark.parametrize("y", [GRADE, None])
def test_a_builder_covers_every_class_or_the_positive_one(y):
    certificate = audited(PARITY, y)
    assert certificate.comparisons.verdict.tolist() == ["violated", "violated", "met"]
    table = certificate.groups.set_index(["decision", "group"])
    assert table.rate["low", "sex=M"] == (DECIDED[SEX == "M"] == "low").mean()
    assert table.impact_ratio.groupby("decision").max().tolist() == [1, 1, 1]
    assert "for the class <code>mid</code>" in certificate.to_html() and certificate.verify() == []
    assert audited(PARITY, y, pos_label="mid").passed
    assert audited("abs(PR[mid](F) - PR[mid](M)) <= 0.08", y, pos_label="high").passed


def test_one_of_two_classes_can_be_named():
    high = GRADE.where(GRADE == "high", "other")
    measures = audited("PR[other] <= 1; NR <= 1", high, high, pos_label="high").to_dict()["measures"]
    assert [each["rate"] for each in measures] == [(high == "other").mean()] * 2


def test_a_class_of_any_name_is_written_so_that_it_reads_back():
    odd = GRADE.replace({"low": 'a "b" [c]; d'})
    texts = audited(PARITY, odd, odd.sample(frac=1, random_state=0).to_numpy()).comparisons.comparison
    assert audited(list(texts), odd, odd.to_numpy()).comparisons.comparison.tolist() == texts.tolist()


def test_an_adjustment_keeps_within_max_shift_and_needs_no_labels():
    trained = LogisticRegression().fit(*students(seed=2)[:2])
    model = SeldonianClassifier(fs.demographic_parity(0.15), estimator=trained, prefit=True, max_shift=3)
    chances, decided = trained.predict_proba(X) + 1e-3, model.fit(X, None, SEX).predict(X)
    own = chances[np.arange(len(X)), np.searchsorted(trained.classes_, decided)]
    assert 1.5 < (chances.max(axis=1) / own).max() <= 3
    tight = model.set_params(max_shift=1.1).fit(X, GRADE, SEX)
    assert not tight.solution_found_ and "max_shift" in " ".join(tight.certificate_.advice)


def test_another_certified_model_can_be_chosen(reloaded):
    model = SeldonianClassifier(fs.equal_opportunity(0.15)).fit(X, GRADE, SEX)
    row = model.alternatives_.query("certified").g.idxmin()
    assert (
        reloaded(model.choose(row)).certificate_.to_dict()["outcomes"]["changed"]
        == model.alternatives_.changed[row]
    )
    for asked in (model.to_sql, lambda: model.reasons(X), lambda: model.cut_offs(X)):
        with pytest.raises(InputError, match="model of several classes has no"):
            asked()


def test_an_edited_count_or_class_is_found(problems_in):
    record = audited(PARITY, pos_label="mid").to_dict()
    assert "labels" in problems_in(
        record | {"labels": {"classes": ["mid", "low", "high"], "positive": "mid"}}
    )
    record["evidence"]["counts"][0][0][2] += 300
    assert "stated as" in problems_in(record)


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (GRADE.mask(GRADE.index == 7, "lwo"), {}, "'lwo' is seen in only 1 row"),
        (GRADE.replace({"mid": "?"}), {}, r"'\?' reads as a gap"),
        (GRADE.replace({"mid": "hi"}), {"pos_label": "high"}, "could be a spelling of 'high'"),
        (X.exam.round(1), {}, "look continuous"),
        (GRADE, {"pos_label": "top"}, "'top' is not one of the classes"),
        (GRADE, {"constraints": "PR[top] <= 1"}, "names a class that is not in the data"),
        (GRADE, {"costs": {"FP": 1, "FN": 2}}, "costs is for two classes"),
        (GRADE, {"score_column": "exam"}, "score_column is for two classes"),
        (GRADE, {"selection_rate": 0.2}, "selection_rate is for two classes"),
        (
            GRADE,
            {"estimator": LogisticRegression().fit(X, GRADE == "low"), "prefit": True},
            "model's classes are",
        ),
    ],
)
def test_what_is_no_class_or_needs_two_is_named(y, options, message):
    with pytest.raises(InputError, match=message):
        SeldonianClassifier(**{"constraints": PARITY} | options).fit(X, y, SEX)


def test_scores_with_no_threshold_are_not_taken_for_classes():
    with pytest.raises(InputError, match="give their threshold"):
        audited(PARITY, None, pd.qcut(X.exam, 10, labels=False))


def test_a_monitor_watches_each_class_and_takes_a_batch_that_lacks_one(tmp_path):
    model = SeldonianClassifier(fs.demographic_parity(0.12)).fit(X, GRADE, SEX)
    rows, _, sex = students(3000, 3)
    fs.Monitor(model).update(None, X=rows, sensitive_features=sex).save(tmp_path)
    monitor = fs.load_monitor(tmp_path, model=model)
    assert not monitor.alarm
    with pytest.raises(InputError, match="'top', but the classes are"):
        monitor.update(None, DECIDED.replace({"high": "top"}), sensitive_features=SEX)
    assert monitor.update(None, DECIDED.replace({"high": "mid"}), sensitive_features=SEX).alarm
    assert monitor.history["PR[high](sex=F)"].iloc[-1] == 0 and "for &#39;low&#39;" in monitor.to_html()
    assert fs.Monitor(PARITY).update(None, DECIDED, sensitive_features=SEX).alarm


def test_a_class_that_hardly_anyone_gets_is_a_warning():
    random = np.random.default_rng(0)
    y, group = random.choice(["a", "b", "c"], 6000), random.integers(2, size=6000)
    decided = np.where((y == "b") & (np.arange(6000) > 60), "a", y)
    with pytest.warns(fs.GuaranteeWarning, match="'b' is hardly ever decided"):
        certificate = fs.audit(y, decided, sensitive_features=group, constraints=fs.demographic_parity(0.2))
    assert certificate.passed and certificate.verify() == []


def test_covering_another_class_is_another_attempt():
    certificates = [audited(PARITY, pos_label=each, random_state=77) for each in ("mid", "mid", "high", None)]
    assert np.diff([each.to_dict()["attempts"] for each in certificates]).tolist() == [0, 1, 1]
