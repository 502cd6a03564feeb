import numpy as np
import pytest
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression

import fair_seldonian as fs
from fair_seldonian.options import Options
from fair_seldonian.stages import judge
from fair_seldonian.study.population import ClassificationPopulation
from fair_seldonian.study.refusals import check_study
from fair_seldonian.study.trial import run_trial, select_trial, split_trial

PARITY = fs.demographic_parity(0.1)


def test_samples_depend_on_seed_size_and_trial_alone(population):
    def sample(trial, **options):
        rows = split_trial(population, Options(PARITY, **options), 500, trial).rows
        return [*rows.candidate, *rows.safety]

    assert sample(3) == sample(3, variant="base", delta=0.2, candidate_ratio=0.2)
    assert sample(3) != sample(4) != sample(4, random_state=1)


def test_the_truth_is_counted_on_the_whole_table_and_accuracy_on_the_undrawn_rows(loans, population):
    X, y, sex = loans
    settings = Options(PARITY)
    split = split_trial(population, settings, 3000, 0)
    model = judge(population.sample, split.rows, select_trial(population, settings, split).choice)[2]
    decisions = model.score(model.read(X, None)) > 0
    row = run_trial(population, settings, 3000, 0)
    assert row["true_g"] == pytest.approx(
        abs(decisions[sex == "Male"].mean() - decisions[sex == "Female"].mean()) - 0.1
    )
    assert row["accuracy"] == pytest.approx(np.delete(decisions == y, split.drawn).mean())


@pytest.mark.parametrize("builder", [fs.equal_opportunity(0.2), fs.disparate_impact(0.7)])
def test_a_trial_records_each_groups_rates_and_the_gap_in_the_tolerances_units(loans, population, builder):
    X, y, sex = loans
    settings = Options(builder)
    split = split_trial(population, settings, 4000, 0)
    model = judge(population.sample, split.rows, select_trial(population, settings, split).choice)[2]
    decisions = model.score(model.read(X, None)) > 0
    row = run_trial(population, settings, 4000, 0)
    for group in ("Female", "Male"):
        said, true = decisions[sex == group], y[sex == group].to_numpy() == 1
        expected = (
            said.mean(),
            said[true].mean(),
            said[~true].mean(),
            true[said].mean(),
            (decisions == y).drop(split.drawn)[sex == group].mean(),
        )
        assert [row[f"{name}({group})"] for name in ("PR", "TPR", "FPR", "PPV", "ACC")] == pytest.approx(
            expected
        )
    gaps = {
        "equal_opportunity": abs(row["TPR(Female)"] - row["TPR(Male)"]),
        "disparate_impact": min(row["PR(Female)"] / row["PR(Male)"], row["PR(Male)"] / row["PR(Female)"]),
    }
    assert row["true_gap"] == pytest.approx(gaps[builder.name]) and row["fit_seconds"] > 0


def test_the_favoured_models_bounds_test_the_forecast(population):
    settings = Options(PARITY)
    for trial in range(5):
        split = split_trial(population, settings, 4000, trial)
        selection = select_trial(population, settings, split).choice
        candidate, row = selection.candidate, run_trial(population, settings, 4000, trial)
        favoured = candidate.procedure.fallback
        on_safety = judge(population.sample, split.rows, selection)[1].only([favoured])
        noise = 0.5 * np.sqrt(1 / 960 + 1 / 1440)  # of a gap between rates near a half, on the safety rows
        for name, stats in (("predicted", candidate.counted(favoured)), ("actual", on_safety)):
            normal = max(
                stats.value(candidate.claim.hypotheses[at])[0] + norm.isf(sequence.share) * noise
                for sequence in candidate.procedure.sequences
                for at in sequence.hypotheses
            )
            assert row[f"favoured_{name}_bound"] == pytest.approx(normal, abs=0.003)
        assert row["actual_bound"] == pytest.approx(0, abs=0.005)
    base = run_trial(population, Options(PARITY, variant="base"), 4000, 0)
    for name in ("predicted_bound", "actual_bound"):
        assert base[f"favoured_{name}"] == base[name]


def test_a_sample_that_lacks_a_group_is_nsf(loans):
    X, y, sex = loans
    population = ClassificationPopulation(Options().read(X, y, sex.mask(sex.index == 0, "Rare")))
    row = run_trial(population, Options(fs.demographic_parity(0.9)), 300, 0)
    assert (row["solution_found"], row["error"], row["actual_bound"]) == (False, "", np.inf)


def test_a_trial_that_raises_is_an_error(population):
    row = run_trial(population, Options(PARITY, estimator=LogisticRegression(C=-1)), 500, 0)
    assert "could not be fitted" in row["error"]
    assert not row["solution_found"]


