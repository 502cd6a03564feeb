import math

import pytest

from fair_seldonian.report.text import decimal, fitted, fitted_labels, percent, visible


@pytest.mark.parametrize(
    ("value", "shown"),
    [(0, "0.0%"), (1e-5, "<0.1%"), (0.1234, "12.3%"), (0.9999, ">99.9%"), (1, "100.0%"), (math.nan, "–")],
)
def test_only_none_and_all_read_as_such(value, shown):
    assert percent(value) == shown


@pytest.mark.parametrize(
    ("value", "shown"),
    [(-0.0, "0.0000"), (2e-6, "2.0e−06"), (-0.01234, "−0.0123"), (math.inf, "∞"), (None, "–")],
)
def test_a_bound_keeps_its_sign(value, shown):
    assert decimal(value) == shown


def test_unshowable_characters_are_spelled_out_and_others_kept():
    assert visible("é女\x00\u202e\udc80") == r"é女\x00\u202e\udc80"


@pytest.mark.parametrize("filler", ["x" * 5000, "several words " * 40])
def test_a_long_name_fits_and_keeps_both_ends(filler):
    lines = fitted(f"start{filler}end", width=30, lines=2).split("\n")
    assert len(lines) == 2
    assert max(map(len, lines)) <= 30
    assert lines[0].startswith("start")
    assert lines[1].endswith("end")


def test_names_that_shorten_alike_are_numbered():
    assert fitted_labels(["a", "b"], width=20) == ["a", "b"]
    labels = fitted_labels([f"{'x' * 50}{middle}{'x' * 50}" for middle in "ab"], width=20)
    assert [label[:2] for label in labels] == ["1.", "2."]


def test_a_wide_character_takes_the_room_of_two():
    assert fitted("女性" * 5, width=20) == "女性" * 5
    assert fitted("女性" * 10, width=20) == "女性女性…女性女性"
