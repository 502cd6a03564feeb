import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import fair_seldonian as fs
from fair_seldonian import InputError, parse_constraint

pytestmark = pytest.mark.filterwarnings("ignore::fair_seldonian.GuaranteeWarning")

AWKWARD = ["Native American", "a, b", "(18-25]", 'say "hi"', "x=1;y", "<=50K", "O'Neil", "back\\slash", "é"]
MEASURES = [
    *("PR()", "TP(1)", "PPV(race=Black, sex=F)", "TPR(Native American)", 'TPR("a, b")', 'TPR("(18-25]")'),
    *(
        r'TPR("say \"hi\"")',
        'TPR("x=1;y")',
        'TPR("<=50K")',
        """TPR("O'Neil")""",
        r'TPR("back\\slash")',
        "TPR(é)",
    ),
]
CONSTANTS = ["0", "1", "2", "3", "-1", "-2", "0.5", "-0.25", "0.1"]


def operations(operands):
    def applying(operators, count):
        return st.tuples(*[operands] * count, st.sampled_from(operators)).map(" ".join)

    unary, binary = applying(["abs", "neg"], 1), applying([*"+-*/^"], 2)
    return binary | unary | applying(["min", "max"], 2) | applying(["min:3", "max:3"], 3)


POSTFIX = st.recursive(
    st.sampled_from(MEASURES) | st.sampled_from(CONSTANTS), operations, max_leaves=7
).filter(lambda text: any(each in text for each in MEASURES))


def as_parsed(constraints, groups):
    y = np.arange(len(groups)) % 2
    return fs.audit(y, y, sensitive_features=groups, constraints=constraints).to_dict()["constraints"]


@pytest.mark.slow
@settings(max_examples=400)
@given(text=POSTFIX)
@example(text="PR() 2 ^ 3 ^")
@example(text="PR() 2 3 ^ ^")
def test_postfix_and_infix_round_trip(text):
    constraint = parse_constraint(text)
    infix = str(parse_constraint(f"{text} abs")).removeprefix("abs(").removesuffix(") <= 0")
    assert parse_constraint(infix) == constraint and constraint.postfix == text
    assert str(parse_constraint(str(constraint))) == str(constraint)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("abs(TP(1) - TP(0)) <= 0.25 * TP(1)", "TP(1) TP(0) - abs 0.25 TP(1) * -"),
        ("PR(a) >= 0.8*PR(b)", "0.8 PR(b) * PR(a) -"),
        ("-PR^2^3 <= -1", "PR() 2 3 ^ ^ neg -1 -"),
        ("1 - pr(a) - 2/PR(b)/3", "1 PR(a) - 2 PR(b) / 3 / -"),
        ("ERR <= .2; PR >= 1e-1", "ERR() 0.2 - 0.1 PR() - max"),
    ],
)
def test_infix_means_what_it_says(text, expected):
    assert parse_constraint(text).postfix == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("PR(a) < 0.1", r"PR\(a\) < 0.1\n {8}\^"),
        ("XYZ(a) <= 1", "The measures are"),
        ("PR(a) <=", "ends too early"),
        ("PR(a) -", "needs 2 operand"),
        ("PR(a) PR(b) 1 -", "left over"),
        ("abs(PR, TP)", "one argument"),
        ("1 <= 2", "names no measure"),
        (" ", "empty"),
        ("PR <= 1e999", "too large"),
        ("PR * 1e-400", "cannot hold"),
        ("PR + 100000000000000001 - 1e17", "cannot hold"),
        ("PR + " * 5000 + "1", "limit is 20,000"),
        ("(" * 3000 + "PR" + ")" * 3000, "nested"),
        ("PR" + " abs" * 200, "nested"),
    ],
    ids=lambda each: each[:20],
)
def test_errors_name_the_cause(text, message):
    with pytest.raises(InputError, match=message):
        parse_constraint(text)


