"""Audits of logs with no labels, with scores, and with small or unknown groups."""

import json

import numpy as np
import pandas as pd
import pytest

import fair_seldonian as fs
from fair_seldonian import Certificate, InputError
from fair_seldonian.flows.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::fair_seldonian.GuaranteeWarning")
RULE = fs.disparate_impact(0.8, min_share=0.02, intersect="both")


def audited(log, outputs="decision", constraints=RULE, labels=None, **options):
    options = {
        "pos_label": "hired",
        "missing_groups": "keep",
        "sensitive_features": log[["race", "sex"]],
    } | options
    return fs.audit(labels, log[outputs], constraints=constraints, **options)


def verified(certificate):
    return Certificate.from_json(certificate.to_json()).verify() == []


def test_the_table_is_what_pandas_counts(log):
    certificate = audited(log)
    assert certificate.passed and verified(certificate)
    table, hired = certificate.groups.set_index("group"), log.decision == "hired"
    known = log.replace({"sex": {" ": None}})
    for columns in (["race"], ["sex"], ["race", "sex"]):
        found = hired.groupby([known[each] for each in columns]).agg(["size", "sum", "mean"])
        keys = found.index.to_frame().to_dict("records")
        own = table.loc[[", ".join(f"{column}={value}" for column, value in key.items()) for key in keys]]
        is_covered = np.array([key.get("race") != "Tiny" for key in keys])
        assert own[["rows", "selected"]].to_numpy().tolist() == found[["size", "sum"]].to_numpy().tolist()
        assert own.impact_ratio.tolist() == pytest.approx(
            (found["mean"] / found["mean"][is_covered].max()).tolist()
        )
        assert own.covered.tolist() == is_covered.tolist()
        unknown = table.loc[f"{' or '.join(columns)} unknown"]
        assert (unknown.rows, unknown.covered) == (known[columns].isna().any(axis=1).sum(), False)
        assert np.isnan(unknown.impact_ratio)
    assert len(certificate.comparisons) == 3 * 2 + 2 + 6 * 5
    assert "Accuracy" not in certificate.explain() + certificate.to_html()
    assert "unlabelled" not in certificate.explain() + certificate.to_html()


def test_a_tiny_group_blocks_the_verdict_only_without_min_share(log):
    certificate = audited(log, constraints=fs.disparate_impact(0.8))
    table = certificate.comparisons
    assert not certificate.passed and certificate.groups.query("group == 'race=Tiny'").covered.all()
    assert set(table.verdict[~table.comparison.str.contains("Tiny")]) == {"met"}


def test_a_left_out_group_is_not_the_reference(counted):
    decisions, groups = counted(a=(500, 1000), b=(480, 1000), c=(5, 5))
    certificate = fs.audit(None, decisions, sensitive_features=groups, constraints=RULE)
    assert certificate.groups.impact_ratio.tolist() == [1, 0.96, 2]


@pytest.mark.parametrize(("rows", "is_covered"), [(70, True), (69, False)])
def test_a_group_at_exactly_the_share_stays(counted, rows, is_covered):
    decisions, groups = counted(a=(400, 1000 - rows), b=(30, rows), **{"": (100, 500)})
    rule = "PR <= 1", fs.disparate_impact(min_share=0.07)
    if is_covered:
        certificate = fs.audit(
            None, decisions, sensitive_features=groups, constraints=rule, missing_groups="keep"
        )
        assert certificate.groups.covered.tolist() == [True, True, False]
    else:
        with pytest.raises(InputError, match="too few groups left"):
            fs.audit(None, decisions, sensitive_features=groups, constraints=rule, missing_groups="keep")


