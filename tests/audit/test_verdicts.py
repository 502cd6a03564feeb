"""Met, violated or undecided."""

import numpy as np
import pytest
from scipy.stats import binom, binomtest

import fair_seldonian as fs
from fair_seldonian import Certificate
from fair_seldonian.certificate.serialization import read_evidence
from fair_seldonian.guarantee.joint import JointTest
from fair_seldonian.guarantee.verdicts import shares_of

pytestmark = pytest.mark.filterwarnings("ignore::fair_seldonian.GuaranteeWarning")


@pytest.fixture
def audited(counted):
    def run(constraints, options=None, **groups):
        decisions, names = counted(**groups)
        return fs.audit(None, decisions, sensitive_features=names, constraints=constraints, **options or {})

    return run


@pytest.mark.parametrize(
    "options",
    [{}, {"inequality": "hedged"}, {"inequality": "betting"}, {"variant": "base"}, {"variant": "affine"}],
    ids=str,
)
def test_each_comparison_gets_its_verdict_and_verify_checks_it(audited, options, problems_in):
    groups = {"a": (2500, 5000), "b": (2480, 5000), "c": (1000, 5000), "d": (5, 10)}
    certificate = audited(fs.demographic_parity(0.1, reference="a"), options, **groups)
    assert certificate.comparisons.verdict.tolist() == ["met", "violated", "undecided"]
    assert certificate.comparisons.seen.tolist() == pytest.approx([0.004, 0.3, 0])
    assert certificate.comparisons.rows_to_decide.isna().tolist() == [True, True, False]
    assert certificate.explain().startswith(
        "Not certified. Shown unfair: of 3 comparisons, 1 violated, 1 met, 1 undecided"
    )
    record = Certificate.from_json(certificate.to_json()).to_dict()
    assert not problems_in(record)
    assert "verdicts[2]" in problems_in(record | {"verdicts": ["met", "violated", "met"]})


@pytest.mark.parametrize(
    "formula",
    [
        "PR(b) / PR(a) >= 0.8",
        "min(PR(a), PR(b)) / max(PR(a), PR(b)) >= 0.8",
        "(PR(a) - PR(b))^2 <= 0.01",
        "abs(PR(b) - PR) <= 0.05",
        "PR(a) * NR(b) <= 0.3",
    ],
)
def test_every_form_of_formula_can_be_shown_violated(audited, formula):
    certificate = audited(formula, a=(1000, 2000), b=(500, 2000))
    assert certificate.comparisons.verdict.tolist() == ["violated"]
    assert Certificate.from_json(certificate.to_json()).verify() == []
    assert audited(formula, a=(4, 8), b=(2, 8)).comparisons.verdict.tolist() == ["undecided"]


def test_a_comparison_that_is_exactly_met_or_undefined_is_not_violated(audited):
    certificate = audited("PR(a) <= 0; PR(b) / PR(a) <= 1", a=(0, 5000), b=(100, 5000))
    assert certificate.comparisons.verdict.tolist() == ["undecided", "undecided"]
    assert "no number of rows can be foreseen" in " ".join(certificate.explain().split())


def test_the_lists_are_holms(audited):
    groups = {"a": (36, 100), "b": (38, 100), "c": (39, 100), "d": (40, 100), "e": (41, 100), "f": (30, 100)}
    for names in ("abcdef", "abcdf", "bcde", "abce"):
        constraints = [f"PR({name}) <= 0.5" for name in names] + ["PR(f) <= 0.29"]
        values = sorted((binomtest(groups[name][0], 100, 0.5, "less").pvalue, name) for name in names)
        expected = []
        for rank, (value, name) in enumerate(values):
            if value > 0.05 / (len(constraints) - rank):
                break
            expected.append(name)
        verdicts = audited(constraints, **groups).comparisons.verdict
        assert {name for name, each in zip(names, verdicts, strict=False) if each == "met"} == set(expected)
    assert (
        audited(["PR(a) <= 0.5", "PR(f) <= 0.29"], a=(39, 100), f=(30, 100)).comparisons.verdict[0] == "met"
    )
    assert (
        audited(["PR(a) <= 0.5", "PR(f) <= 0.29"], a=(41, 100), f=(30, 100)).comparisons.verdict[0]
        == "undecided"
    )


