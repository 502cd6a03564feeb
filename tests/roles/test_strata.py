"""Comparing like with like: control_features."""

import sqlite3

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import fair_seldonian as fs
from fair_seldonian import InputError

RULE = fs.disparate_impact(0.8)


def log(women, rate_of_women, rate_of_men, rows=30_000, seed=0):
    """Each argument is by job."""
    random = np.random.default_rng(seed)
    job = random.integers(len(women), size=rows)
    is_woman = random.random(rows) < np.take(women, job)
    hired = random.random(rows) < np.where(is_woman, np.take(rate_of_women, job), np.take(rate_of_men, job))
    names = np.take(["clerk", "pilot", "nurse"], job)
    return pd.DataFrame({"job": names, "sex": np.where(is_woman, "F", "M"), "hired": hired})


FAIR_IN_EACH = log([0.8, 0.2], [0.3, 0.7], [0.3, 0.7])
EVEN_OVERALL = log([0.5, 0.5], [0.3, 0.6], [0.6, 0.3])


def audited(rows, constraints=RULE, control="job", **options):
    given = {"sensitive_features": rows.sex, "control_features": control and rows[control]}
    return fs.audit(None, rows.hired, constraints=constraints, **given | options)


def test_fair_in_each_job_passes_and_even_overall_does_not():
    assert audited(FAIR_IN_EACH).passed and not audited(FAIR_IN_EACH, control=None).passed
    assert audited(EVEN_OVERALL, control=None).passed
    assert audited(EVEN_OVERALL).comparisons.verdict.tolist().count("violated") == 2


def test_ratios_and_pages_are_within_jobs(problems_in):
    certificate = audited(FAIR_IN_EACH)
    rates = FAIR_IN_EACH.groupby(["job", "sex"]).hired.mean()
    assert certificate.groups.within.tolist() == ["job=clerk"] * 2 + ["job=pilot"] * 2
    assert certificate.groups.impact_ratio.tolist() == pytest.approx(
        (rates / rates.groupby("job").transform("max")).tolist()
    )
    assert "within each job (2 strata) and never across" in " ".join(certificate.explain().split())
    assert "By sex, within job=pilot" in certificate.to_html()
    assert problems_in(certificate.to_dict()) == ""
    assert [each["share"] for each in certificate.to_dict()["spending"]] == [0.05]


def test_an_audit_within_jobs_that_is_written_by_hand_has_no_ratio_across_them():
    rules = [f"abs(PR(sex=F, job={job}) - PR(sex=M, job={job})) <= 0.1" for job in ("clerk", "pilot")]
    table = audited(FAIR_IN_EACH, rules, None, sensitive_features=FAIR_IN_EACH[["sex", "job"]]).groups
    assert table[table.covered].impact_ratio.min() > 0.9


@pytest.mark.parametrize(
    ("formula", "tested"),
    [
        ("PR(F) <= PR + 0.1", [f"PR(job={job}, sex=F) <= PR(job={job}) + 0.1" for job in ("clerk", "pilot")]),
        ("PR(F, pilot) >= 0.5", ["0.5 <= PR(job=pilot, sex=F)"]),
        ("PR <= 0.6", ["PR() <= 0.6"]),
    ],
)
def test_a_formula_about_groups_holds_in_each_stratum_unless_it_names_one(formula, tested):
    certificate = audited(FAIR_IN_EACH, formula)
    assert certificate.passed and certificate.comparisons.comparison.tolist() == tested


@pytest.mark.parametrize(
    "constraints", [RULE, fs.demographic_parity(0.1, reference="F"), "PR(F) <= PR(M) + 0.1"]
)
def test_a_stratum_that_lacks_a_group_is_named(constraints):
    with pytest.raises(InputError, match=r"stratum job=nurse has no row of sex=F.*min_share"):
        audited(log([0.5, 0.5, 0], [0.5] * 3, [0.5] * 3), constraints)


@pytest.mark.parametrize("women", [0, 0.01])
@pytest.mark.parametrize("reference", [None, "F"])
def test_min_share_is_within_a_stratum_and_names_those_left_out(women, reference):
    rows = log([0.5, 0.04, women], [0.5, 0.5, 0.1], [0.5] * 3)
    certificate = audited(rows, fs.demographic_parity(0.15, min_share=0.03, reference=reference))
    assert certificate.passed and certificate.verify() == []
    assert set(certificate.groups.query("covered").within) == {"job=clerk", "job=pilot"}
    assert "Not covered: Nobody is compared by sex within job=nurse" in certificate.explain()


