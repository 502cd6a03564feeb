"""Small and unknown groups in training."""

import numpy as np
import pandas as pd
import pytest

import fair_seldonian as fs
from fair_seldonian.flows.cli import main
from fair_seldonian.options import Options
from fair_seldonian.study.population import ClassificationPopulation
from fair_seldonian.study.trial import run_trial

pytestmark = pytest.mark.filterwarnings("ignore::fair_seldonian.GuaranteeWarning")


def fitted(log, constraint, **options):
    model = fs.SeldonianClassifier(constraint, pos_label="hired", missing_groups="keep", **options)
    return model.fit(log[["score"]], log.good, log[["race", "sex"]])


@pytest.fixture
def safety_split(log, split_of, split_by_seed):
    """It stays as it is when a test edits the rows."""
    return split_of(log[["score"]], log.good, log[["race", "sex"]], pos_label="hired", missing_groups="keep")


def test_the_candidate_rows_decide_and_delta_stays_whole(log, safety_split):
    split, log = safety_split, log.copy()
    log.loc[split.safety[:2000], "race"] = "Late"
    log.loc[split.candidate[:3], "race"] = "Early"
    certificate = fitted(log, fs.demographic_parity(0.1, min_share=0.02)).certificate_
    record, table = certificate.to_dict(), certificate.groups.set_index("group")
    assert certificate.passed and certificate.verify() == []
    assert sum(each["share"] for each in record["spending"]) == pytest.approx(0.05)
    assert table.loc[["race=Late", "race=Early", "race=Tiny"]].covered.tolist() == [False] * 3
    assert table.rows[["race=Late", "race=Early"]].tolist() == [2000, 0]
    assert (
        "Not everyone is covered" in certificate.explain()
        and "race=Late (2,000 rows)" in certificate.to_html()
    )


def test_groups_that_no_candidate_row_has_are_never_certified(log, safety_split):
    log = log.copy()
    log.loc[safety_split.candidate, "sex"] = None
    model = fitted(log, fs.demographic_parity(0.9))
    assert not model.solution_found_ and "occurs only in the safety rows" in model.certificate_.explain()


def test_a_model_that_reads_the_groups_decides_rows_with_none(log, tmp_path, split_of):
    model = fitted(log, fs.demographic_parity(0.1, min_share=0.02), use_sensitive=True)
    model.save(tmp_path / "model")
    decisions = fs.load_model(tmp_path / "model").predict(log)
    safety = split_of(
        log[["score"]], log.good, log[["race", "sex"]], pos_label="hired", missing_groups="keep"
    ).safety
    unknown = model.certificate_.groups.set_index("group").selected["race unknown"]
    assert (decisions[safety] == "hired")[log.race.isna().to_numpy()[safety]].sum() == unknown
    assert model.reasons(log[:50]).shape[0] == 50
    log.to_csv(tmp_path / "new.csv", index=False)
    paths = {"model": "model", "data.path": "new.csv", "out": "scored.csv"}
    assert main(["predict", *(f"{key}={tmp_path / name}" for key, name in paths.items())]) == 0
    assert pd.read_csv(tmp_path / "scored.csv").decision_2.tolist() == decisions.tolist()
    assert main(["verify", f"model={tmp_path / 'model'}"]) == 0


def test_unlabelled_rows_a_regressor_and_a_plan_take_gaps_too(log):
    rule, groups = fs.demographic_parity(0.1, min_share=0.02), log[["race", "sex"]]
    X = log[["score"]] + np.random.default_rng(0).random((len(log), 1))
    model = fs.SeldonianClassifier(rule, pos_label="hired", missing_groups="keep")
    model.fit(X[:500], log.good[:500], groups[:500], unlabeled=(X[500:], groups[500:]))
    assert model.certificate_.groups.query("by == 'sex'").rows.sum() == 11_500 * 0.6
    regressor = fs.SeldonianRegressor(
        fs.mae_parity(20, min_share=0.02), y_range=(-20, 140), missing_groups="keep"
    )
    assert regressor.fit(X, log.score, groups).solution_found_
    assert regressor.certificate_.groups.rate.isna().all() and "race=Tiny" in regressor.certificate_.to_html()
    pilot = {"pilot": (X, log.good, groups), "pos_label": "hired", "missing_groups": "keep"}
    assert 5 * fs.plan(rule, **pilot).rows < (fs.plan(fs.demographic_parity(0.1), **pilot).rows or np.inf)


@pytest.mark.parametrize("variant", ["tight", "unconstrained"])
def test_a_study_covers_the_groups_that_are_large_in_its_table(log, variant):
    table = Options(pos_label="hired", missing_groups="keep").read(
        log[["score"]], log.good, log[["race", "sex"]]
    )
    settings = Options(fs.demographic_parity(0.2, min_share=0.02), variant=variant, missing_groups="keep")
    trial = run_trial(ClassificationPopulation(table), settings, 1500, 0)
    assert trial["error"] == "" and trial["solution_found"] and not trial["violation"]
    assert trial["true_gap"] < 0.08  # the tiny race's is over 0.15
