"""No stored count or sequence shows the outcomes of fewer than five people."""

import json
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest

import fair_seldonian as fs
from fair_seldonian import Certificate, SeldonianClassifier
from fair_seldonian.guarantee.disclosure import Pools

pytestmark = pytest.mark.filterwarnings("ignore::fair_seldonian.GuaranteeWarning")
LARGE = {("A", "F"): 500, ("A", "M"): 600, ("B", "F"): 400, ("B", "M"): 300}
LONE_COMBINATION = LARGE | {("C", "M"): 200, ("C", "F"): 1}
LONE_GROUP = LARGE | {("C", "F"): 1}
PARITY = fs.demographic_parity(0.3, min_share=0.02)


def table(sizes):
    rows = pd.DataFrame([key for key, n in sizes.items() for _ in range(n)], columns=["race", "sex"])
    rng = np.random.default_rng(0)
    score = rng.random(len(rows))
    return rows.assign(score=score, hired=(score > 0.5) * 1, good=(rng.random(len(rows)) < score) * 1)


def audited(rows, constraints=PARITY, outputs="hired", **options):
    groups = rows[["race", "sex"]]
    certificate = fs.audit(
        rows.good,
        rows[outputs],
        sensitive_features=groups,
        constraints=constraints,
        missing_groups="keep",
        **options,
    )
    return stored(certificate)


def stored(certificate):
    certificate = Certificate.from_json(json.dumps(certificate.to_dict() | {"attempts": 1}))
    assert certificate.verify() == []
    return certificate


def shown(members, sizes):
    """By trying them all: sums and differences of under five people that the pools' counts give."""
    rank, small = (
        np.linalg.matrix_rank(members) if len(members) else 0,
        np.flatnonzero((sizes > 0) & (sizes < 5)),
    )
    few = (list(some) for n in range(1, 5) for some in combinations(small, n) if sizes[list(some)].sum() < 5)
    return [
        some
        for some in few
        for signs in product((1, -1), repeat=len(some) - 1)
        if np.linalg.matrix_rank(np.r_[members, [np.bincount(some, (1, *signs), len(sizes))]]) == rank
    ]


def test_no_few_people_can_be_subtracted_out_of_any_pools():
    rng, withholding = np.random.default_rng(0), 0
    for _ in range(150):
        sizes = rng.choice([1, 1, 1, 2, 3, 4, 6, 40], size=8)
        wanted = rng.random((rng.integers(1, 8), 8)) < 0.6
        pools = Pools.of(wanted, sizes, total_is_known=False)
        assert shown(pools.members, pools.counted) == []
        assert pools.withheld.any() == bool(shown(wanted[wanted @ sizes >= 5], sizes))
        withholding += pools.withheld.any()
    assert 20 < withholding < 130


@pytest.mark.parametrize(
    ("sizes", "constraints"),
    [
        (LONE_GROUP, PARITY),
        (LONE_GROUP, fs.demographic_parity(0.3)),
        (LONE_GROUP, "abs(ERR(F) - ERR) <= 0.1"),
        (LONE_GROUP, fs.equal_opportunity(0.001, min_share=0.02)),
        (LARGE | {(None, "F"): 1}, PARITY),
        (LONE_COMBINATION, fs.disparate_impact(0.5, intersect="both", min_share=0.02)),
    ],
    ids=["left out", "compared", "other column", "failed", "unknown", "combination"],
)
def test_a_lone_persons_outcomes_change_nothing_that_is_stored(sizes, constraints):
    rows, records = table(sizes), []
    for outcomes in product((0, 1), repeat=2):
        rows.loc[len(rows) - 1, ["good", "hired"]] = outcomes
        certificate = audited(rows, constraints)
        records.append(certificate.to_dict() | {"digests": None, "issued": None})
    assert all(each == records[0] for each in records)
    lone = certificate.groups.query("rows == 1")
    assert len(lone) and lone[["selected", "rate", "impact_ratio"]].isna().all(axis=None)
    assert "(1 withheld)" in certificate.explain() and "1 tested row(s)" in certificate.explain()


def test_groups_keep_their_exact_figures_beside_a_combination_of_one():
    rows = table(LONE_COMBINATION)
    certificate = audited(rows)
    exact = [*rows.groupby("race").hired.mean(), *rows.groupby("sex").hired.mean()]
    assert certificate.passed and certificate.groups.rate.tolist() == exact
    evidence = certificate.to_dict()["evidence"]
    assert sorted(np.sum(evidence["counts"][0], axis=1)) == [201, 700, 901, 1100, 1100, 2001]
    assert "withheld" not in certificate.groups and min(evidence["sizes"]) == 1


def test_a_measure_over_four_people_is_unknown_and_over_five_is_not():
    four, five = (audited(table(LARGE | {("C", "F"): n}), "PR(C) <= 1") for n in (4, 5))
    assert five.passed and not four.passed and "too few tested rows" in four.reasons[0]
    assert "<td>withheld</td>" in four.to_html()


