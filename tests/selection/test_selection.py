from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import fair_seldonian as fs
from fair_seldonian.data import encoder as encoding
from fair_seldonian.data.features import Features
from fair_seldonian.guarantee.split import SamplingFrame
from fair_seldonian.options import Options
from fair_seldonian.selection.linear_models import fit_logistic
from fair_seldonian.stages import judge, select_candidate, split_data
from fair_seldonian.study.population import ClassificationPopulation
from fair_seldonian.study.trial import run_trial
from fair_seldonian.variants import VARIANTS

pytestmark = pytest.mark.filterwarnings("ignore::fair_seldonian.GuaranteeWarning")


@pytest.mark.parametrize(
    "options",
    [{}, {"variant": "opt"}, {"use_sensitive": True}, {"estimator": DecisionTreeClassifier(max_depth=3)}],
)
def test_changing_safety_rows_never_changes_the_candidate(make_loans, options):
    X, y, sex = make_loans(1500)
    settings = Options(fs.equalized_odds(0.15), **options)
    split = split_data(SamplingFrame(len(y)), settings)
    X2, y2, sex2 = X.copy(), y.copy(), sex.copy()
    X2.loc[split.safety, ["income", "years", "job"]] = [1e9, np.nan, "Astronaut"]
    y2[split.safety], sex2[split.safety] = 1 - y[split.safety], "Another"
    first, second = (
        select_candidate(Options().read(*rows), split, settings).candidate
        for rows in ((X, y, sex), (X2, y2, sex2))
    )
    assert (first.claim, first.procedure) == (second.claim, second.procedure)
    assert np.array_equal(first.path.multipliers, second.path.multipliers)
    probe = Options().read(X, y, sex).inputs(settings.use_sensitive)
    assert np.array_equal(first.scorer.scores(probe), second.scorer.scores(probe))


def test_the_path_is_judged_on_real_decisions(make_loans):
    dataset, settings = Options().read(*make_loans()), Options(fs.demographic_parity(0.08))
    split = split_data(dataset.sampling_frame, settings)
    candidate = select_candidate(dataset, split, settings).candidate
    rows = dataset.take(split.candidate)
    base, tilt = candidate.scorer.scores(rows.features)
    assert len(candidate.path.multipliers) > 100
    for multiplier, counts in zip(candidate.path.multipliers, candidate.path.counts, strict=True):
        cells = 4 * rows.stratum + 2 * rows.labels + (base - multiplier * tilt > 0)
        assert np.array_equal(np.bincount(cells, minlength=8), counts.ravel())


@pytest.fixture(scope="module")
def population(make_loans):
    X, y, sex = make_loans(40_000)
    region = np.random.default_rng(1).choice(list("NSW"), len(y))
    return ClassificationPopulation(Options().read(X, y, pd.DataFrame({"sex": sex, "region": region})))


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("inequality", list(fs.Inequality))
def test_every_variant_with_every_inequality(population, variant, inequality):
    settings = Options("abs(PR(Male) - PR(Female)) <= 0.15", variant=variant, inequality=inequality)
    row = run_trial(population, settings, 15_000, 0)
    assert row["useful"]
    assert row["actual_bound"] <= 0


@pytest.mark.parametrize(
    "constraint",
    [
        fs.demographic_parity(0.1, intersect=True),
        fs.equalized_odds(0.08, groups=["Female", "Male"]),
        [fs.disparate_impact(0.85), "ERR <= 0.3"],
        "(PR(Male) - PR(Female))^2 <= 0.01",
        "min(PR(Male), PR(Female)) / max(PR(Male), PR(Female)) >= 0.8",
        "PPV(Female) >= 0.85; PPV(Male) >= 0.85",
        "PR(Female) * TPR(Female) >= 0.45",
        "FPR <= 0.1",
    ],
    ids=str,
)
def test_the_search_meets_constraints_that_bind(population, constraint):
    assert run_trial(population, Options(constraint, variant="unconstrained"), 20_000, 0)["violation"]
    assert sum(run_trial(population, Options(constraint), 20_000, trial)["useful"] for trial in range(5)) >= 4


@pytest.mark.parametrize("inflation", [2, 0, 3.5])
def test_predicted_widths_of_base_and_mod(make_loans, inflation):
    dataset = Options().read(*make_loans(5000))
    for variant, scales in (("base", (3000, 3000)), ("mod", (2000, 3000))):
        settings = Options("PR <= 0.9", variant=variant, inflation=inflation)
        split = split_data(SamplingFrame(5000), settings)
        selection = select_candidate(dataset, split, settings)
        verdict, _, model, *_ = judge(dataset, split, selection)
        rate = (model.score(dataset.take(split.candidate).features) > 0).mean()
        width = inflation / 2 * sum(np.sqrt(np.log(2 / 0.025) / (2 * n)) for n in scales)
        assert selection.candidate.predicted_bound(verdict.model) == pytest.approx(rate + width - 0.9)


def test_a_new_variant_needs_only_its_registration(make_loans, monkeypatch):
    monkeypatch.setitem(VARIANTS, "cautious", replace(VARIANTS["opt"], name="cautious"))
    new, old = (
        fs.SeldonianClassifier("ERR <= 0.4", variant=name).fit(*make_loans()) for name in ("cautious", "opt")
    )
    assert new.certificate_.actual_bound == old.certificate_.actual_bound
    assert "(cautious, hoeffding" in new.certificate_.explain() and new.certificate_.verify() == []


def test_logistic_regression_agrees_with_scikit_learn_dense_or_sparse(make_loans, monkeypatch):
    X, y, _ = make_loans(3000)
    features = Features.read(X.assign(town=[f"t{at % 40}" for at in range(3000)]))
    encoder = encoding.Encoder.fit(features)
    dense = encoder.matrix(features)
    monkeypatch.setattr(encoding, "_LARGEST_DENSE", 0)
    sparse = encoder.matrix(features, may_be_sparse=True)
    assert np.array_equal(sparse.toarray(), dense)
    expected = (
        LogisticRegression(tol=1e-9, max_iter=5000).fit(dense[:, 1:], y).decision_function(dense[:, 1:])
    )
    for matrix in (dense, sparse):
        assert dense @ fit_logistic(matrix, y.to_numpy())[0] == pytest.approx(expected, abs=0.01)