@pytest.mark.parametrize(
    ("constraint", "groupings"),
    [
        (RULE, 3),
        (fs.disparate_impact(min_share=0.02), 2),
        (fs.disparate_impact(min_share=0.3, intersect="both"), 3),  # though only sex keeps two groups
        ([fs.disparate_impact(min_share=0.02), fs.demographic_parity(min_share=0.05)], 2),
        (fs.disparate_impact(groups=["F", "M", "Black", "White"]), 1),
    ],
)
def test_each_grouping_that_the_audited_rows_thin_takes_a_part_of_delta(log, constraint, groupings):
    certificate = audited(log, constraints=constraint)
    record = certificate.to_dict()
    assert record["delta"] == 0.05 and [each["share"] for each in record["evidence"]["chains"]] == [
        0.05 / groupings
    ]
    assert verified(certificate)


def test_verify_catches_a_larger_share_of_delta_and_a_large_group_called_small(log, problems_in):
    greedy, hiding = audited(log).to_dict(), audited(log).to_dict()
    greedy["evidence"]["chains"][0]["share"] = 0.05
    assert "sum to at most delta" in problems_in(greedy)
    hiding["evidence"]["cuts"][0]["left_out"].append({"race": "Black"})
    assert "race=Black is said to be under min_share" in problems_in(hiding)


def test_min_share_refuses_bounds_that_need_not_widen(log):
    with pytest.raises(InputError, match="cannot use betting"):
        audited(log, variant="opt", inequality="betting")


def test_people_are_counted_once_towards_a_share(counted):
    decisions, groups = counted(a=(200, 400), b=(200, 400), c=(100, 200))
    people = np.r_[np.arange(800), np.full(200, 800)]
    certificate = fs.audit(None, decisions, sensitive_features=groups, constraints=RULE, cluster=people)
    assert certificate.groups[["rows", "covered"]].to_numpy().tolist() == [
        [400, True],
        [400, True],
        [1, False],
    ]


def test_the_favourable_outcome_decides_the_verdict_and_is_stated(counted):
    default, groups = counted(a=(6000, 10_000), b=(7200, 10_000))
    flagged, approved = (
        fs.audit(None, default, sensitive_features=groups, constraints=fs.disparate_impact(), pos_label=each)
        for each in (None, 0)
    )
    assert flagged.passed and flagged.groups.impact_ratio.tolist() == pytest.approx([60 / 72, 1])
    assert not approved.passed and approved.groups.impact_ratio.tolist() == pytest.approx([1, 0.7])
    assert "'0' as positive, taken as favourable" in approved.explain()
    assert "&#39;1&#39; is taken as the favourable outcome" in flagged.to_html()


@pytest.mark.parametrize(
    ("spell", "pos_label"),
    [
        (lambda hired: hired, None),
        (lambda hired: hired, "hired"),
        (lambda hired: ~hired, False),
        (lambda hired: np.where(hired, 2.0, 1.0), 2),
        (lambda hired: np.where(hired, "Hired ", np.resize(["no", "NO"], len(hired))).tolist(), "hired"),
        (lambda hired: hired.to_frame(), None),
    ],
)
def test_decisions_in_any_form_count_alike(log, spell, pos_label):
    decisions, options = spell(log.decision == "hired"), {"missing_groups": "keep", "pos_label": pos_label}
    certificate = fs.audit(
        None, decisions, sensitive_features=log[["race", "sex"]], constraints=RULE, **options
    )
    pd.testing.assert_frame_equal(certificate.groups, audited(log).groups)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"pos_label": None}, "Say which is positive"),
        ({"pos_label": "hierd"}, "'hierd' is not one of the classes"),
        ({"outputs": "score"}, "The decision 'score' has .* classes"),
        ({"missing_groups": "error"}, 'missing_groups="keep"'),
        ({"missing_groups": "drop"}, "missing_groups must be"),
        (
            {"constraints": [RULE, fs.equal_opportunity()]},
            r"labels for TPR.* read by equal_opportunity\(epsilon=0.1\)\.",
        ),
        ({"constraints": 'PR(race="") <= 1'}, "not in the data|empty"),
        ({"outputs": "score", "threshold": 600}, "gives every row the same decision"),
        ({"outputs": "score", "threshold": "mean"}, "threshold must be a number or 'median'"),
        ({"outputs": "score", "threshold": 10**400}, "threshold must be a number"),
        ({"low_is_positive": True}, "needs a threshold"),
        ({"pos_label": pd.NA}, "pos_label must be one value"),
        ({"threshold": 1}, "must hold numbers beside a threshold"),
    ],
)
def test_bad_input_names_its_cause(log, options, cause):
    with pytest.raises(InputError, match=cause):
        audited(log, **options)


