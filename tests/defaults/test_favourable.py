"""Which outcome is the favourable one, and which way a score runs."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, TunedThresholdClassifierCV
from xgboost import XGBClassifier

import fair_seldonian as fs
from fair_seldonian import InputError, SeldonianClassifier

pytestmark = pytest.mark.filterwarnings("ignore::fair_seldonian.GuaranteeWarning")
RULE, LOOSE = fs.disparate_impact(0.8), fs.demographic_parity(0.5)


@pytest.mark.parametrize(
    "name", ["denied", "is_rejected", "LoanDeclined", "not_hired", "high_priced", "LOANDENIED", "disapproved"]
)
def test_an_adverse_name_asks_for_the_positive_label(applicants, command, name):
    table = applicants[["sex", "noise", "denied"]].rename(columns={"denied": name})
    decisions, groups = table[name], {"sensitive_features": table.sex}
    ways = [
        lambda **k: fs.audit(None, decisions, constraints=RULE, **groups, **k),
        lambda **k: fs.audit(None, decisions == 1, constraints=[LOOSE, "NR(F) <= 0.9"], **groups, **k),
        lambda **k: SeldonianClassifier(fs.equal_opportunity(), **k).fit(
            table[["noise"]], decisions, **groups
        ),
        lambda **k: fs.audit(table[[name]], decisions.to_numpy(), constraints=RULE, **groups, **k),
        lambda **k: fs.plan(RULE, pilot=(table[["noise"]], decisions, table.sex), **k),
        lambda **k: fs.Monitor(RULE, **k).update(None, decisions, **groups),
    ]
    for way in ways:
        with pytest.raises(InputError, match=f"'{name}' marks a bad outcome.*pos_label"):
            way()
    assert [ways[0](pos_label=each).passed for each in (1, 0)] == [True, False]
    log = (f"data.prediction={name}", "constraint=disparate_impact")
    assert "data.positive" in command("audit", table, *log, status=2)
    assert command("audit", table, *log, "data.positive=0", status=3).groups.impact_ratio.min() < 0.75


@pytest.mark.parametrize("rule", [LOOSE, fs.equalized_odds(0.5), fs.error_rate_parity(0.5)])
def test_a_verdict_that_is_the_same_either_way_asks_nothing(applicants, rule):
    assert fs.audit(
        applicants.default, applicants.denied, sensitive_features=applicants.sex, constraints=rule
    ).passed


@pytest.mark.parametrize("has_labels", [True, False])
@pytest.mark.parametrize(
    "point", [{"threshold": 0.4}, {"selection_rate": 0.3}, {"costs": {"FP": 3, "FN": 1}}, {}]
)
def test_training_takes_a_low_score_as_positive(applicants, tmp_path, has_labels, point):
    X, y = applicants[["risk", "noise"]], applicants.default if has_labels else None
    model = SeldonianClassifier(LOOSE, score_column="risk", pos_label=0, **point)
    with pytest.raises(InputError, match="low_is_positive"):
        model.fit(X, y, applicants.sex)
    model.set_params(low_is_positive=True).fit(X, y, applicants.sex).save(tmp_path / "model")
    is_accepted = fs.load_model(tmp_path / "model").predict(X) == 0
    line = {"threshold": 0.4, "selection_rate": X.risk.quantile(0.3), "costs": 0.25}.get(
        next(iter(point), ""), 0.5
    )
    assert X.risk[is_accepted].max() < X.risk[~is_accepted].min() == pytest.approx(line, abs=0.01)


def test_a_risk_score_is_not_taken_as_favourable_unasked(applicants, command):
    options = {"sensitive_features": applicants.sex, "constraints": RULE, "threshold": 0.5}
    with pytest.raises(InputError, match=r"'risk' marks a bad outcome.*low_is_positive"):
        fs.audit(None, applicants.risk, **options)
    with pytest.raises(InputError, match="'risk' marks a bad outcome"):
        SeldonianClassifier(RULE, score_column="risk").fit(applicants[["risk"]], None, applicants.sex)
    assert not fs.audit(None, applicants.risk, **options, low_is_positive=True).passed
    for label, low in ((0, False), (1, True)):
        with pytest.raises(InputError, match="backwards"):
            fs.audit(
                applicants.default,
                applicants.risk.to_numpy(),
                **options,
                pos_label=label,
                low_is_positive=low,
            )
    with pytest.raises(InputError, match="'denied' is backwards"):
        fs.audit(
            1 - applicants.default.to_numpy(), applicants.denied, **options | {"threshold": None}, pos_label=1
        )
    scores = (
        "data.label=default",
        "data.positive=0",
        "data.score=risk",
        "threshold=0.5",
        "constraint=disparate_impact",
    )
    for name in ("audit", "plan", "train", "monitor"):
        assert "backwards" in command(name, applicants, *scores, status=2)
    assert "rows" in command(
        "plan", applicants, *scores, "data.drop=denied", "low_is_positive=true", status=0
    )


@pytest.mark.parametrize("low", [False, True])
@pytest.mark.parametrize("widened", [False, True])
def test_single_precision_scores_tie_with_a_threshold_as_in_numpy(applicants, low, widened):
    scores = applicants.risk.round(1).astype("float32").rename("score")
    wanted = (scores < 0.7 if low else scores >= 0.7).to_numpy()
    scores, cut = scores.astype(float) if widened else scores, {"threshold": 0.7, "low_is_positive": low}
    audited = fs.audit(None, scores, sensitive_features=applicants.sex, constraints=LOOSE, **cut)
    assert audited.groups.selected.sum() == wanted.sum()
    model = SeldonianClassifier(LOOSE, score_column="score", **cut).fit(
        scores.to_frame(), None, applicants.sex
    )
    assert (model.predict(scores.to_frame()) == wanted).all()
    watched = fs.Monitor(LOOSE, **cut).update(None, scores, sensitive_features=applicants.sex).history
    assert watched["PR(sex=F)"][0] == pytest.approx(wanted[applicants.sex == "F"].mean(), abs=1e-3)


def test_an_infinite_score_is_on_its_side_of_any_cut_off(applicants):
    scores = np.where(applicants.denied, -np.inf, np.inf)
    for threshold in (0, "median"):
        low = threshold == "median"  # most are infinitely low, so none is under the median
        found = fs.audit(
            None,
            -scores if low else scores,
            sensitive_features=applicants.sex,
            constraints=RULE,
            threshold=threshold,
            low_is_positive=low,
        )
        assert found.groups.selected.sum() == (applicants.denied == 0).sum()


def test_the_group_that_pays_more_has_the_lower_impact_ratio(applicants, command):
    table = applicants.assign(price=applicants.risk)[["sex", "price"]]
    rule, groups = fs.mean_prediction_parity(0.2), table.sex
    found = fs.audit(
        None, table.price, sensitive_features=groups, constraints=rule, y_range=(0, 1), low_is_positive=True
    )
    assert found.groups.rate.tolist() == pytest.approx(
        (table.price < table.price.median()).groupby(groups).mean().tolist()
    )
    assert found.groups.impact_ratio[0] < 0.8 and "below the median" in found.explain()
    settings = (
        "task=regression",
        "data.range=[0,1]",
        "constraint=mean_prediction_parity",
        "constraint.epsilon=0.2",
    )
    from_file = command("audit", table, "data.prediction=price", *settings, "low_is_positive=true", status=0)
    pd.testing.assert_frame_equal(from_file.groups, found.groups)


def test_decisions_of_three_kinds_are_the_named_one_against_the_rest(applicants, command):
    kinds = pd.cut(applicants.risk, [0, 0.5, 0.7, 1], labels=["approve", "refer", "deny"]).astype(str)
    table = pd.DataFrame(
        {"sex": applicants.sex, "result": kinds, "y": np.where(applicants.default, "deny", "approve")}
    )
    options = {"sensitive_features": table.sex, "constraints": RULE}
    wanted = fs.audit(None, (kinds == "approve").to_numpy(), **options).groups
    log = ("data.prediction=result", "data.positive=approve", "constraint=disparate_impact")
    for found in (
        fs.audit(None, kinds, pos_label="approve", **options),
        fs.audit(table.y, kinds, pos_label="approve", **options),
        command("audit", table, *log, status=3),
        command("audit", table, *log, "data.label=y", status=3),
    ):
        pd.testing.assert_frame_equal(found.groups, wanted)
    every_kind = fs.audit(None, kinds, **options).groups
    assert set(every_kind.decision) == set(kinds)
    assert every_kind.query("decision == 'approve'").selected.tolist() == wanted.selected.tolist()

    monitor = fs.Monitor(RULE, pos_label="approve")
    for rows in (
        table[:500].query("result != 'refer'"),
        table[500:1000],
        table[1000:1500].query("result != 'approve'"),
    ):
        monitor.update(None, rows.result, sensitive_features=rows.sex)
        assert monitor.history["PR(sex=M)"].iloc[-1] == pytest.approx(
            (rows.query("sex == 'M'").result == "approve").mean(), abs=1e-3
        )
    with pytest.raises(InputError, match="accepted"):
        monitor.update(None, kinds[2000:].replace("approve", "accepted"), sensitive_features=table.sex[2000:])


def test_a_trained_models_classes_are_never_matched_to_the_labels_by_guess(applicants):
    X, labels = applicants[["risk", "noise"]], np.where(applicants.default, "deny", "approve")
    bank = LogisticRegression().fit(X[:2000], applicants.default[:2000])
    model = SeldonianClassifier(LOOSE, estimator=bank, prefit=True, pos_label="approve")
    for y in (labels[2000:], None):
        with pytest.raises(InputError, match="classes"):
            model.set_params(positive_class=None).fit(X[2000:], y, applicants.sex[2000:])
        model.set_params(positive_class=0).fit(X[2000:], y, applicants.sex[2000:])
        assert ((model.predict(X) == "approve") == (bank.predict(X) == 0)).all()
    for positive_class, message in ((None, "positive_class"), (1, "backwards"), (2, "not a class")):
        with pytest.raises(InputError, match=message):
            model.set_params(positive_class=positive_class).fit(
                X[2000:], labels[2000:], applicants.sex[2000:]
            )


@pytest.mark.parametrize("names", [(0, 1), (False, True), (1, 2), ("approve", "deny")])
@pytest.mark.parametrize("positive", [0, 1])
def test_an_estimators_settings_mean_what_they_do_on_the_users_labels(applicants, tmp_path, names, positive):
    rows = applicants[:2500]
    X, y = rows[["risk", "noise"]], np.array(names)[rows.default]
    for estimator in (
        LogisticRegression(class_weight={names[0]: 3, names[1]: 1}),
        HistGradientBoostingClassifier(monotonic_cst=[1, 0], max_iter=15, max_depth=2),
        FixedThresholdClassifier(LogisticRegression(), threshold=0.7),
        GridSearchCV(
            LogisticRegression(), {"C": [1e-9, 1]}, scoring=make_scorer(f1_score, pos_label=names[0]), cv=2
        ),
    ):
        model = SeldonianClassifier(LOOSE, estimator=estimator, pos_label=names[positive]).fit(X, y, rows.sex)
        assert (model.predict(X) == estimator.fit(X, y).predict(X)).mean() > 0.85, estimator
    model.save(tmp_path / "model")
    assert (fs.load_model(tmp_path / "model").predict(X) == model.predict(X)).all()


def test_a_threshold_that_is_tuned_for_the_other_label_is_honoured(applicants):
    rows, scoring = applicants[:4000], make_scorer(f1_score, pos_label=0)
    X, tuned = (
        rows[["risk", "noise"]],
        TunedThresholdClassifierCV(LogisticRegression(), scoring=scoring, cv=2),
    )
    model = SeldonianClassifier(LOOSE, estimator=tuned, pos_label=1).fit(X, rows.default, rows.sex)
    assert (model.predict(X) == tuned.fit(X, rows.default).predict(X)).mean() > 0.85


def test_a_booster_that_takes_only_numbers_is_refused_where_they_could_be_misread(applicants):
    rows = applicants[:2000]
    X, y = rows[["risk", "noise"]], np.where(rows.default, "deny", "approve")

    def fit(**settings):
        booster = XGBClassifier(n_estimators=10, max_depth=2, **settings)
        return SeldonianClassifier(LOOSE, estimator=booster, pos_label="approve").fit(X, y, rows.sex)

    assert ((fit().predict(X) == "deny") == rows.denied).mean() > 0.85
    with pytest.raises(InputError, match="given the labels as 'deny', 'approve'"):
        fit(scale_pos_weight=3)


@pytest.mark.parametrize("is_frozen", [False, True])
def test_a_fixed_threshold_around_a_trained_model_is_its_rule(applicants, tmp_path, is_frozen):
    X, y = applicants[["risk", "noise"]], applicants.default
    bank = LogisticRegression().fit(X[:2000], y[:2000])
    rule = FixedThresholdClassifier(FrozenEstimator(bank) if is_frozen else bank, threshold=0.7)
    rows = applicants[2000:][["noise", "sex", "risk"]]
    SeldonianClassifier(LOOSE, estimator=rule, prefit=not is_frozen).fit(rows, y[2000:], rows.sex).save(
        tmp_path / "model"
    )
    assert (fs.load_model(tmp_path / "model").predict(X) == (bank.predict_proba(X)[:, 1] >= 0.7)).all()


def test_a_model_with_several_outputs_is_refused_by_that_name(applicants):
    X, both = applicants[["risk", "noise"]], applicants[["default", "denied"]]
    forest, line = RandomForestClassifier(2, max_depth=2).fit(X, both), LinearRegression().fit(X, both)
    regressor = fs.SeldonianRegressor(
        fs.mean_prediction_parity(0.5), y_range=(0, 1), estimator=line, prefit=True
    )
    for model in (SeldonianClassifier(LOOSE, estimator=forest, prefit=True), regressor):
        for y in (applicants.default, None):
            with pytest.raises(InputError, match="2 outputs for each row"):
                model.fit(X, y, applicants.sex)


def test_a_word_for_the_positive_label_does_not_say_which_way_an_adverse_column_runs(applicants):
    options = {"sensitive_features": applicants.sex, "constraints": RULE, "pos_label": "approved"}
    with pytest.raises(InputError, match="'risk' marks a bad outcome"):
        fs.audit(None, applicants.risk, threshold=0.5, **options)
    with pytest.raises(InputError, match="'denied' marks a bad outcome"):
        fs.audit(None, applicants.denied == 1, **options)
    with pytest.raises(InputError, match="'risk' marks a bad outcome"):
        SeldonianClassifier(RULE, score_column="risk", pos_label="approved").fit(
            applicants[["risk"]], None, applicants.sex
        )
    assert not fs.audit(None, applicants.denied.map({0: "approved", 1: "no"}), **options).passed


@pytest.mark.parametrize("pos_label", [0, 1])
def test_labels_and_decisions_that_point_opposite_ways_are_refused(applicants, pos_label):
    approved, repaid = (1 - applicants.denied).rename("approved"), (1 - applicants.default).rename("repaid")
    options = {
        "sensitive_features": applicants.sex,
        "constraints": RULE,
        "pos_label": pos_label,
        "missing_labels": "keep",
    }
    for labels, decisions in (
        (applicants.default, approved),
        (repaid.where(approved == 1), applicants.denied),
    ):
        with pytest.raises(InputError, match="one value for both"):
            fs.audit(labels, decisions, **options)
    with pytest.raises(InputError, match="backwards"):
        fs.audit(applicants.default, approved.to_numpy(), **options)


@pytest.mark.parametrize("third", ["Approve", "Aproved", "Approved with conditions", "NA"])
def test_a_third_kind_that_may_be_the_favourable_one_or_a_gap_is_refused(third):
    options = {"sensitive_features": ["F", "M"] * 30, "constraints": RULE, "pos_label": "Approved"}
    with pytest.raises(InputError, match=f"'{third}' could be 'Approved'"):
        fs.audit(None, ["Approved", "Denied", third] * 20, **options)
    assert fs.audit(None, ["Approved", "Denied", "Not approved"] * 20, **options).groups.selected.sum() == 20


def test_a_monitor_refuses_backwards_scores_that_its_first_batch_was_too_small_to_show(applicants):
    monitor, score = fs.Monitor(RULE, threshold=0.5, pos_label=0), applicants.risk.rename("score")
    monitor.update(applicants.default[:30], score[:30], sensitive_features=applicants.sex[:30])
    with pytest.raises(InputError, match="backwards"):
        monitor.update(applicants.default[30:], score[30:], sensitive_features=applicants.sex[30:])
