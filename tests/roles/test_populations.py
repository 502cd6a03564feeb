"""Survey weights, and a known shift."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chisquare
from sklearn.linear_model import LogisticRegression

import fair_seldonian as fs
from fair_seldonian import InputError
from fair_seldonian.guarantee.reweighting import Shift, Weights

PARITY = fs.demographic_parity(0.1, groups=["F", "M"])
SHARES = {"town": 0.85, "country": 0.15}


def survey(rows=20_000, seed=0):
    """Men lead in towns, and women in the country, where too many were asked."""
    random = np.random.default_rng(seed)
    is_man, in_town = random.random((2, rows)) < 0.5
    score = random.normal(0.8 * (is_man - 0.5) * np.where(in_town, 1, -1), 1)
    return pd.DataFrame(
        {
            "sex": np.where(is_man, "M", "F"),
            "place": np.where(in_town, "town", "country"),
            "w": np.where(in_town, 17, 3) * random.uniform(0.8, 1, rows),
            "score": score,
            "proxy": random.normal(2 * is_man, 1),
            "y": score + random.normal(0, 0.7, rows) > 0,
        }
    )


ROWS, POPULATION = survey(), survey(200_000, 1)
WAYS = {"weights": {"sample_weight": ROWS.w}, "shift": {"target_shares": SHARES}}


def audited(constraints=PARITY, rows=ROWS, **options):
    given = {"sensitive_features": rows[["sex", "place"]], "constraints": constraints}
    return fs.audit(None, rows.score > 0, **given | options)


def true_gap(outputs):
    return np.ptp([np.average(outputs[own.index], weights=own.w) for _, own in POPULATION.groupby("sex")])


@pytest.mark.parametrize("way", WAYS)
def test_rows_that_are_fair_as_they_are_can_be_shown_unfair_in_the_population(way, problems_in):
    certificate = audited(**WAYS[way])
    assert audited().passed and certificate.comparisons.verdict.tolist() == ["violated"]
    weights = (
        ROWS.w if way == "weights" else ROWS.place.map(SHARES) / ROWS.groupby("place").w.transform("size")
    )
    rates = [np.average(own.score > 0, weights=weights[own.index]) for _, own in ROWS.groupby("sex")]
    assert certificate.groups.rate[:2].tolist() == pytest.approx(rates, abs=1e-4)
    assert problems_in(certificate.to_dict()) == ""


@pytest.mark.parametrize(
    ("way", "words", "kept"),
    [
        ("weights", "the weights 'w' describe", 0.9 * 0.9 * 10 / 17),
        ("shift", "15% 'country', 85% 'town'", 0.5 / 0.85),
    ],
)
def test_the_certificate_says_which_population_and_how_many_rows(way, words, kept):
    certificate = audited(fs.demographic_parity(0.3, ["F", "M"]), **WAYS[way])
    tested, said = certificate.to_dict()["rows"]["safety"], " ".join(certificate.explain().split())
    assert certificate.passed and tested == pytest.approx(kept * len(ROWS), rel=0.04)
    assert words in said and f"Of 20,000 rows, {tested:,} were effectively tested" in said
    assert "effectively tested" in certificate.to_html()
    assert f"{ROWS.w.max():.5f}"[:-1] not in certificate.to_json()


def test_the_unit_of_the_weights_changes_nothing_and_max_weight_sets_no_row_aside():
    weights = ROWS.w.copy()
    same = [audited(sample_weight=each).to_dict()["evidence"] for each in (weights, weights * 1024)]
    assert same[0] == same[1] and weights.equals(ROWS.w)
    assert audited(sample_weight=np.ones(len(ROWS)), max_weight=1).to_dict()["rows"]["safety"] == len(ROWS)


def test_thinned_rows_have_the_populations_shares():
    random, group = np.random.default_rng(0), np.repeat([0, 1, 2], [3000, 2000, 1000])
    rows, shares = random.permutation(6000), np.array([0.2, 0.3, 0.5])
    for thinning in (
        Shift("g", group, ("a", "b", "c"), tuple(shares)),
        Weights("w", (shares / [3, 2, 1])[group], 0.5),
    ):
        kept = [thinning.kept(rows[:0], rows, random) for _ in range(300)]
        assert all(len(set(each)) == len(each) > 1700 for each in kept)
        # As independent draws vary: fixed quotas would not.
        chances = [chisquare(np.bincount(group[rows[each]]), shares * len(each)).pvalue for each in kept]
        assert 0.4 < np.mean(chances) < 0.65


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    "options", [{}, {"score_column": "score", "threshold": 0}, {"estimator": LogisticRegression()}], ids=str
)
def test_a_model_is_fair_in_the_population(reloaded, way, options):
    model = fs.SeldonianClassifier(PARITY, target_shares=WAYS[way].get("target_shares"), **options)
    model.fit(
        ROWS[["score", "proxy", "w"] if way == "weights" else ["score", "proxy"]],
        ROWS.y,
        ROWS[["sex", "place"]],
        sample_weight=WAYS[way].get("sample_weight"),
    )
    decided = reloaded(model).predict(POPULATION)
    assert true_gap(decided) <= 0.1 < true_gap((POPULATION.score > 0).to_numpy())
    assert (decided == POPULATION.y).mean() > 0.78 and "w" not in model.feature_names_in_
    assert any("'place'" in each for each in model.certificate_.warnings) == (way == "weights")


def test_a_regressor_is_fair_in_the_population(reloaded):
    model = fs.SeldonianRegressor(fs.mean_prediction_parity(0.2), y_range=(-7, 7))
    model.fit(ROWS[["score", "proxy"]], ROWS.score, ROWS.sex, sample_weight=ROWS.w)
    assert true_gap(reloaded(model).predict(POPULATION)) <= 0.2 < true_gap(POPULATION.score.to_numpy())


def test_a_plan_allows_for_the_thinning():
    pilot = ROWS[["score", "proxy"]], ROWS.y, ROWS.sex
    assert fs.plan(PARITY, pilot=pilot, sample_weight=ROWS.w).rows > 1.5 * fs.plan(PARITY, pilot=pilot).rows


def test_a_plan_allows_for_max_weight():
    def rows(cap):
        return fs.plan(
            PARITY, pilot=(ROWS[["score", "proxy"]], ROWS.y, ROWS.sex), sample_weight=ROWS.w, max_weight=cap
        ).rows

    def rate(n):
        tables = (survey(int(n), seed) for seed in range(2, 22))
        fits = (
            fs.SeldonianClassifier(PARITY, max_weight=85).fit(
                t[["score", "proxy"]], t.y, t.sex, sample_weight=t.w
            )
            for t in tables
        )
        return np.mean([each.solution_found_ for each in fits])

    assert rows(17) == pytest.approx(rows(None), rel=0.1)
    assert rate(rows(None)) < 0.5 and rate(1.5 * rows(85)) >= 0.8
    with pytest.raises(InputError, match="capped at max_weight, which removes up to"):
        rows(10)


@pytest.mark.parametrize("cap", [None, 17])
def test_a_cap_from_the_rows_is_not_said_to_cover_everyone(cap):
    said = " ".join(audited(sample_weight=ROWS.w, max_weight=cap).explain().split())
    assert ("rare people who weigh more" in said) == (cap is None)


def with_first(value, rows=1):
    return ROWS.w.mask(ROWS.index < rows, value)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sample_weight": with_first(-1)}, "negative, infinite or missing in 1 of"),
        ({"sample_weight": with_first(np.nan)}, "weight 'w' is missing"),
        ({"sample_weight": with_first(1e6)}, "too uneven"),
        ({"sample_weight": ROWS.w * 0}, "all zero"),
        ({"sample_weight": ROWS.w[:9]}, "has 9 rows"),
        ({"sample_weight": "w"}, "the column itself"),
        ({"sample_weight": ROWS.w, "max_weight": 10}, "capped at max_weight, which removes up to 31.5%"),
        ({"max_weight": 20}, "needs sample_weight"),
        (
            {"sample_weight": ROWS.w, "target_shares": SHARES},
            "sample_weight .* cannot be combined with target_shares",
        ),
        ({"sample_weight": ROWS.w, "count": np.ones(len(ROWS))}, "cannot be combined with count"),
        ({"target_shares": {"town": 0.8, "country": 0.1}}, "sum to 1, but they sum to 0.9"),
        ({"target_shares": {"town": 1.2, "country": -0.2}}, "must be positive"),
        ({"target_shares": {"town": 1.0}}, "it lacks 'country'"),
        ({"target_shares": {"town": 0.5, "F": 0.5}}, "not the groups of one sensitive or control column"),
        ({"target_shares": [0.5, 0.5]}, "must give each group's share"),
    ],
)
def test_bad_weights_and_shares_are_named(options, message):
    with pytest.raises(InputError, match=message):
        audited(**options)


def test_a_cap_that_takes_much_from_one_small_group_is_refused():
    """It is under 1% of all the weight."""
    sex = ROWS.sex.mask(ROWS.index < 400, "X")
    with pytest.raises(InputError, match=r"of the weight behind PR\(sex=X\)"):
        audited(
            fs.demographic_parity(0.5),
            sensitive_features=sex,
            sample_weight=with_first(60, 20),
            max_weight=17,
        )


def test_a_cut_off_that_counts_rows_alike_is_refused():
    with pytest.raises(InputError, match="threshold=median counts every row alike"):
        fs.audit(
            None,
            ROWS.score,
            sensitive_features=ROWS.sex,
            constraints=PARITY,
            threshold="median",
            **WAYS["weights"],
        )
    with pytest.raises(InputError, match="selection_rate counts every row alike"):
        fs.SeldonianClassifier(PARITY, selection_rate=0.3).fit(
            ROWS[["score"]], ROWS.y, ROWS.sex, **WAYS["weights"]
        )


@pytest.mark.parametrize("formula", ["TPR(F) >= 0.5", "PR(F) / PR(M) <= 3"])
def test_a_cap_that_takes_much_from_a_measures_few_rows_is_refused(formula):
    """It is under 1% of each group's weight."""
    is_rare = ROWS.score > 2
    weights = 1.0 + 19 * ROWS.index.isin(ROWS.index[is_rare & (ROWS.sex == "F")][:3])
    with pytest.raises(InputError, match=r"of the weight behind T?PR\(sex=F\)"):
        fs.audit(
            ROWS.score > 1.9,
            is_rare,
            sensitive_features=ROWS.sex,
            constraints=formula,
            sample_weight=weights,
            max_weight=2,
        )
    with pytest.raises(InputError, match="of the weight behind"):
        model = fs.SeldonianClassifier(formula, max_weight=2, candidate_ratio=0.1)
        model.fit(ROWS[["score"]], is_rare, ROWS.sex, sample_weight=weights)


def test_a_rate_that_one_heavy_row_would_show_is_not_kept():
    sex = ROWS.sex.mask(ROWS.index < 100, "X")
    certificate = audited(sensitive_features=sex, sample_weight=with_first(300), max_weight=300)
    assert list(certificate.to_dict()["population"]["rates"]) == ["sex=F", "sex=M"]


@pytest.mark.parametrize(
    "edit",
    [
        {"shares": {"town": 0.15, "country": 0.85}},
        {"shares": {"town": 0.85, "country": 0.15, "moon": 0.001}},
        {"shares": {"town": 0.84, "country": 0.14, "moon": 0.02}},
        {"rates": {"sex=F": [0.5, 0.5], "sex=M": [0.5, 0.5]}},
    ],
    ids=str,
)
def test_a_population_that_the_counts_contradict_does_not_verify(problems_in, edit):
    record = audited(target_shares=SHARES).to_dict()
    record["population"] |= edit
    assert "population is stated as" in problems_in(record)
