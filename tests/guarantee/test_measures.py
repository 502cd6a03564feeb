import numpy as np
import pytest

from fair_seldonian import audit, parse_constraint
from fair_seldonian.constraints.formulas import infix
from fair_seldonian.constraints.resolution import DEFAULT_CONSTRAINT
from fair_seldonian.variants import VARIANTS

pytestmark = pytest.mark.filterwarnings("ignore::fair_seldonian.GuaranteeWarning")

y, d, group = np.random.default_rng(0).random((3, 500)) < [[0.3], [0.55], [0.4]]
EVERY = np.ones(500, dtype=bool)
ROWS_AND_EVENT = {
    "TP": (EVERY, y & d),
    "FP": (EVERY, ~y & d),
    "TN": (EVERY, ~y & ~d),
    "FN": (EVERY, y & ~d),
    "PR": (EVERY, d),
    "NR": (EVERY, ~d),
    "TPR": (y, d),
    "FNR": (y, ~d),
    "FPR": (~y, d),
    "TNR": (~y, ~d),
    "ACC": (EVERY, y == d),
    "ERR": (EVERY, y != d),
    "PPV": (d, y),
    "NPV": (~d, ~y),
}


@pytest.mark.parametrize("kind", ROWS_AND_EVENT)
@pytest.mark.parametrize(("name", "members"), [("1", group), ("0", ~group), ("", EVERY)])
def test_each_measure_against_a_direct_count(kind, name, members):
    rows, event = ROWS_AND_EVENT[kind]
    events, n = (rows & members & event).sum(), (rows & members).sum()
    certificate = audit(
        y, d, sensitive_features=group * 1, constraints=f"{kind}({name}) <= 0", inequality="hoeffding"
    )
    (measure,) = certificate.to_dict()["measures"]
    assert (measure["events"], measure["rows"]) == (events, n)
    assert certificate.actual_bound == pytest.approx(events / n + np.sqrt(np.log(20) / (2 * n)))


@pytest.mark.parametrize(
    ("variant", "expected"),
    [
        ("base", [("TP(1)", 1 / 4), ("TP(0)", 1 / 4), ("TP(1)", 1 / 4)]),
        ("mod", [("TP(1)", 1 / 4), ("TP(0)", 1 / 4), ("TP(1)", 1 / 4)]),
        ("const", [("TP(1)", 1 / 4), ("TP(0)", 1 / 4), ("TP(1)", 1 / 2)]),
        ("bound", [("TP(1)", 1 / 2), ("TP(0)", 1 / 4)]),
        ("opt", [("TP(1)", 3 / 4), ("TP(0)", 1 / 4)]),
    ],
)
def test_shares_on_the_default_constraint(variant, expected):
    shares = VARIANTS[variant].rule.leaf_shares(parse_constraint(DEFAULT_CONSTRAINT).parts[0], 1.0)
    assert [(infix(measure), share) for measure, share in shares] == expected


def test_max_shares_evenly():
    shares = VARIANTS["base"].rule.leaf_shares(parse_constraint("max(PR(a), PR(b), PR(c))").parts[0], 0.06)
    assert [share for _, share in shares] == pytest.approx([0.02] * 3)


def test_the_base_bound_worked_by_hand():
    certificate = audit(y, d, sensitive_features=group * 1, constraints=None, variant="base")
    (p1, w1), (p0, w0) = (
        ((y & d)[m].mean(), np.sqrt(np.log(2 / 0.0125) / (2 * m.sum()))) for m in (group, ~group)
    )
    assert certificate.actual_bound == pytest.approx(abs(p1 - p0) + w1 + w0 - 0.25 * (p1 - w1))
