import numpy as np
import pytest

from fair_seldonian import (
    Inequality,
    InputError,
    audit,
    demographic_parity,
    equal_opportunity,
    parse_constraint,
)
from fair_seldonian.guarantee.groups import Strata
from fair_seldonian.guarantee.hypothesis_test import HypothesisTest
from fair_seldonian.guarantee.inequalities import bound_for
from fair_seldonian.guarantee.rules import FixedSequenceRule
from fair_seldonian.guarantee.safety import Claim, FixedSequence, Procedure, reported_bound, safety_test
from fair_seldonian.guarantee.statistics import SufficientStatistics
from fair_seldonian.variants import VARIANTS

pytestmark = pytest.mark.filterwarnings("ignore::fair_seldonian.GuaranteeWarning")

EXACT = bound_for("exact")
GAP = Claim(parse_constraint("abs(PR(g=a) - PR(g=b)) <= 0.1").parts, 0.05, FixedSequenceRule(), EXACT)


def statistics_of(accepted, n=1000):
    """Models that accept these many of group a's rows, and half of group b's."""
    counts = [[[n - count, count, 0, 0], [n // 2, n // 2, 0, 0]] for count in accepted]
    return SufficientStatistics(Strata(("g",), (("a",), ("b",))), np.array(counts))


def test_a_sequence_stops_at_its_first_failure_and_skips_nothing():
    procedure = Procedure((FixedSequence((0, 1), (0, 1, 2, 3), 0.05),), (3, 2, 1, 0), 0)
    verdict = safety_test(GAP, procedure, statistics_of([500, 510, 700, 505]))
    assert (verdict.passed, verdict.model, verdict.accepted) == (True, 1, (2,))
    assert not safety_test(GAP, procedure, statistics_of([700, 500, 500, 500])).passed


def test_a_model_must_be_accepted_by_every_sequence():
    procedure = Procedure(
        (FixedSequence((0,), (0, 1, 2), 0.025), FixedSequence((1,), (2, 1, 0), 0.025)), (2, 1, 0), 0
    )
    assert safety_test(GAP, procedure, statistics_of([300, 500, 700])).model == 1
    assert not safety_test(GAP, procedure, statistics_of([300, 420, 700])).passed


@pytest.mark.parametrize(
    "sequences",
    [[((0,), 0.05), ((1,), 0.05)], [((0,), 0.05)], [((0,), 0.06), ((1,), -0.01)], [((0, 1), np.nan)], []],
)
def test_a_procedure_that_overspends_or_leaves_out_a_hypothesis_is_refused(sequences):
    procedure = Procedure(
        tuple(FixedSequence(hypotheses, (0,), share) for hypotheses, share in sequences), (0,), 0
    )
    with pytest.raises(ValueError, match="sequence"):
        safety_test(GAP, procedure, statistics_of([500]))


@pytest.mark.parametrize("seed", range(6))
def test_models_tested_together_accept_what_single_models_do(seed):
    accepted = 450 + np.cumsum(np.random.default_rng(seed).integers(-2, 6, 120))
    stats, test = statistics_of(accepted), HypothesisTest(GAP.hypotheses[0], EXACT, 0.025)
    one_by_one = [test.leading_passes(stats.only([model])) for model in range(120)]
    assert test.leading_passes(stats) == one_by_one.index(0)


@pytest.mark.parametrize("steps_back", [True, False])
def test_the_first_failure_is_found_where_a_normal_test_would_accept_more(steps_back):
    claim = Claim(parse_constraint("PR(g=a) - PR(g=b) <= 0.1").parts, 0.05, FixedSequenceRule(), EXACT)
    test, overrun = HypothesisTest(claim.hypotheses[0], EXACT, 0.025, steps_back=steps_back), []
    for of_b in range(6, 50, 6):
        counts = [[[3000 - count, count, 0, 0], [60 - of_b, of_b, 0, 0]] for count in range(0, 3000, 6)]
        stats = SufficientStatistics(Strata(("g",), (("a",), ("b",))), np.array(counts))
        first = next(model for model in range(len(counts)) if not test.leading_passes(stats.only([model])))
        assert test.leading_passes(stats) == first
        overrun.append(int((test.joint_test(stats).rough_margins() > 0.04).sum()) - first)
    assert max(overrun) > 3  # so that several steps were needed


def test_the_reported_bound_is_the_least_tolerance_that_passes():
    y, d, group = np.random.default_rng(1).random((3, 3000)) < 0.4
    bound = audit(y, d, sensitive_features=group, constraints=demographic_parity(0.0)).actual_bound
    passes = [
        audit(y, d, sensitive_features=group, constraints=demographic_parity(bound + change)).passed
        for change in (-3e-4, 0)
    ]
    assert passes == [False, True]


def verdict_on(constraint, a, b, delta):
    """`a` and `b` are each a group's accepted rows and all its rows. Gives whether it passed, and the bound."""
    claim = Claim(parse_constraint(constraint).parts, delta, FixedSequenceRule(), EXACT)
    counts = np.array([[[n - accepted, accepted, 0, 0] for accepted, n in (a, b)]])
    stats = SufficientStatistics(Strata(("g",), (("a",), ("b",))), counts)
    procedure = claim.rule.for_one_model(claim)
    verdict = safety_test(claim, procedure, stats)
    return verdict.passed, reported_bound(claim, procedure, stats, verdict)


@pytest.mark.parametrize(
    ("constraint", "a", "b", "delta"),
    [
        ("PR(g=a) <= 0.005", (999, 70_081), (50, 100), 0.05),
        ("PR(g=a) - 0.1 * PR(g=b) <= 0.1", (999, 9056), (0, 10), 0.025),
    ],
)
def test_a_wrong_beta_quantile_certifies_nothing(constraint, a, b, delta):
    assert not verdict_on(constraint, a, b, delta)[0]


def test_a_ratios_bound_is_on_the_side_of_its_verdict():
    for ratio in np.linspace(0.655, 0.67, 61):
        passed, bound = verdict_on(f"PR(g=a) / PR(g=b) >= {ratio:.5f}", (20, 37), (45, 77), 0.05)
        assert passed == (bound <= 0)


def test_millions_of_rows_pass_at_a_tiny_delta():
    half = (5 * 10**6, 10**7)
    assert verdict_on("abs(PR(g=a) - PR(g=b)) <= 0.01", half, half, 1e-6)[0]


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("inequality", list(Inequality))
@pytest.mark.parametrize(
    "constraint",
    [
        equal_opportunity(1.0),
        "0 * TPR(b) - 1",
        "TPR(b) - TPR(b) - 1",
        "min(TPR(b), -1)",
        "-PR(a) / PR(b) - 1",
        "0 / PR(b) - 1",
        "-1 / (PR(a) - PR(a))^2",
        "PR(a) / 0 - 1",
        "-(PR(b) - 1)^0.5",
        "PPV(b) <= 2",
        "PR(a) / (0.1 + 0.2 - 0.3) >= 0",
        "max(PR(a), 1 / 0) <= 1",
    ],
)
def test_nothing_undefined_certifies(variant, inequality, constraint):
    group = np.repeat(["a", "b"], 200)
    y = (group == "a") & (np.arange(400) % 2 == 0)  # b has no positive labels and no positive decisions
    options = {
        "sensitive_features": group,
        "constraints": constraint,
        "variant": variant,
        "inequality": inequality,
    }
    if variant == "affine" and any(each in str(constraint) for each in ("/", "^", "min")):
        with pytest.raises(InputError, match="affine cannot test this"):
            audit(y, y, **options)
        return
    certificate = audit(y, y, **options)
    assert not certificate.passed
    assert certificate.actual_bound == np.inf
    assert certificate.reasons


@pytest.mark.parametrize("variant", ["base", "tight"])
@pytest.mark.parametrize(
    "constraint",
    [
        "PR + 1e17 - 1e17 <= 0.1",
        "PR * (1e17 + 1 - 1e17) <= 0.1",
        "PR * 1e-200 * 1e-200",
        "PR^20000",
        "PR <= (-1)^(2^53+1)",
        "max(PR, 1e17+1) <= 1e17",
        "(PR-1)^(2+1e-20) <= 1",
        "TPR - 1 + 1e-17",
        "TPR * (1 + 1e-17) <= 1",
        "1e-17 * PR + TPR <= 1",
    ],
)
def test_rounding_certifies_nothing_false(variant, constraint):
    y = np.arange(1000) % 2
    assert not audit(y, y, sensitive_features=None, constraints=constraint, variant=variant).passed
