"""Which test a hypothesis gets, what other wordings and `affine` give, and COST."""

import math

import numpy as np
import pytest

import fair_seldonian as fs
from fair_seldonian.guarantee.hedged_bet import round_lengths

pytestmark = pytest.mark.filterwarnings("ignore::fair_seldonian.GuaranteeWarning")
SUMMED = "abs(TPR(a) - TPR(b)) + abs(FPR(a) - FPR(b)) <= {}"
COSTS = {"FP": 5, "FN": 1}


def log(rows=(3000, 3000), rate=0.4, seed=0):
    y, decided = np.random.default_rng(seed).random((2, sum(rows))) < [[0.5], [rate]]
    return y, decided, np.repeat(list("abc"[: len(rows)]), rows)


def audited(constraints, rows=None, **options):
    y, decided, groups = rows or log()
    certificate = fs.audit(y, decided, sensitive_features=groups, constraints=constraints, **options)
    assert fs.Certificate.from_json(certificate.to_json()).verify() == []
    return certificate


def methods(certificate):
    return {str(each.method) for each in certificate.record.comparisons}


@pytest.mark.parametrize(
    ("constraint", "options", "method"),
    [
        ("PR(a) <= 0.5", {}, "exact bounds"),
        ("PR(a) - PR(b) <= 0.1", {}, "exact joint test"),
        ("PR(a) - PR(b) <= 0.1", {"inequality": "hedged"}, "hedged bet"),
        (SUMMED.format(0.2), {}, "hedged bet"),
        (SUMMED.format(0.2), {"inequality": "hoeffding"}, "hoeffding bounds"),
        ("TP(a) + PR(a) - PR(b) <= 0.4", {}, "hedged bet"),
        ("PPV(a) + NPV(a) - PPV(b) <= 0.7", {}, "hedged bet"),
        ("COST(a) - COST(b) <= 0.3", {"costs": COSTS}, "hedged bet"),
        ("PR(a) - PR <= 0.1", {}, "exact joint test, against the other rows"),
        ("COST(a) / COST <= 1.3", {"costs": COSTS}, "hedged bet, against the other rows"),
        ("TPR(a) - PPV(a) <= 0.2", {}, "exact bounds"),
        ("PR(a) * PR(b) <= 0.3", {"inequality": "hedged"}, "hedged bounds"),
    ],
)
def test_the_certificate_names_the_test(constraint, options, method):
    certificate = audited(constraint, **options)
    assert certificate.passed and methods(certificate) == {method}


@pytest.mark.parametrize("rate", [0.001, 0.5, 0.999])
def test_the_counts_alone_choose_a_union_bound_for_a_small_set(rate):
    constraint = "PR(a) - PR(b) + 0.05 * PR(c) <= 0.2"
    assert methods(audited(constraint, log((3000, 3000, 6), rate))) == {"exact bounds"}
    assert methods(audited(constraint, log((3000, 3000, 1000), rate))) == {"hedged bet"}


def test_a_bet_passes_summed_gaps_where_the_union_bound_does_not():
    samples = [log((1200, 1200), seed=seed) for seed in range(100)]
    bets, unions = (
        sum(audited(SUMMED.format(0.14), each, inequality=name).passed for each in samples)
        for name in ("exact", "t_test")
    )
    assert bets >= 75 and unions <= 1


@pytest.mark.parametrize(
    ("plain", "other"),
    [
        (lambda t: f"abs(PR(a) - PR(b)) <= {t}", lambda t: f"(PR(a) - PR(b))^2 <= {t * t}"),
        (
            lambda t: fs.disparate_impact(1 - 2 * t),
            lambda t: f"min(PR(a), PR(b)) / max(PR(a), PR(b)) >= {1 - 2 * t}",
        ),
    ],
)
def test_other_wordings_get_the_same_verdicts(plain, other):
    verdicts = [
        [audited(each(t)).passed for t in np.arange(0.01, 0.06, 0.004).tolist()] for each in (plain, other)
    ]
    assert verdicts[0] == verdicts[1] and set(verdicts[0]) == {True, False}


def test_a_squares_bound_is_in_the_units_of_g():
    gap = audited("abs(PR(a) - PR(b)) <= 0").actual_bound
    assert audited("(PR(a) - PR(b))^2 <= 0.01").actual_bound == pytest.approx(gap**2 - 0.01, abs=2e-5)


