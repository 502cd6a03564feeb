"""Missing labels and groups, copies of a group, and what is assumed when nothing is said."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fair_seldonian as fs
from fair_seldonian import InputError, SeldonianClassifier
from fair_seldonian.flows.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::fair_seldonian.GuaranteeWarning")
RULE, LOOSE = fs.disparate_impact(0.8), fs.demographic_parity(0.5)


@pytest.fixture
def hiring(applicants):
    """Outcomes are known for the hired alone."""
    hired = 1 - applicants.denied
    table = {"sex": applicants.sex, "score": 1 - applicants.risk, "noise": applicants.noise, "hired": hired}
    return pd.DataFrame(table).assign(good=(1 - applicants.default).where(hired == 1))


@pytest.mark.parametrize("name", ["audit", "monitor", "train", "study", "plan"])
def test_a_users_file_needs_a_constraint(hiring, command, name):
    table = hiring.assign(sex=(hiring.sex == "F").astype(int))
    role = "data.prediction=hired" if name in ("audit", "monitor") else "data.label=hired"
    assert "demographic_parity, equal_opportunity" in command(name, table, role, status=2)


def test_a_constraint_that_reads_no_label_uses_every_row(hiring, command):
    rates, log = hiring.groupby("sex").hired.mean().tolist(), ("data.prediction=hired", "data.label=good")
    found = command("audit", hiring, *log, "data.drop_missing=true", "constraint=disparate_impact", status=3)
    assert found.groups.rate.tolist() == pytest.approx(rates)
    options = {"sensitive_features": hiring.sex, "constraints": RULE}
    with pytest.raises(InputError, match="missing_labels"):
        fs.audit(hiring.good, hiring.hired, **options)
    pd.testing.assert_frame_equal(
        fs.audit(hiring.good, hiring.hired, **options, missing_labels="keep").groups, found.groups
    )

    both = "constraint.expression=PR(F) - PPV(F) <= 0; PPV(M) >= 0.5"
    measured = command("audit", hiring, *log, "data.drop_missing=true", both, status=0).to_dict()["measures"]
    assert [each["rate"] for each in measured] == pytest.approx(
        [rates[0], *hiring.groupby("sex").good.mean()]
    )

    watched = fs.Monitor(RULE).update(hiring.good, hiring.hired, sensitive_features=hiring.sex)
    assert watched.alarm and watched.history.rows[0] == len(hiring)
    with pytest.raises(InputError, match="label is missing"):
        fs.Monitor([RULE, fs.predictive_parity()]).update(
            hiring.good, hiring.hired, sensitive_features=hiring.sex
        )


@pytest.mark.parametrize("rule", [{}, {"score_column": "score"}, {"estimator": LogisticRegression()}])
@pytest.mark.parametrize("more", [[], ["ERR <= 0.5"]])
def test_a_model_from_the_hireds_outcomes_is_fair_to_all_applicants(hiring, tmp_path, rule, more):
    X = hiring[["score"]].assign(proxy=hiring.noise + 2 * (hiring.sex == "F"))
    model = SeldonianClassifier([RULE, *more], missing_labels="keep", **rule).fit(X, hiring.good, hiring.sex)
    assert model.certificate_.groups.rows.sum() == model.certificate_.to_dict()["rows"]["safety"] == 12_000
    rates = pd.Series(model.predict(X)).groupby(hiring.sex).mean()
    assert rates.min() / rates.max() >= 0.8
    model.save(tmp_path / "model")
    assert main(["verify", f"model={tmp_path / 'model'}"]) == 0
    assert "unlabelled" not in model.certificate_.explain() + model.certificate_.to_html()


@pytest.mark.parametrize("word", ["Unknown", "NOT STATED", "prefer_not_to_say", "Sex Not Available"])
def test_a_group_that_says_it_is_unknown_is_missing(hiring, command, word):
    table = hiring.assign(sex=hiring.sex.mask(hiring.index % 5 == 0, word)).drop(columns="good")

    def groups(**settings):
        found = fs.audit(
            None, table.hired, sensitive_features=table.sex, constraints=LOOSE, **settings
        ).groups
        return dict(zip(found.group, found.covered, strict=True))

    with pytest.raises(InputError, match=f"missing in 4,000 .*{word}.*missing_groups.*unknown_groups"):
        groups()
    assert groups(missing_groups="keep") == {"sex=F": True, "sex=M": True, "sex unknown": False}
    assert list(groups(unknown_groups=[]).values()) == [True] * 3
    assert [*groups(unknown_groups=["m"], missing_groups="keep")][::2] == ["sex=F", "sex unknown"]

    log = ("data.prediction=hired", "constraint=demographic_parity", "constraint.epsilon=0.5")
    assert "data.unknown_groups" in command("audit", table, *log, status=2)
    assert command("audit", table, *log, "data.drop_missing=true", status=0).groups.rows.sum() == 16_000
    assert command("audit", table, *log, "data.unknown_groups=[]", status=0).groups.covered.sum() == 3
    watched = fs.Monitor(LOOSE, missing_groups="keep").update(None, table.hired, sensitive_features=table.sex)
    assert list(watched.history.filter(like="PR(")) == ["PR(sex=F)", "PR(sex=M)"]


def test_a_stored_model_that_reads_the_groups_knows_its_words_for_none(hiring, tmp_path):
    sex, X = hiring.sex.mask(hiring.index % 5 == 0, "99"), hiring[["score"]]
    model = SeldonianClassifier(RULE, use_sensitive=True, missing_groups="keep", unknown_groups=[99])
    model.fit(X, hiring.hired, sex).save(tmp_path / "model")
    assert (
        fs.load_model(tmp_path / "model").predict(X, sex) == model.predict(X, sex.mask(sex == "99"))
    ).all()


def test_the_median_is_the_whole_samples_and_the_unknown_are_counted(hiring, command):
    table = hiring[["sex", "score"]].assign(sex=hiring.sex.mask(hiring.score > 0.6))
    above = (table.score > table.score.median()).groupby(table.sex.fillna("~")).sum().tolist()
    regression = (
        "task=regression",
        "data.range=[0,1]",
        "constraint=mean_prediction_parity",
        "constraint.epsilon=0.5",
    )
    for settings, status in ((["constraint=disparate_impact"], 3), (regression, 0)):
        found = command(
            "audit", table, "data.score=score", "data.drop_missing=true", *settings, status=status
        )
        assert found.groups.selected.tolist() == above


def test_peoples_values_are_no_groups():
    emails = [f"p{each}@example.org" for each in range(60)]
    with pytest.raises(InputError, match="a value of their own") as refusal:
        fs.audit(None, [0, 1] * 30, sensitive_features=emails, constraints=RULE)
    assert "@" not in str(refusal.value)


def by_place(last):
    return make_pipeline(make_column_transformer(("passthrough", [0, 1, 2])), last)


@pytest.mark.parametrize("as_frame", [False, True])
@pytest.mark.parametrize(
    "model",
    [
        SeldonianClassifier(LOOSE),
        SeldonianClassifier(LOOSE, estimator=LogisticRegression()),
        SeldonianClassifier(LOOSE, estimator=by_place(LogisticRegression())),
        # So tight that the score is adjusted, which is when a copy could be read.
        SeldonianClassifier(fs.demographic_parity(0.05), score_column="x0", max_shift=None),
        fs.SeldonianRegressor(fs.mean_prediction_parity(0.5), y_range=(0, 1)),
        fs.SeldonianRegressor(fs.mean_prediction_parity(0.5), y_range=(0, 1), estimator=by_place(Ridge())),
    ],
)
def test_a_copy_of_the_group_is_found_by_its_values_and_not_read(hiring, tmp_path, model, as_frame):
    rows = hiring[:6000]
    group = np.where(rows.index % 3 == 0, "X", rows.sex)
    y = (rows.hired == 1) | (group == "M") & (rows.noise > 0)

    def features(is_male):
        X = np.c_[rows.score, 7.0 * is_male - 2, rows.noise]
        return pd.DataFrame(X).add_prefix("x") if as_frame else X

    model.fit(features(group == "M"), y.astype(int), group).save(tmp_path / "model")
    assert "'x1' was left out" in " ".join(model.certificate_.notes)
    assert (
        fs.load_model(tmp_path / "model").predict(features(group != "M"))
        == model.predict(features(group == "M"))
    ).all()


def test_a_trained_model_that_is_given_a_copy_is_said_to_read_the_group(hiring, tmp_path):
    X = np.c_[hiring.score, hiring.sex == "M"]
    bank = LogisticRegression().fit(X[:2000], hiring.hired[:2000])
    model = SeldonianClassifier(LOOSE, estimator=bank, prefit=True).fit(X[2000:], None, hiring.sex[2000:])
    assert "The model reads the sensitive column(s) when it decides." in model.certificate_.notes
    model.save(tmp_path / "model")
    assert main(["verify", f"model={tmp_path / 'model'}"]) == 0


@pytest.mark.parametrize("estimator", [None, RandomForestClassifier(15)])
def test_with_unlabelled_safety_rows_a_model_that_memorises_gets_no_credit(estimator):
    random = np.random.default_rng(6)
    X, sex, y = random.normal(size=(3000, 150)), random.choice(["F", "M"], 3000), random.integers(2, size=400)
    model = SeldonianClassifier(LOOSE, estimator=estimator).fit(
        X[:400], y, sex[:400], unlabeled=(X[400:], sex[400:])
    )
    assert model.alternatives_.accuracy.between(0.4, 0.6).all()
    assert "cross-validation" in model.certificate_.explain()


def test_the_split_reads_what_the_rows_say_and_not_how_they_are_written(make_loans):
    X, y, sex = make_loans()

    def safety_rows(y, sex, **settings):
        model = SeldonianClassifier(LOOSE, **settings).fit(X, y, sex)
        return sorted(model.certificate_.groups.rows), sorted(model.certificate_.groups.selected)

    plain = safety_rows(y, sex)
    assert safety_rows(y.map({1: "a", 0: "b"}), sex.map({"Male": "A", "Female": "Z"}), pos_label="a") == plain
    assert safety_rows(y, sex, pos_label=0)[0] == plain[0]
    assert safety_rows(y.mask(y.index == 0, 1 - y), sex) != plain


@pytest.mark.parametrize(
    "copy",
    [
        lambda sex: sex.map({"F": "x"}),
        lambda sex: sex.mask(sex.index % 2 == 0, sex.str.lower()),
        lambda sex: (sex == "F") ^ (sex.index % 500 == 0),
        lambda sex: (sex == "F").where(sex.index % 3 > 0),
    ],
    ids=["tick", "spellings", "a few wrong", "gaps"],
)
def test_a_copy_of_the_group_need_not_be_tidy(hiring, copy):
    model = SeldonianClassifier(LOOSE).fit(
        hiring[["score"]].assign(other=copy(hiring.sex)), hiring.hired, hiring.sex
    )
    assert str(model.certificate_.record.model).endswith("1 column(s): score")


def test_sorted_samples_with_fixed_sizes_do_not_share_a_split(split_of):
    sex, y = np.repeat(["F", "M"], 200), np.tile(np.repeat([0, 1], 100), 2)
    samples = (np.sort(np.random.default_rng(seed).normal(size=(4, 100))).reshape(-1, 1) for seed in range(5))
    assert len({tuple(split_of(X, y, sex).safety) for X in samples}) == 5


def test_a_stray_value_in_a_copy_of_the_group_is_not_saved_with_a_pipeline(tmp_path):
    random = np.random.default_rng(0)
    sex, x = random.choice(["F", "M"], 4000), random.normal(size=4000)
    code = np.where(sex == "F", 1.0, 2.0)
    code[::400] = -987654 - np.arange(10) / 10
    pipeline = make_pipeline(StandardScaler(), LogisticRegression())
    model = fs.SeldonianClassifier(fs.demographic_parity(0.5), estimator=pipeline)
    model.fit(pd.DataFrame({"x": x, "code": code}), (x > 0) * 1, sex).save(tmp_path / "model")
    stored = (tmp_path / "model" / "model.json").read_text()
    assert '"constants"' in stored and "987654" not in stored