@pytest.mark.parametrize("options", [{"min_share": 2}, {"min_share": "0.02"}, {"intersect": "Both"}])
def test_a_builder_checks_its_options(options):
    with pytest.raises(InputError, match=next(iter(options))):
        fs.disparate_impact(**options)


def test_a_column_with_no_recorded_group_is_refused(log):
    with pytest.raises(InputError, match="no row has 'race' recorded"):
        audited(log.assign(race=None), constraints=fs.disparate_impact())


def test_decisions_given_as_labels_are_pointed_out(log):
    assert "labels equal the outputs" in audited(log, labels=log.decision).notes[-1]
    reading_them = fs.equal_opportunity(min_share=0.02)
    perfect = audited(log, labels=log.decision.rename("good"), constraints=reading_them)
    assert "labels equal the outputs" in perfect.warnings[0]
    with pytest.raises(InputError, match=r"'decision' is given as both the labels and the outputs"):
        audited(log, labels=log.decision, constraints=reading_them)
    assert "labels equal" not in audited(log, labels=log.good).explain()


def test_a_threshold_is_tested_and_a_median_only_described(log, problems_in):
    cut = audited(log, "score", threshold=60)
    assert cut.passed
    pd.testing.assert_frame_equal(cut.groups, audited(log).groups)
    median = audited(log, "score", threshold="median")
    above = log.score > log.score.median()
    assert median.groups.set_index("group").rate["sex=F"] == above[log.sex == "F"].mean()
    assert not median.passed and set(median.comparisons.verdict) == {"undecided"} and verified(median)
    assert "Descriptive only" in median.explain() and "Not certified: descriptive only" in median.to_html()
    assert problems_in(median.to_dict() | {"passed": True})


def test_a_risk_score_is_favourable_below_its_cut_off(servers, log, tmp_path, capsys):
    log = log.assign(risk=120 - log.score, repaid=(log.good == "hired").astype(int))
    certificate = audited(log, "risk", threshold=61, low_is_positive=True, pos_label=0)
    pd.testing.assert_frame_equal(certificate.groups, audited(log).groups)
    assert "&#39;risk&#39; that is below 61 is taken as the favourable outcome" in certificate.to_html()
    median = audited(log, "risk", threshold="median", low_is_positive=True)
    pd.testing.assert_frame_equal(median.groups, audited(log, "score", threshold="median").groups)
    for zero in (0, False, "0"):
        with pytest.raises(InputError, match=r"only rename it.* set low_is_positive"):
            audited(log, "risk", threshold=61, pos_label=zero)
    labelled = {"labels": log.repaid, "pos_label": 1, "threshold": 61}
    with pytest.raises(InputError, match="'risk' is backwards"):
        audited(log, "risk", **labelled)
    assert "backwards" not in audited(log, "risk", low_is_positive=True, **labelled).explain()

    log.to_csv(tmp_path / "log.csv", index=False)
    command = [
        f"data.path={tmp_path / 'log.csv'}",
        "data.score=risk",
        "threshold=61",
        "data.sensitive=sex",
        "data.positive=0",
    ]
    command += [
        "missing_groups=keep",
        "constraint=disparate_impact",
        f"out={tmp_path / 'a'}",
        f"home={tmp_path}",
    ]
    assert main(["audit", *command]) == 2 and "set low_is_positive" in capsys.readouterr().err
    assert main(["train", *command]) == 2 and "set low_is_positive" in capsys.readouterr().err
    assert main(["audit", *command, "low_is_positive=true"]) == 0
    assert pd.read_csv(tmp_path / "a/groups.csv").selected.sum() == (log.decision == "hired").sum()