def test_a_loosened_joint_test_passes_more_and_keeps_its_size():
    n1, n0, levels = 24, 18, (0.005, 0.02, 0.05)

    def passes(x1, x0, level):
        return JointTest(1, 1, -1.1, n1, n0, np.array([x1]), np.array([x0]), levels[0], level).passes()

    regions = np.array(
        [[[passes(x1, x0, level) for x0 in range(n0 + 1)] for x1 in range(n1 + 1)] for level in levels]
    )
    assert (regions[:-1] <= regions[1:]).all() and (np.diff(regions.sum(axis=(1, 2))) > 0).all()
    p1 = np.linspace(0.1, 1, 181)[:, None]
    masses = binom.pmf(np.arange(n1 + 1), n1, p1), binom.pmf(np.arange(n0 + 1), n0, (1.1 - p1).clip(0, 1))
    sizes = np.einsum("pi,pj,lij->lp", *masses, regions).max(axis=1)
    assert (sizes <= levels).all() and sizes[-1] > 0.03


def test_groupings_that_an_audit_thinned_have_lists_of_their_own(log):
    rule = [fs.disparate_impact(min_share=0.02), "abs(PR(F) - PR) <= 0.001", "PR(F) <= 0.9"]
    options = {"pos_label": "hired", "missing_groups": "keep", "sensitive_features": log[["race", "sex"]]}
    claim = read_evidence(fs.audit(None, log.decision, constraints=rule, **options).record).claim
    found = shares_of(claim, is_audit=True)
    assert [places for _, places in found] == [[0, 1, 2, 3, 4, 5], [6, 7, 9], [8]]
    assert [share for share, _ in found] == pytest.approx([0.05 / 3] * 3)


def test_a_fair_rule_on_a_small_file_is_told_how_many_rows_and_is_never_called_unfair(audited):
    rule = fs.demographic_parity(0.05)
    certificate = audited(rule, a=(234, 1300), b=(105, 700))
    assert "unfair" not in (certificate.explain() + certificate.to_html()).lower()
    assert "Not certified: too few rows to tell" in certificate.to_html()
    rows = certificate.to_dict()["rows_to_decide"]["overall"]
    assert f"roughly {rows:,} fresh rows would decide it" in " ".join(certificate.explain().split())
    for factor, passes in ((rows // 2000, True), (rows // 2000 // 3, False)):
        assert audited(rule, a=(234 * factor, 1300 * factor), b=(105 * factor, 700 * factor)).passed == passes


def test_no_solution_found_has_verdicts_for_its_fallback(make_loans):
    X, y, sex = make_loans(4000)
    model = fs.SeldonianClassifier(["ERR <= 0.01", "PR(Male) <= 1"]).fit(X, y, sex)
    assert model.certificate_.comparisons.verdict.tolist() == ["violated", "met"]
    assert "No Solution Found: the closest model is shown unfair" in model.certificate_.to_html()


@pytest.mark.slow
@pytest.mark.parametrize(("verdict", "gap"), [("met", 0.1001), ("violated", 0.0999)])
def test_a_list_is_seldom_wrong_where_single_tests_often_are(verdict, gap):
    random, wrong = np.random.default_rng(0), []
    rule = [f"PR({name}) <= {0.3 + 0.1}" for name in range(10)]
    for _ in range(300):
        groups = np.repeat(np.arange(10), 300)
        certificate = fs.audit(
            None, random.random(3000) < 0.3 + gap, sensitive_features=groups, constraints=rule
        )
        wrong.append(verdict in certificate.to_dict()["verdicts"])
    # Ten tests at 5% each would be wrong in about a third of the audits.
    assert binomtest(sum(wrong), len(wrong), 0.05, "greater").pvalue > 0.001


def test_rounding_violates_nothing(audited, counted):
    assert (
        "violated"
        not in audited(["0.1 * PR(a) + 0.1 * NR(a) <= 0.1", "PR <= 0.5"], a=(333, 700)).to_dict()["verdicts"]
    )
    decisions, groups = counted(a=(333, 700))
    perfect = fs.audit(decisions, decisions, sensitive_features=groups, constraints="TP(a) / PR(a) >= 1")
    assert perfect.comparisons.verdict.tolist() == ["undecided"]


def test_a_violation_is_not_hidden_by_deleting_the_verdicts(audited, problems_in):
    record = audited(fs.disparate_impact(), a=(500, 1000), b=(200, 1000)).to_dict()
    del record["verdicts"]
    assert "it lacks verdicts" in problems_in(record)