def test_a_group_against_all_rows_is_nearly_the_gap_times_the_rests_share():
    rows = log((6000, 2000))
    gap, nested = (audited(f"abs(PR(a) - {each}) <= 0", rows).actual_bound for each in ("PR(b)", "PR"))
    assert gap / 4 < nested < 1.1 * gap / 4


def test_with_no_other_rows_their_mean_is_taken_at_its_worst():
    unseen = 1 - (0.05 / 10) ** (1 / 500)  # the largest share that 500 rows could have missed
    certificate = audited("PR(a) - PR <= 0", log((500,), rate=1))
    assert not certificate.passed and certificate.actual_bound == pytest.approx(unseen, rel=0.01)
    assert audited("abs(PR(a) - PR) <= 0.02", log((500,))).passed


def test_rewording_takes_no_constraint_past_the_limit():
    rates = ", ".join(f"PR({at})" for at in range(50))
    y = np.arange(50_000) % 2
    certificate = audited(f"min({rates}) / max({rates}) >= 0.5", (y, y, np.arange(50_000) // 1000))
    assert certificate.passed and len(certificate.to_dict()["comparisons"]) == 1


def test_affines_bound_worked_by_hand():
    y, decided, groups = rows = log((1000, 3000))
    a, b = ((y & decided)[groups == each].mean() for each in "ab")
    bounds = [
        first * a + second * b + math.sqrt(math.log(2 / 0.05) / 2 * (first**2 / 1000 + second**2 / 3000))
        for first, second in ((0.75, -1), (-1.25, 1))
    ]
    certificate = audited("abs(TP(a) - TP(b)) <= 0.25 * TP(a)", rows, variant="affine")
    assert certificate.actual_bound == pytest.approx(max(bounds))
    assert [each["share"] for each in certificate.to_dict()["spending"]] == [0.025, 0.025]


@pytest.mark.parametrize(
    ("constraint", "reason"),
    [
        ("PR(a) / PR(b) >= 0.8", "a division"),
        ("(PR(a) - PR(b))^2 <= 0.01", "not linear"),
        ("PR(a) - PR <= 0.1", "overlap"),
    ],
)
def test_affine_refuses_with_the_reason(constraint, reason):
    with pytest.raises(fs.InputError, match=reason):
        audited(constraint, variant="affine")


@pytest.mark.parametrize("inequality", list(fs.Inequality))
@pytest.mark.parametrize("variant", ["base", "affine", "tight"])
def test_cost_against_a_direct_count(variant, inequality):
    y, decided, groups = log()
    cost = (5 * (decided & ~y) + (~decided & y))[groups == "a"].mean()
    options = {"costs": COSTS, "variant": variant, "inequality": inequality}
    loose, strict = (audited(f"COST(a) - 5 * FP(b) + FN(b) <= {limit}", **options) for limit in (1.3, 0.55))
    assert loose.to_dict()["measures"][0]["rate"] == pytest.approx(cost)
    assert loose.passed and not strict.passed
    assert "a false positive costs 5 and a false negative 1" in loose.explain()


def test_a_cost_constraint_steers_training(make_loans):
    X, y, sex = make_loans(30_000)
    constraint = "abs(COST(Male) - COST(Female)) <= 0.05"
    model = fs.SeldonianClassifier(constraint, costs={"FP": 1, "FN": 6}).fit(X, y, sex)
    assert model.alternatives_.g[0] > 0 and model.solution_found_
    chosen = model.choose(model.alternatives_.query("certified").index[-1])
    assert chosen.certificate_.verify() == []


@pytest.mark.parametrize(
    ("constraint", "costs", "message"),
    [("COST <= 1", None, "COST needs the cost"), ("PR <= 1", COSTS, "no costs")],
)
def test_cost_and_costs_go_together_in_an_audit(constraint, costs, message):
    with pytest.raises(fs.InputError, match=message):
        audited(constraint, costs=costs)


@pytest.mark.parametrize("count", [1, 7, 8, 15, 16, 17, 100, 4097, 10**6])
def test_rounds_use_every_block_and_none_is_a_few_peoples(count):
    lengths = round_lengths(count)
    assert sum(lengths) == count and min(lengths) >= min(8, count)