@pytest.mark.parametrize(
    ("builder", "expected"),
    [
        (fs.demographic_parity(), ["abs(PR(g=a) - PR(g=b)) <= 0.1"]),
        (fs.equal_opportunity(0.2), ["abs(TPR(g=a) - TPR(g=b)) <= 0.2"]),
        (fs.predictive_equality(), ["abs(FPR(g=a) - FPR(g=b)) <= 0.1"]),
        (fs.equalized_odds(), ["abs(TPR(g=a) - TPR(g=b)) <= 0.1", "abs(FPR(g=a) - FPR(g=b)) <= 0.1"]),
        (fs.predictive_parity(), ["abs(PPV(g=a) - PPV(g=b)) <= 0.1"]),
        (fs.error_rate_parity(), ["abs(ERR(g=a) - ERR(g=b)) <= 0.1"]),
        (fs.error_rate(), ["ERR(g=a) <= 0.1", "ERR(g=b) <= 0.1"]),
        (fs.disparate_impact(), ["0.8 * PR(g=b) <= PR(g=a)", "0.8 * PR(g=a) <= PR(g=b)"]),
    ],
)
def test_builders(builder, expected):
    assert as_parsed(builder, pd.Series(list("aabb"), name="g")) == expected


@pytest.mark.parametrize(
    ("options", "pairs"),
    [
        ({}, 1 + 3),
        ({"intersect": True}, 15),
        ({"reference": "x"}, 1 + 2),
        ({"groups": ["x", "Y"]}, 1),
        ({"groups": ["y"], "reference": "x"}, 1),
        ({"groups": ["x", "y"], "intersect": True}, 6),
        ({"intersect": True, "reference": {"sex": "F", "race": "x"}}, 5),
        ({"groups": [("F", "x"), ("M", "z")]}, 1),
    ],
)
def test_several_columns(options, pairs):
    groups = pd.DataFrame({"sex": list("FFFMMM"), "race": list("xyzxyz")})
    assert len(as_parsed(fs.demographic_parity(**options), groups)) == pairs


def test_group_names_match_where_unambiguous():
    assert as_parsed("PR(female) <= 1", ["Female", "Male"]) == ["PR(group=Female) <= 1"]
    assert as_parsed("PR(a) <= 1", ["A.", "b"]) == ["PR(group=A.) <= 1"]
    for codes in ([1, 0], [1.0, 0.0], ["1", "0"]):
        assert as_parsed("PR(1) <= PR(0.0)", codes) == ["PR(group=1) <= PR(group=0)"]
    assert len(as_parsed(fs.error_rate(groups=AWKWARD), AWKWARD)) == len(AWKWARD)


@pytest.mark.parametrize(
    ("constraint", "groups", "message"),
    [
        ("PR(Other) <= 1", ["Female", "Male"], "'Female', 'Male'"),
        ("PR(Ab) <= PR(AB)", ["Ab", "AB"], "spellings of one group"),
        ("PR(1) <= 1", pd.DataFrame({"a": [0, 1], "b": [1, 0]}), "a=1 or b=1"),
        ("PR(age=1) <= 1", [0, 1], "not one of the sensitive columns"),
        (None, ["Female", "Male"], "demographic_parity"),
        (fs.demographic_parity(), ["a", "a"], "needs two groups"),
        (fs.demographic_parity(), np.arange(120) % 60, "the limit is 1,000"),
        (fs.demographic_parity(), np.arange(500), "the limit is 100"),
        (" + ".join(f"abs(PR({at}) - 0.5)" for at in range(12)), np.arange(24) % 12, "more than 2,000"),
        (
            fs.error_rate(groups=["F", "B"], intersect=True),
            {"s": ["F", "M"], "r": ["W", "B"]},
            "No row of s=F",
        ),
        (fs.demographic_parity, [0, 1], "builder's result"),
    ],
)
def test_constraints_that_do_not_fit_the_data(constraint, groups, message):
    with pytest.raises(InputError, match=message):
        as_parsed(constraint, groups)
