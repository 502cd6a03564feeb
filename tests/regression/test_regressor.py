import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.estimator_checks import parametrize_with_checks

import fair_seldonian as fs
from fair_seldonian import InputError, SeldonianRegressor
from fair_seldonian.flows.cli import main
from fair_seldonian.options import Options
from fair_seldonian.stages import select_candidate
from fair_seldonian.study.population import population_of
from fair_seldonian.study.trial import run_trial, split_trial
from fair_seldonian.variants import VARIANTS

pytestmark = pytest.mark.filterwarnings("ignore::fair_seldonian.GuaranteeWarning")
PARITY, RANGE = fs.mean_error_parity(0.2), (0, 4)


def regressor(constraints=PARITY, **options):
    return SeldonianRegressor(constraints, **{"y_range": RANGE} | options)


def options_for(constraints=PARITY, **options):
    return Options(constraints, y_range=RANGE, **options)


def pipeline():
    return make_pipeline(
        make_column_transformer((OneHotEncoder(), ["school"]), remainder="passthrough"), Ridge()
    )


def gap(model, X, y, sex):
    return np.ptp((model.predict(X, sex) - y).groupby(sex).mean())


@pytest.fixture(scope="module")
def population(make_grades):
    return population_of(Options(y_range=RANGE).read(*make_grades(40_000)))


@pytest.mark.parametrize(
    "source", ["least squares", "sensitive", "boosting", "pipeline", "trained", "column"]
)
def test_each_source_is_made_fair_stored_and_deployed_as_tested(make_grades, source, tmp_path, split_of):
    (X, y, sex), later = make_grades(), make_grades(30_000, 1)
    trained = pipeline().fit(*make_grades(2000, 2)[:2])
    if source == "column":
        X, later = (
            X.assign(own=trained.predict(X)),
            (later[0].assign(own=trained.predict(later[0])), *later[1:]),
        )
    options = {
        "sensitive": {"use_sensitive": True},
        "boosting": {"estimator": HistGradientBoostingRegressor(max_iter=30)},
        "pipeline": {"estimator": pipeline()},
        "trained": {"estimator": trained, "prefit": True},
        "column": {"score_column": "own"},
    }.get(source, {})
    model = regressor(delta=0.001, **options).fit(X, y, sex)
    assert gap(model, *later) <= 0.2
    assert model.score(later[0].assign(sex=later[2]), later[1]) > 0.5

    model.save(tmp_path / "model")
    loaded, record = fs.load_model(tmp_path / "model"), model.certificate_.to_dict()
    assert loaded.certificate_.verify() == [] and main(["verify", f"model={tmp_path / 'model'}"]) == 0
    safety = split_of(X, y, sex, constraints=PARITY, y_range=RANGE, **options).safety
    errors = (loaded.predict(X.iloc[safety], sex.iloc[safety]) - y.iloc[safety]).groupby(sex).mean()
    # The tolerance is σ / n.
    assert [each["rate"] for each in record["measures"]] == pytest.approx(errors.tolist(), abs=0.7 / 2000)
    assert loaded.get_params()["y_range"] == RANGE


def test_predictions_are_clipped_to_the_range_that_was_tested(make_grades):
    X, y, sex = make_grades()
    model = regressor(y_range=(-20, 30)).fit(X, y, sex)
    low, high = model.certificate_.to_dict()["range"]["predictions"]
    assert low > -2 and high < 6
    assert model.predict(X[:2].assign(x1=[-1e6, 1e6])).tolist() == [low, high]


def test_a_given_model_that_passes_comes_back_unchanged(make_grades):
    X, y, sex = make_grades()
    trained = pipeline().fit(*make_grades(2000, 2)[:2])
    model = regressor(fs.mean_error_parity(0.8), estimator=trained, prefit=True).fit(X, y, sex)
    assert np.array_equal(model.predict(X), trained.predict(X).clip(*RANGE))