@pytest.mark.parametrize(
    "constraint", [PARITY, fs.equal_opportunity(0.03), fs.disparate_impact(0.8)], ids=str
)
def test_fairlearn_lands_near_the_converted_tolerance(population, constraint):
    unconstrained = run_trial(population, Options(constraint, variant="unconstrained"), 8000, 0)
    reduced = run_trial(population, Options(constraint, variant="fairlearn"), 8000, 0)
    assert abs(reduced["true_g"]) < 0.03 < unconstrained["true_g"]


def test_fairlearn_refuses_what_it_cannot_express(population):
    with pytest.raises(fs.InputError, match="takes one of"):
        check_study(population.sample, Options(fs.predictive_parity(), variant="fairlearn"))


@pytest.mark.parametrize("variant", ["tight", "opt"])
def test_plan_is_within_a_factor_of_the_study(loans, population, variant):
    pilot = tuple(each[:4000] for each in loans)
    from_pilot = fs.plan(PARITY, pilot=pilot, variant=variant).rows
    from_shares = fs.plan(PARITY, shares={"F": 0.4, "M": 0.6}, accuracy=0.8, variant=variant).rows
    settings = Options(PARITY, variant=variant)

    def solution_rate(rows):
        return np.mean(
            [run_trial(population, settings, int(rows), trial)["solution_found"] for trial in range(40)]
        )

    assert (
        solution_rate(max(from_pilot, from_shares) / 1.5)
        < 0.8
        <= solution_rate(min(from_pilot, from_shares) * 1.5)
    )


def test_plan_says_when_no_number_of_rows_will_do(loans):
    assert fs.plan("ERR <= 0.01", pilot=loans).rows is None


def test_plan_tells_a_certificate_from_a_useful_one(loans):
    assert "may lose over half" not in fs.plan(PARITY, pilot=loans).explain()
    # Accepting so few can be certified, but no such model is accurate.
    plan = fs.plan("PR <= 0.1", pilot=loans)
    assert plan.rows is not None and "More rows may not help" in plan.explain()


def test_plan_does_not_count_on_a_model_that_few_rows_would_not_find():
    def staff(n, seed):
        random = np.random.default_rng(seed)
        job = random.random(n) < 0.5
        is_man = random.random(n) < 0.3 + 0.4 * job
        merit = random.normal(job - 0.5 + 0.2 * is_man, 1)
        return (np.c_[merit, job], merit + random.normal(0, 0.7, n) > 0, is_man), job

    parity, (pilot, job) = fs.demographic_parity(0.05), staff(20_000, 0)
    plan = fs.plan(parity, pilot=pilot, control_features=job)
    tables = (staff(int(1.5 * plan.rows), seed) for seed in range(1, 21))
    fits = [fs.SeldonianClassifier(parity).fit(*rows, control_features=job) for rows, job in tables]
    assert np.mean([each.solution_found_ for each in fits]) >= 0.8


def drawn(n, seed, cuts=(0,)):
    random = np.random.default_rng(seed)
    is_man = random.random(n) < 0.5
    X = random.normal(size=(n, 2)) + np.outer(is_man, [0.3, 0])
    return X, np.digitize(X[:, 0] + random.normal(size=n), cuts), is_man


def test_a_plan_of_unlabelled_rows_is_borne_out():
    parity = fs.demographic_parity(0.25)
    n = int(1.5 * fs.plan(parity, pilot=drawn(2000, 0), unlabeled=drawn(2000, 1)[::2]).rows)
    model = fs.SeldonianClassifier(parity)
    fits = (model.fit(*drawn(2000, at), unlabeled=drawn(n, at + 1)[::2]) for at in range(2, 42, 2))
    assert np.mean([each.solution_found_ for each in fits]) >= 0.8


@pytest.mark.parametrize("cuts", [(0, 3), (3.3,)])
def test_a_plan_has_enough_rows_of_a_rare_class(cuts):
    pilot = drawn(2000, 0, cuts)
    assert fs.plan(fs.demographic_parity(0.5), pilot=pilot).rows * np.bincount(pilot[1]).min() / 2000 >= 5


def test_plan_needs_no_accuracy_for_a_rare_label():
    assert fs.plan(PARITY, shares={"F": 1, "M": 2}, base_rate=0.05).rows is not None


def test_plan_counts_each_groups_own_positives():
    def rows(base_rate):
        return fs.plan(
            fs.equal_opportunity(), shares={"F": 1, "M": 1}, base_rate=base_rate, accuracy=0.85
        ).rows

    assert rows({"F": 0.05, "M": 0.45}) > 2 * rows(0.25)
    with pytest.raises(fs.InputError, match="one for each group"):
        rows({"F": 0.05})
