import copy
import json
import sqlite3

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import fair_seldonian as fs
from fair_seldonian import Certificate, SeldonianClassifier

pytestmark = pytest.mark.filterwarnings("ignore:These rows have had")
PARITY = fs.demographic_parity(0.1)
SHARES = {"A": 0.6, "B": 0.2, "C": 0.1, "D": 0.06, "E": 0.04}


def people(rows=12_000, seed=0):
    random = np.random.default_rng(seed)
    group = random.choice(list(SHARES), rows, p=list(SHARES.values()))
    merit = random.normal(
        pd.Series(group).map(dict(zip(SHARES, (0.3, -0.3, 0, -0.5, 0.2), strict=True))) - 0.8
    )
    X = pd.DataFrame({"score": np.round(600 + 60 * merit), "noise": random.normal(size=rows), "race": group})
    return X, (random.random(rows) < expit(1.5 * merit)).astype(int), X.race


def fitted(constraints=PARITY, rows=None, **options):
    options = options or {"score_column": "score", "threshold": 600}
    return SeldonianClassifier(constraints, use_sensitive=True, candidate_ratio="auto", **options).fit(
        *(rows or people())
    )


def has_windows(model):
    return "windows" in model.certificate_.to_dict()["evidence"]


@pytest.fixture(scope="module")
def model():
    return fitted()


@pytest.mark.parametrize("base", ["scores", "logistic", "estimator", "trained"])
def test_it_is_fair_and_is_saved_and_verified_like_any_model(base, tmp_path):
    X, y, _ = people(2000, 9)
    options = {
        "scores": {},
        "logistic": {"costs": {"FP": 1, "FN": 1}},
        "estimator": {"estimator": LogisticRegression()},
        "trained": {"estimator": LogisticRegression().fit(X[["score"]], y), "prefit": True},
    }[base]
    model, (X, _, race) = fitted(**options), people(300_000, 1)
    assert has_windows(model) and model.certificate_.record.warnings == []
    model.save(tmp_path / "model")
    loaded = fs.load_model(tmp_path / "model")
    assert loaded.certificate_.verify() == [] and "cut-off of its own" in loaded.certificate_.to_html()
    assert loaded.alternatives_.certified.tolist() == [False, True]
    decisions = loaded.predict(X)
    assert (decisions == model.predict(X)).all()
    assert np.ptp(pd.Series(decisions).groupby(race).mean()) <= 0.1
    assert loaded.reasons(X[:2000]).reason_1[decisions[:2000] == 0].notna().all()


def test_each_group_has_one_round_cut_off_that_the_certificate_states(model):
    X = people(5000, 1)[0]
    cut_offs = pd.Series(model.cut_offs(X))
    assert (cut_offs.groupby(X.race).nunique() == 1).all()
    assert (cut_offs * 2 % 1 == 0).all()

    assert all(
        f"{each:g} for race=" in model.certificate_.explain().replace("\n", " ") for each in cut_offs.unique()
    )
    assert ((X.score >= cut_offs) == model.predict(X)).all()


def test_a_risk_gets_the_same_decisions(model):
    X, y, race = people()
    risk = fitted(
        rows=(X.assign(score=-X.score), y, race), score_column="score", threshold=-599.5, low_is_positive=True
    )
    assert has_windows(risk) and risk.certificate_.verify() == []
    turned = X.assign(score=-X.score)
    assert ((turned.score < risk.cut_offs(turned)) == risk.predict(turned)).all()
    assert (risk.predict(turned) == model.predict(X)).mean() > 0.95


def test_groups_that_are_not_compared_keep_the_rule():
    model, X = fitted(fs.demographic_parity(0.08, groups=["A", "B", "C", "D"])), people(5000, 1)[0]
    assert has_windows(model)
    assert set(model.cut_offs(X[X.race == "E"])) == {600}
    with sqlite3.connect(":memory:") as database:
        X.to_sql("t", database)
        assert [each for (each,) in database.execute(f"SELECT {model.to_sql()} FROM t")] == model.predict(
            X
        ).tolist()


@pytest.mark.parametrize(
    "options",
    [
        {"variant": "opt"},
        {"inequality": "hoeffding"},
        {"adjust_on": ["noise"]},
        {"threshold": None, "selection_rate": 0.2},
    ],
)
def test_they_do_not_stand_in_for_what_was_asked(options):
    assert not has_windows(fitted(**{"score_column": "score", "threshold": 600} | options))


@pytest.mark.parametrize(
    ("edit", "problem"),
    [
        (
            lambda evidence: evidence["windows"][4].__setitem__(0, evidence["windows"][4][0] + 40),
            "passed is stated",
        ),
        (lambda evidence: evidence["windows"][4].__setitem__(1, 60), "passed is stated"),
        (lambda evidence: evidence["windows"].pop(), "a window for each group"),
        (lambda evidence: evidence.update(fallback=1), "beside the unconstrained model"),
        (lambda evidence: evidence.pop("windows"), "must be in a sequence"),
    ],
)
def test_edited_windows_do_not_verify(model, edit, problem):
    record = model.certificate_.to_dict()
    edit(record["evidence"])
    assert problem in " ".join(Certificate.from_json(json.dumps(record)).verify())


@pytest.mark.parametrize(
    "edit",
    [
        lambda stated: stated[0]["figures"]["cut_offs"][0]["figures"].update(
            cut_off=stated[0]["figures"]["cut_offs"][0]["figures"]["cut_off"] - 1
        ),
        lambda stated: stated[1]["figures"].update(factor=1.1),
        lambda stated: stated.append({"code": "same_for_all", "figures": {"cut_off": 600}}),
        lambda stated: stated.clear(),
    ],
)
def test_a_certificate_cannot_misstate_its_models_cut_offs(model, edit):
    record, forged = model.certificate_.to_dict(), copy.copy(model)
    edit(record["adjustment"])
    forged.certificate_ = Certificate.from_json(json.dumps(record))
    assert model.choose(1).solution_found_
    with pytest.raises(fs.InputError, match="misstates the adjustment"):
        forged.choose(1)


def test_ties_that_fill_a_window_are_no_solution(monkeypatch):
    monkeypatch.setattr("fair_seldonian.selection.group_plan._ties", lambda _: np.zeros(257))  # not foreseen
    X, y, race = people()
    model = fitted(rows=(X.assign(score=(X.score / 25).round() * 25), y, race))
    assert has_windows(model) and not model.solution_found_
    assert "too many scores tie there" in " ".join(model.certificate_.reasons)
    assert model.certificate_.verify() == []
    # The figures are those of the rule, which no safety row shaped.
    assert model.certificate_.to_dict()["outcomes"]["changed"] == 0


def test_a_plan_foresees_them():
    pilot = people(6000, 5)
    options = {"score_column": "score", "threshold": 600, "candidate_ratio": "auto", "use_sensitive": True}
    rows = fs.plan(PARITY, pilot=pilot, **options).rows
    assert rows < fs.plan(PARITY, pilot=pilot, inequality="betting", **options).rows / 2
    assert sum(fitted(rows=people(2 * rows, seed)).solution_found_ for seed in range(5)) >= 4
