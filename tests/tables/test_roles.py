"""Labels, groups and decisions."""

from pathlib import Path

import pandas as pd
import pytest

from fair_seldonian import Certificate, InputError
from fair_seldonian.tables import Table
from fair_seldonian.tables.roles import find_positive, read_categories


def table_of(**columns):
    return Table.from_frame(pd.DataFrame(columns))


@pytest.fixture
def audit(command):
    """Of the decisions `p` by `sex`, with the labels `y`. Each row is there five times, or it would be withheld."""

    def run(*settings, **columns):
        pd.concat([pd.DataFrame(columns)] * 5, ignore_index=True).to_parquet("log")
        roles = ["data.path=log", "data.label=y", "data.sensitive=sex", "data.prediction=p"]
        command("audit", *roles, "constraint=error_rate", "out=audit", *settings)
        return Certificate.from_json(Path("audit/certificate.json").read_text(encoding="utf-8"))

    return run


def test_spellings_merge_into_the_commonest_and_are_noted(audit):
    sex = ["male", "Male", " Male ", "MALE.", "Female"]
    certificate = audit(sex=sex, y=[1, 0, 1, 0, 0], p=[1, 1, 0, 0, 1])
    assert certificate.groups[["group", "rows"]].to_numpy().tolist() == [["sex=Female", 5], ["sex=Male", 20]]
    assert certificate.notes == ["In 'sex', read 'MALE.', 'male' as 'Male'."]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "1.0", "2"], [1, 1, 2]),
        (["1,5", "2"], [1.5, 2.0]),
        (["007", "12"], ["007", "12"]),
        (["12345678901234567", "12345678901234568"], ["12345678901234567", "12345678901234568"]),
        (["None", "-", "Asian, other (x)"], ["None", "-", "Asian, other (x)"]),
        ([True, False], [True, False]),
        (["TRUE", "FALSE"], ["TRUE", "FALSE"]),
    ],
)
def test_categories_keep_their_own_values(cells, expected):
    assert repr(read_categories(table_of(x=cells), 0).tolist()) == repr(expected)


def test_a_frames_bands_are_text():
    bands = pd.cut(pd.Series([20, 50, None]), [18, 40, 99])
    for column in (bands, pd.Series(pd.arrays.IntervalArray(bands))):
        assert [str(each).replace(".0", "") for each in table_of(age=column).values(0)] == [
            "(18, 40]",
            "(40, 99]",
            "None",
        ]


def test_missing_values_are_an_error_unless_dropping_is_asked_for(audit):
    columns = {"sex": ["F", "?", None, "M", "M"], "y": [1, 0, 1, None, 0], "p": [1, 0, 0, 1, 1]}
    with pytest.raises(
        InputError, match=r"'y' is missing in 5 rows.*'sex' is missing in 10 rows.*drop_missing"
    ):
        audit(**columns)
    certificate = audit("data.drop_missing=true", **columns)
    assert certificate.groups[["group", "rows"]].to_numpy().tolist() == [["sex=F", 5], ["sex=M", 5]]
    assert [(each["tp"], each["fp"]) for each in certificate.to_dict()["groups"]] == [(5, 0), (0, 5)]
    assert certificate.notes[0].startswith("Dropped 15 of 25 rows")


@pytest.mark.parametrize(
    ("classes", "given", "expected"),
    [
        (["No", "Yes"], " yes ", "Yes"),
        (["no", "yes"], True, "yes"),
        (["no", "yes"], False, "no"),
        (["<=50K", ">50K"], "> 50k", ">50K"),
        ([0, 2], "2", 2),
        ([0, 2], 2.0, 2),
        ([0, 1], 0, 0),
        ([0, 1], None, 1),
        ([False, True], None, True),
        (["FALSE", "TRUE"], None, "TRUE"),
        (["01", "02"], "01", "01"),
    ],
)
def test_positive_label(classes, given, expected):
    assert repr(find_positive(classes, "y", given)) == repr(expected)


@pytest.mark.parametrize(
    ("classes", "given", "cause"),
    [
        (["no", "yes"], None, "'no', 'yes'.*data.positive"),
        ([0, 2], None, "'0', '2'"),
        ([1, 2], True, "not a value"),
        (["no", "yes"], "paid", "not a value"),
        (["a", "b", "c"], "d", "not one of the classes: 'a', 'b', 'c'"),
        (["a"], "a", "has 1: 'a'"),
    ],
)
def test_positive_label_is_never_guessed(audit, classes, given, cause):
    with pytest.raises(InputError, match=cause):
        audit(*[f"data.positive={given}"] * (given is not None), y=classes, p=classes, sex="F")


@pytest.fixture
def decisions_in(audit):
    def read(cells, positive, threshold):
        settings = [f"data.positive={positive}", f"threshold={threshold or 'null'}"]
        rows = len(cells)  # each in a group of its own, whose rate is then its decision
        return audit(*settings, p=cells, y=["yes", "no", "no"][:rows], sex=list("abc")[:rows]).groups.rate

    return read


@pytest.mark.parametrize(
    ("cells", "positive", "threshold", "expected"),
    [
        (["YES", "no"], "yes", None, [True, False]),
        (["yes", "no"], "no", None, [False, True]),
        ([1, 0], "yes", None, [True, False]),
        ([4, 5, 6], "yes", 5, [False, True, True]),
        (["0,5", "0,49"], "yes", 0.5, [True, False]),
    ],
)
def test_decisions(decisions_in, cells, positive, threshold, expected):
    assert decisions_in(cells, positive, threshold).tolist() == expected


@pytest.mark.parametrize(
    ("cells", "positive", "threshold", "cause"),
    [
        ([0.2, 0.7], "yes", None, "set threshold"),
        (["approved", "denied"], "yes", None, "'approved', 'denied'.*'no', 'yes'"),
        ([1, 0], "no", None, "set threshold"),
        ([0.2, 0.7], "yes", 50, "same decision"),
        (["1", "-", "9"], "yes", 5, "no score in row 2"),
    ],
)
def test_doubtful_decisions_are_refused(decisions_in, cells, positive, threshold, cause):
    with pytest.raises(InputError, match=cause):
        decisions_in(cells, positive, threshold)