def test_least_squares_agrees_with_scikit_learn(make_grades, split_of):
    X, y, sex = make_grades()
    X = X.drop(columns="school")
    rows = split_of(X, y, sex, y_range=RANGE).candidate
    expected = LinearRegression().fit(X.iloc[rows], y.iloc[rows]).predict(X).clip(*RANGE)
    assert regressor("MSE <= 2").fit(X, y, sex).predict(X) == pytest.approx(expected, abs=0.002)


@pytest.mark.parametrize(("factor", "offset"), [(250_000, -3e5), (1e-4, 0), (1, 1e6)])
def test_the_labels_unit_changes_nothing(make_grades, factor, offset):
    X, y, sex = make_grades()
    constraints = [fs.mean_error_parity(0.2 * factor), fs.bounded_mse(0.5 * factor**2)]
    scaled = regressor(constraints, y_range=(offset, offset + 4 * factor)).fit(X, offset + factor * y, sex)
    plain = regressor([PARITY, fs.bounded_mse(0.5)]).fit(X, y, sex)
    assert (scaled.predict(X) - offset) / factor == pytest.approx(plain.predict(X), abs=0.05)
    assert scaled.certificate_.verify() == []


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("inequality", list(fs.Inequality))
def test_every_variant_with_every_inequality(make_grades, variant, inequality):
    rows = make_grades(20_000)
    model = regressor(fs.mean_error_parity(0.35), variant=variant, inequality=inequality).fit(*rows)
    failed = regressor("MSE(Male) <= 0.1; ME <= 1", variant=variant, inequality=inequality).fit(
        *make_grades(600)
    )
    assert model.solution_found_ and gap(model, *rows) <= 0.35 and not failed.solution_found_
    for each in (model, failed):
        assert fs.Certificate.from_json(each.certificate_.to_json()).verify() == []


@pytest.mark.parametrize(
    "constraint",
    [
        fs.mean_prediction_parity(0.1),
        fs.bounded_mean_error(0.1),
        [PARITY, fs.bounded_mae(0.5), fs.mse_parity(0.1), fs.mae_parity(0.1)],
        "abs(ME(Female) - ME) <= 0.1",
        "(ME(Female) - ME(Male))^2 <= 0.04",
        "MSE(Male) <= 0.235",
        "MAE(Male) / MAE(Female) <= 0.93",
        "MEAN >= 2.4",
    ],
    ids=str,
)
def test_the_search_meets_constraints_that_bind(population, constraint):
    assert run_trial(population, options_for(constraint, variant="unconstrained"), 20_000, 0)["violation"]
    assert (
        sum(run_trial(population, options_for(constraint), 20_000, trial)["useful"] for trial in range(5))
        >= 4
    )


def test_changing_safety_rows_changes_neither_the_candidate_nor_its_range(make_grades, split_of):
    X, y, sex = make_grades(3000)
    split = split_of(X, y, sex, y_range=RANGE)
    X2, y2 = X.copy(), y.copy()
    X2.loc[split.safety, "x1"], y2[split.safety] = 1e6, 4.0
    first, second = (
        select_candidate(Options(y_range=RANGE).read(*rows, sex), split, options_for()).candidate
        for rows in ((X, y), (X2, y2))
    )
    assert (first.claim, first.procedure) == (second.claim, second.procedure)
    assert np.array_equal(first.scorer.weights, second.scorer.weights)


def test_a_trial_is_fair_on_the_whole_table_and_scored_on_the_undrawn_rows(make_grades, population):
    class Fixed:
        def select(self, X, y, sensitive_features, **_):
            assert y.nunique() > 2
            return self

        def predict(self, X):
            return 2 + X.x1.to_numpy()

    X, y, sex = make_grades(40_000)
    errors = (2 + X.x1).clip(*RANGE) - y
    row = run_trial(population, options_for("ME(Male) - ME(Female) <= 2", selector=Fixed()), 2000, 0)
    undrawn = errors.drop(split_trial(population, options_for(), 2000, 0).drawn)
    assert row["mse"] == pytest.approx((undrawn**2).mean())
    assert row["MAE(Male)"] == pytest.approx(undrawn[sex == "Male"].abs().mean())
    assert row["true_g"] == pytest.approx(errors[sex == "Male"].mean() - errors[sex == "Female"].mean() - 2)
    assert not row["useful"] and np.isnan(row["accuracy"])