def test_a_gap_in_a_control_is_refused_or_left_uncovered():
    rows = FAIR_IN_EACH.assign(job=FAIR_IN_EACH.job.mask(FAIR_IN_EACH.index < 300))
    with pytest.raises(InputError, match="control column 'job' is missing"):
        audited(rows)
    assert "300 rows (1.0%) with no job recorded" in audited(rows, missing_groups="keep").explain()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"control_features": "job"}, "control_features takes the column itself"),
        ({"control_features": FAIR_IN_EACH.sex}, "both a sensitive column and a control"),
        ({"control_features": FAIR_IN_EACH.job[:9]}, "control column 'job' has 9 rows"),
        ({"control_features": FAIR_IN_EACH.job[::-1]}, "permutation"),
    ],
)
def test_bad_controls_are_named(given, message):
    with pytest.raises(InputError, match=message):
        audited(FAIR_IN_EACH, **given)


@pytest.mark.parametrize(
    "options", [{}, {"score_column": "merit", "threshold": 0}, {"estimator": LogisticRegression()}], ids=str
)
def test_a_model_closes_gaps_that_run_opposite_ways(make_staff, reloaded, options):
    X, y, sex = make_staff()
    model = fs.SeldonianClassifier(fs.demographic_parity(0.12), **options).fit(
        X, y, sex, control_features=X.job
    )
    X, y, sex = make_staff(100_000, seed=1)
    decided = reloaded(model).predict(X)
    assert pd.crosstab(X.job, sex, decided, aggfunc="mean").diff(axis=1).abs().max().max() <= 0.12
    assert (decided == y).mean() > 0.75
    assert model.sensitive_names_ == ["sex"] and model.reasons(X[:50]).reason_1.notna().any()
    if "score_column" in options:
        with sqlite3.connect(":memory:") as database:
            X[:2000].to_sql("rows", database)
            assert (
                pd.read_sql(f"SELECT {model.to_sql()} AS d FROM rows", database).d.tolist()
                == decided[:2000].tolist()
            )


@pytest.mark.parametrize("constraints", [fs.demographic_parity(0.5, ["F", "M"]), "PR(F) <= PR(M) + 0.5"])
def test_a_stratum_that_only_the_safety_rows_have_fails(make_staff, split_of, split_by_seed, constraints):
    X, y, sex = make_staff(4000)
    job = X.job.astype(str)
    job.iloc[split_of(X, y, sex).safety[:40]] = "new"
    model = fs.SeldonianClassifier(constraints).fit(X, y, sex, control_features=job)
    assert (
        not model.solution_found_
        and "job=new occurs only in the safety rows" in model.certificate_.reasons[0]
    )


def test_a_plan_needs_more_rows_for_more_strata(make_staff):
    X, y, sex = pilot = make_staff(8000)
    within = fs.plan(fs.demographic_parity(0.1), pilot=pilot, control_features=X.job)
    assert (
        len(within.constraints) == 4
        and within.rows > 4 * fs.plan(fs.demographic_parity(0.1), pilot=pilot).rows
    )
    with pytest.raises(InputError, match="cannot be combined with unlabeled"):
        fs.SeldonianClassifier(RULE).fit(X, y, sex, control_features=X.job, unlabeled=make_staff(99, 1)[::2])


@pytest.mark.parametrize(("rows", "alarm"), [(FAIR_IN_EACH, False), (EVEN_OVERALL, True)])
def test_a_monitor_watches_within_jobs(rows, alarm, tmp_path):
    first, second = rows[:3000], rows[3000:6000]
    fs.Monitor(RULE).update(None, first.hired, sensitive_features=first.sex, control_features=first.job).save(
        tmp_path
    )
    monitor = fs.load_monitor(tmp_path)
    with pytest.raises(InputError, match="reads the control columns 'job'"):
        monitor.update(None, second.hired, sensitive_features=second.sex)
    assert monitor.update(None, second.hired, X=second[["sex", "job"]]).alarm == alarm
    assert "PR(job=pilot, sex=F)" in monitor.history and "within each job" in monitor.to_html()


def test_the_decision_is_no_control():
    rows = EVEN_OVERALL.assign(outcome=np.where(EVEN_OVERALL.hired, "in", "out"))
    with pytest.raises(InputError, match="every row has the same outcome"):
        audited(rows, control="outcome")


def test_a_stratum_without_the_reference_is_left_out_under_min_share():
    rows = FAIR_IN_EACH.assign(sex=lambda t: t.sex.mask((t.job == "clerk") & (t.sex == "M"), "X"))
    certificate = audited(rows, fs.disparate_impact(0.8, reference="M", min_share=0.05))
    assert certificate.passed and certificate.verify() == []
    assert "Nobody is compared by sex within job=clerk" in certificate.explain()


def test_a_group_names_a_whole_stratum_or_none():
    rows = FAIR_IN_EACH.assign(site=FAIR_IN_EACH.index % 2)
    with pytest.raises(InputError, match="names part of a stratum"):
        audited(rows, "PR(sex=F, job=pilot) >= 0.5", control=["job", "site"])


def test_bands_are_listed_from_the_lowest():
    bands = ["under 9", "9 to under 40", "40 or more"]
    groups = audited(FAIR_IN_EACH.assign(age=np.resize(bands, len(FAIR_IN_EACH))), control="age").groups
    assert groups.within[::2].tolist() == [f"age={each}" for each in bands]