@pytest.mark.parametrize("variant", ["tight", "opt"])
def test_withheld_rows_still_count_against_a_pass(variant):
    rows = table({("A", "F"): 100, ("C", "F"): 4}).assign(hired=[1] * 30 + [0] * 70 + [1] * 4)
    options = {"variant": variant, "inequality": "exact"}
    whole, rest = (audited(each.assign(race="A"), "PR(F) <= 0", **options) for each in (rows, rows[:100]))
    between = f"PR(F) <= {(whole.actual_bound + rest.actual_bound) / 2:.4f}"
    assert audited(rows[:100], between, **options).passed
    certificate = audited(rows, between, **options)
    unpooled = audited(rows.assign(race="A"), between, **options)
    assert not certificate.passed and not unpooled.passed
    assert certificate.comparisons.verdict.tolist() == unpooled.comparisons.verdict.tolist()
    assert "withheld" in certificate.reasons[0]


@pytest.mark.parametrize(
    ("constraints", "options"),
    [(PARITY, {"threshold": "median"}), ("abs(MEAN(F) - MEAN(M)) <= 0.2", {"y_range": (0, 1)})],
    ids=["scores", "regression"],
)
def test_half_of_all_rows_less_the_counts_is_no_lone_person(constraints, options):
    certificate = audited(table(LONE_GROUP), constraints, "score", **options)
    races = certificate.groups.query("by == 'race'")
    assert races.withheld.tolist() == [4, 0, 1] and races.selected.isna().tolist() == [False, False, True]


@pytest.fixture(scope="module")
def rare():
    return table(LARGE | {("C", "F"): 3, ("D", "M"): 2})


@pytest.mark.parametrize("options", [{}, {"variant": "opt"}, {"inequality": "betting"}], ids=str)
def test_a_model_is_stored_chosen_and_watched_from_its_pools(rare, options, tmp_path):
    X, groups = rare[["score"]], rare[["race", "sex"]]
    SeldonianClassifier(PARITY, **options).fit(X, rare.good, groups).save(tmp_path / "model")
    model = fs.load_model(tmp_path / "model")
    evidence = stored(model.certificate_).to_dict()["evidence"]
    assert any(evidence["withheld"]) and np.sum(evidence["counts"], axis=2).min() >= 5
    assert np.shape(evidence["path"]["gained"]) == np.shape(evidence["counts"])[:2]
    assert not {"PR(race=C)", "PR(race=D)"} & set(model.alternatives_)
    assert stored(model.choose(model.alternatives_.query("certified").index[-1]).certificate_).passed
    assert "Less discriminatory" in model.certificate_.to_html()
    fs.Monitor(model).update(None, X=X, sensitive_features=groups)


def test_four_tested_rows_leave_no_count():
    rows = table({("A", "F"): 4, ("A", "M"): 3})
    trained = SeldonianClassifier("PR <= 1").fit(rows[["score"]], rows.hired, rows.sex)
    for certificate in (stored(trained.certificate_), audited(rows[2:6], "PR <= 1")):
        assert not np.size(certificate.to_dict()["evidence"]["counts"]) and not certificate.passed
        assert "unknown" in certificate.explain() and "withheld" in certificate.to_html()


@pytest.mark.parametrize(
    "forge",
    [
        lambda evidence: evidence["counts"][0][-1].reverse(),
        lambda evidence: evidence["counts"][0][0].__setitem__(0, 0),
        lambda evidence: evidence["sizes"].reverse(),
        lambda evidence: evidence["withheld"].__setitem__(0, 500),
        lambda evidence: evidence["pools"].reverse(),
        lambda evidence: evidence.pop("pools"),
        lambda evidence: evidence.update(vetoed=[0]),
    ],
)
def test_forged_pools_are_caught(forge, problems_in):
    record = audited(table(LONE_GROUP)).to_dict()
    forge(record["evidence"])
    assert problems_in(record)


@pytest.mark.parametrize("variant", ["tight", "base"])
def test_a_betting_certificate_keeps_rounded_bounds_and_no_events(variant, problems_in):
    record = audited(table(LARGE), "ERR <= 0.4", inequality="betting", variant=variant).to_dict()
    assert record["passed"] and "sequence" not in record["evidence"]
    for bounds in record["evidence"]["transcript"]["bounds"].values():
        assert (bounds["0"] * 4096).is_integer()
        bounds["0"] = 0.5
    assert problems_in(record)


def test_a_forged_bet_cannot_pass_what_the_counts_refuse(problems_in):
    record = audited(table(LARGE), "ERR <= 0.2", inequality="betting").to_dict()
    for bounds in record["evidence"]["transcript"]["bounds"].values():
        bounds["0"] = 0.0
    problems = problems_in(record | {"passed": True})
    assert "passed is stated as True, but the evidence gives False" in problems
