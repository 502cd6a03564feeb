import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from fair_seldonian import InputError, load_adult, make_synthetic


def test_adult_is_the_whole_table():
    adult = load_adult()
    assert adult.shape == (48_842, 14)
    assert adult["income"].value_counts().to_dict() == {"<=50K": 37_155, ">50K": 11_687}


def test_synthetic_rows_depend_on_the_seed_alone():
    pd.testing.assert_frame_equal(make_synthetic(rows=50, seed=3), make_synthetic(rows=80, seed=3).head(50))
    assert not make_synthetic(rows=50, seed=3).equals(make_synthetic(rows=50, seed=4))


def test_synthetic_follows_its_settings():
    frame = make_synthetic(features=3, group_share=0.2, base_rates=(0.1, 0.8), noise=2.0)
    assert list(frame) == ["x0", "x1", "x2", "group", "label"]
    assert frame["group"].mean() == pytest.approx(0.2, abs=0.01)
    assert frame.groupby("group")["label"].mean().tolist() == pytest.approx([0.1, 0.8], abs=0.02)
    assert frame.groupby("label")["x1"].std().tolist() == pytest.approx([2, 2], abs=0.05)


def test_default_constraint_binds_and_can_be_met_by_a_useful_model():
    frame = make_synthetic()
    features = frame.drop(columns=["group", "label"])
    score = LogisticRegression().fit(features, frame["label"]).decision_function(features)

    def excess(decisions):
        cell = (decisions & (frame["label"] == 1)).groupby(frame["group"]).mean()
        return abs(cell[1] - cell[0]) - 0.25 * cell[1]

    corrected = score - frame["x0"] > 0
    assert excess(score > 0) > 0.04
    assert excess(corrected) < -0.04
    assert (corrected == frame["label"]).mean() > frame["label"].mean() + 0.15


@pytest.mark.parametrize(
    "setting",
    [
        {"rows": 0},
        {"rows": 10**10},
        {"features": 1},
        {"group_share": 1},
        {"base_rates": [0.5]},
        {"base_rates": [0.5, 2]},
        {"noise": float("nan")},
        {"seed": -1},
    ],
)
def test_bad_synthetic_settings_are_named(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        make_synthetic(**setting)