def test_unlabelled_rows_serve_mean_predictions(make_grades, population):
    (X, y, sex), (more, _, others) = make_grades(300), make_grades(20_000, 1)
    parity = fs.mean_prediction_parity(0.05)
    assert not regressor(parity).fit(X, y, sex).solution_found_
    model = regressor(parity, y_range=(-1, 4)).fit(X, y, sex, unlabeled=(more, others))
    assert model.certificate_.to_dict()["tested_on"] == ["unlabelled"]
    assert np.ptp(pd.Series(model.predict(more)).groupby(others).mean()) <= 0.05
    alone = regressor(parity, score_column="own").fit(
        more.assign(own=2 + more.x1 / 2 + more.x0 / 20), None, others
    )
    assert alone.solution_found_ and alone.certificate_.verify() == []
    assert run_trial(population, options_for(parity, unlabeled_rows=20_000), 300, 0)["solution_found"]


def test_people_count_once(make_grades):
    X, y, sex = (each.iloc[np.arange(9000) // 3].reset_index(drop=True) for each in make_grades(3000))
    record = regressor().fit(X, y, sex, cluster=np.arange(9000) // 3).certificate_.to_dict()
    assert record["rows"] == {"total": 9000, "candidate": 1200, "safety": 1800, "unused": 6000}


def test_another_certified_model_can_be_chosen(make_grades):
    rows = make_grades()
    model = regressor().fit(*rows)
    last = model.alternatives_.query("certified").iloc[-1]
    chosen = model.choose(last)
    assert (
        chosen.certificate_.to_dict()["mse"]["model"]
        == last.mse
        > model.certificate_.to_dict()["mse"]["model"]
    )
    assert not np.allclose(chosen.predict(rows[0]), model.predict(rows[0]))
    assert chosen.certificate_.verify() == []


def test_a_model_no_better_than_a_constant_is_called_so(make_grades):
    X, y, sex = make_grades(20_000)
    with pytest.warns(fs.GuaranteeWarning, match="no better than one constant"):
        regressor().fit(
            X[["x0"]].assign(x0=X.x0 + 3 * X.x2.sample(frac=1, random_state=0).to_numpy()), y, sex
        )


@pytest.mark.parametrize("offset", [0, 1e6])
def test_an_estimator_that_reads_its_batch_is_refused(make_grades, offset):
    class Centring(Ridge):
        def predict(self, X):
            predictions = super().predict(X)
            return predictions + 0.001 * (offset + 2 - predictions.mean())

    X, y, sex = make_grades()
    with pytest.raises(InputError, match="other batches"):
        regressor(estimator=Centring(), y_range=(offset, offset + 4)).fit(X, y + offset, sex)


@pytest.mark.parametrize("unit", [1e-5, 1, 1e7])
def test_a_study_sees_a_violation_in_any_unit(make_grades, unit):
    X, y, sex = make_grades()
    population = population_of(Options(y_range=(0, 4 * unit)).read(X, y * unit, sex))
    for limit, is_broken in ((0.9, True), (1.2, False)):
        own = Options(
            f"MSE(Male) / MSE(Female) <= {limit}",
            variant="unconstrained",
            y_range=(0, 4 * unit),
        )
        assert run_trial(population, own, 2000, 0)["violation"] == is_broken


def test_attempts_are_counted(make_grades):
    rows = make_grades(900, 77)
    found = [
        regressor(fs.bounded_mse(each)).fit(*rows).certificate_.to_dict()["attempts"] for each in (1, 2, 1)
    ]
    assert found == [1, 2, 2]


@pytest.mark.parametrize(
    ("options", "label", "message"),
    [
        ({"y_range": None}, 1, "needs the range"),
        ({"y_range": (4, 0)}, 1, "the lower first"),
        ({"y_range": (0, np.inf)}, 1, "finite"),
        ({"y_range": (1e12, 1e12 + 1)}, 1, "too narrow"),
        ({}, 4.25, r"outside the declared range, 0 to 4, in 1 of 200 rows \(first: 4.25, in row 8\)"),
        ({}, np.inf, "outside the declared range"),
        ({}, np.nan, "missing"),
        ({}, "good", "must hold numbers"),
        ({"constraints": None}, 1, "no default constraint"),
        ({"constraints": fs.demographic_parity()}, 1, "PR measures a classifier's decisions"),
        ({"estimator": LogisticRegression()}, 1, "scikit-learn regressor"),
        ({"score_column": "x1", "y_range": (-1, 5)}, 1, "Most of the given predictions lie outside"),
    ],
)
def test_bad_input_names_its_cause(make_grades, options, label, message):
    X, y, sex = make_grades(200)
    with pytest.raises(InputError, match=message):
        regressor(**options).fit(X.assign(x1=X.x1 + 100), pd.Series([*y[:7], label, *y[8:]]), sex)


@pytest.mark.parametrize(
    ("constraint", "y_range", "advice"),
    [
        (PARITY, (0, 1e6), "times as wide as the values' spread"),
        ("ME(Male) / ME(Female) <= 9", RANGE, "near 0"),
    ],
)
def test_advice_names_what_stands_in_the_way(make_grades, constraint, y_range, advice):
    model = regressor(constraint, y_range=y_range, use_sensitive=True).fit(*make_grades(3000))
    assert advice in " ".join(model.certificate_.advice)


def test_a_classifier_is_pointed_to_the_regressor(make_loans):
    with pytest.raises(InputError, match="Use SeldonianRegressor"):
        fs.SeldonianClassifier(PARITY).fit(*make_loans(200))


def test_an_audit_of_predictions(make_grades):
    _, y, sex = make_grades()
    noisy = (y + np.random.default_rng(0).normal(0, 0.3, len(y))).clip(*RANGE)

    def audit(predictions, **options):
        return fs.audit(y, predictions, sensitive_features=sex, constraints=PARITY, **options)

    assert audit(noisy, y_range=RANGE).passed
    unfair = audit((noisy - 0.3 * (sex == "Female")).clip(*RANGE), y_range=RANGE)
    assert "looks unfair" in unfair.explain() and unfair.verify() == []
    with pytest.raises(InputError, match="needs the range"):
        audit(noisy)
    with pytest.raises(InputError, match="clip them in the deployed model"):
        audit(noisy + 0.1, y_range=RANGE)


@pytest.mark.slow
def test_plan_foretells_the_rows_that_trials_need(make_grades, population):
    constraint = fs.mean_error_parity(0.08)
    from_pilot = fs.plan(constraint, pilot=make_grades(3000, 5), y_range=RANGE).rows
    from_shares = fs.plan(constraint, shares={"F": 1, "M": 1}, y_range=RANGE, rmse=0.55).rows
    assert from_shares == pytest.approx(from_pilot, rel=0.25)
    few, many = (
        sum(
            run_trial(population, options_for(constraint), round(from_pilot * each), trial)["solution_found"]
            for trial in range(20)
        )
        for each in (0.6, 1.4)
    )
    assert few < 12 and many > 16


# The checks pass no groups, and need a model from a few rows, so this constraint always holds.
@parametrize_with_checks(
    [SeldonianRegressor("MAE <= 2000", y_range=(-1000, 1000))],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "a weight is no count"
    },
    xfail_strict=True,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)