@pytest.mark.parametrize(
    "forge",
    [
        lambda record: record["evidence"].update(above_median=[0] * len(record["evidence"]["strata"])),
        lambda record: record.update(untested_groups=7),
        lambda record: record["rows_to_decide"].update(overall="x"),
    ],
)
def test_verify_refuses_what_would_mislead_or_cannot_be_shown(log, forge, problems_in):
    record = audited(log[:600], constraints=fs.disparate_impact(min_share=0.02)).to_dict()
    assert not problems_in(record)
    forge(record)
    assert problems_in(record)


def test_a_regressors_audit_needs_no_labels_and_gives_shares_above_the_median(log):
    certificate = audited(
        log, "score", fs.mean_prediction_parity(3, min_share=0.02), pos_label=None, y_range=(-20, 140)
    )
    assert certificate.passed and verified(certificate)
    above = log.score > log.score.median()
    assert certificate.groups.set_index("group").selected["race=Black"] == above[log.race == "Black"].sum()


def test_attempts_follow_a_log_but_not_next_weeks(counted):
    def attempts(scores, threshold):
        groups = np.repeat(["a", "b"], [650, 350])
        certificate = fs.audit(None, scores, sensitive_features=groups, constraints=RULE, threshold=threshold)
        return certificate.to_dict()["attempts"]

    this_week, next_week = np.random.default_rng(13).random((2, 1000))
    assert [attempts(this_week, 0.5), attempts(this_week, 0.6), attempts(next_week, 0.3)] == [1, 2, 1]


def test_the_command_gives_the_same_tables(servers, log, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    log.replace({"race": {None: "N/A"}}).to_csv("log.csv", index=False, sep=";")
    command = ["audit", "data.path=log.csv", "data.positive=hired", "data.sensitive=[race,sex]", "out=a"]
    command += ["constraint=disparate_impact", "constraint.min_share=0.02", "constraint.intersect=both"]
    assert main([*command, "data.prediction=decision"]) == 2
    assert "missing_groups=keep" in capsys.readouterr().err
    expected = audited(log)
    for more in (
        ["data.prediction=decision", "missing_groups=keep"],
        ["data.score=score", "threshold=60", "missing_groups=keep"],
    ):
        assert main([*command, *more]) == 0
        groups = pd.read_csv("a/groups.csv")
        assert groups.group.tolist() == expected.groups.group.tolist()
        assert groups.impact_ratio.tolist() == pytest.approx(
            expected.groups.impact_ratio.tolist(), nan_ok=True
        )
        assert (
            pd.read_csv("a/comparisons.csv").comparison.tolist() == expected.comparisons.comparison.tolist()
        )
    assert json.loads((tmp_path / "a/certificate.json").read_text())["subject"] == {
        "file": "log.csv",
        "label": None,
        "outputs": "score",
        "cut_off": {"threshold": 60, "low_is_positive": False},
    }
    assert main(["verify", "certificate=a"]) == 0
    assert main([*command, "data.score=score", "missing_groups=keep"]) == 3
    assert "Descriptive only" in capsys.readouterr().out
    assert main([*command, "data.prediction=decision", "alpha=0.01"]) == 2


def test_numbered_groups_keep_their_names_beside_a_gap(servers, counted, tmp_path):
    decisions, groups = counted(a=(200, 400), b=(200, 400), c=(9, 20))
    pd.DataFrame({"g": pd.Series(groups).map({"a": 1.0, "b": 2.0}), "d": decisions}).to_csv(
        tmp_path / "log.csv"
    )
    roles = [
        f"data.path={tmp_path / 'log.csv'}",
        "data.sensitive=g",
        "data.prediction=d",
        "missing_groups=keep",
    ]
    assert (
        main(["audit", *roles, "constraint=disparate_impact", f"out={tmp_path / 'a'}", f"home={tmp_path}"])
        == 0
    )
    assert pd.read_csv(tmp_path / "a/groups.csv").group.tolist() == ["g=1", "g=2", "g unknown"]
