"""What raises the alarm, what does not, and what the monitor says."""

import base64

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom, binomtest

import fair_seldonian as fs
from fair_seldonian import GuaranteeWarning, InputError, Monitor
from fair_seldonian.constraints.resolution import bind
from fair_seldonian.data import sample
from fair_seldonian.guarantee import sequential
from fair_seldonian.guarantee.expression import estimands_in, worst_of
from fair_seldonian.guarantee.groups import Strata
from fair_seldonian.guarantee.rows import rows_for
from fair_seldonian.guarantee.statistics import SufficientStatistics

PARITY = fs.demographic_parity(0.05)


def words(monitor):
    return " ".join(monitor.explain().split())


def test_a_jump_is_found_named_and_dated_and_the_alarm_stays(week, updated):
    monitor = updated(Monitor(PARITY), *(week(seed, 0.01) for seed in range(6)))
    assert monitor.alarm is False
    assert "No alarm after 6 batches" in words(
        monitor
    ) and "does not show that the constraints hold" in words(monitor)
    assert "certif" not in (monitor.explain() + monitor.to_html()).lower()
    updated(monitor, week(6, 0.2), *(week(seed) for seed in range(7, 20)))
    assert monitor.alarm is True and monitor.history.alarm.tolist() == [False] * 6 + [True] * 14
    assert monitor.history.log10_evidence.iloc[-1] < np.log10(20)
    assert "(abs(PR(sex=Female) - PR(sex=Male)) <= 0.05). It probably began in batch 7 " in words(monitor)
    assert "Alarm, raised at batch 7" in monitor.to_html()


def test_only_the_broken_comparisons_are_named():
    random, monitor = np.random.default_rng(0), Monitor(fs.disparate_impact())
    groups = random.choice(["a", "b", "c"], 6000)
    monitor.update(None, random.random(6000) < np.where(groups == "c", 0.2, 0.5), sensitive_features=groups)
    named = words(monitor).split("Broken: ")[1:]
    assert len(named) == 2 and all(line.startswith("the selection rate of group=c must") for line in named)


@pytest.mark.parametrize(("first", "second"), [(0.25, 0.2), (0.05, 0.0), (1.0, 0.95), (0.6, 0.55)])
def test_a_batchs_factor_has_a_mean_of_at_most_one_on_the_line(first, second):
    """Over every outcome of groups of six and five rows, for each stake."""
    comparison = bind("PR(a) - PR(b) <= 0.05", strata := Strata(("g",), (("a",), ("b",))), None)[0]
    watched, stratum = sequential.Watched.of(list(comparison), ()), np.repeat([0, 1], [6, 5])
    measures = estimands_in(worst_of(list(comparison)))
    chances, mean = np.where(stratum, second, first), 0
    for outcome in range(2**11):
        decisions = (outcome >> np.arange(11)) % 2 == 1
        rows = rows_for(measures, stratum, np.zeros(11, dtype=int), decisions[None])
        gains = watched.gains(SufficientStatistics.of(strata, rows))
        mean = mean + binom.pmf(decisions, 1, chances).prod() * np.exp(gains)
    assert gains.all() and (mean <= 1).all() and mean.ravel() == pytest.approx(1)


def test_beside_another_family_five_rows_of_each_group_have_no_say():
    strata = Strata(("g", "h"), (("a", "x"), ("b", "y")))
    comparisons = bind(["PR(g=a) - PR(g=b) <= 0.05", "PR(h=x) - PR(h=y) <= 0.05"], strata, None)[0]
    watched, stratum = sequential.Watched.of(list(comparisons), ()), np.repeat([0, 1], 30)
    measures = estimands_in(worst_of(list(comparisons)))

    def gains(approved):
        rows = rows_for(measures, stratum, np.zeros(60, dtype=int), (np.arange(60) == approved)[None])
        return watched.gains(SufficientStatistics.of(strata, rows))[:, 0]

    is_held_out = np.array([gains(row) == gains(None) for row in range(60)])
    assert is_held_out.reshape(2, 30, 2).sum(axis=1).tolist() == [[5, 5], [5, 5]]
    assert (is_held_out[:, 0] != is_held_out[:, 1]).sum() >= 5


def test_the_weights_over_time_and_hypotheses_sum_to_at_most_one(week, updated):
    log_wealth = None
    for number in range(1, 400):
        log_wealth = sequential.advanced(log_wealth, np.zeros((1, 1)), number)
        assert log_wealth[0, 0] < 0
    assert np.exp(log_wealth[0, 0]) > 0.75
    batch = week(0).assign(race=np.resize(["a", "b", "c"], 2000))
    monitor = Monitor(fs.demographic_parity(min_share=0.2, intersect="both"))
    monitor.update(None, batch.approved, sensitive_features=batch[["race", "sex"]])
    # No combination is large enough, and that family's third stays unspent.
    assert monitor._state.scope.watched.weights.tolist() == pytest.approx([1 / 18] * 6 + [1 / 6] * 2)


def false_alarms(runs):
    """Twelve small batches on the line, whose shares and rates drift, and whose rows come sorted by decision."""
    alarms = 0
    for seed in range(runs):
        random, monitor = np.random.default_rng(seed), Monitor(PARITY, alpha=0.2)
        for number in range(12):
            groups = random.random(600) < 0.2 + 0.05 * number
            decisions = random.random(600) < 0.3 + 0.03 * number + 0.05 * groups
            order = np.argsort(decisions, kind="stable")
            monitor.update(None, decisions[order], sensitive_features=groups[order])
        alarms += monitor.alarm
    return alarms


@pytest.mark.slow
def test_false_alarms_stay_within_alpha(monkeypatch):
    assert binomtest(false_alarms(150), 150, 0.2, "greater").pvalue > 0.001
    # The check can fail: a monitor that leaves the rows in their order trips it.
    monkeypatch.setattr(sample, "shuffled_order", lambda n, seed: np.arange(n))
    assert binomtest(false_alarms(40), 40, 0.2, "greater").pvalue < 0.001


def test_the_order_of_a_batchs_rows_is_not_its_own(week, updated):
    """Sorted in opposite ways, the blocks would be far too varied, and a plain breach would be missed."""
    batch = week(0, 0.13, 4000)
    ordered = batch.iloc[
        np.argsort(np.where(batch.sex == "Male", batch.approved, -batch.approved), kind="stable")
    ]
    evidence = [updated(Monitor(PARITY), each).history.log10_evidence[0] for each in (batch, ordered)]
    assert evidence[0] > 3 and evidence[1] == pytest.approx(evidence[0], rel=0.15)


@pytest.mark.parametrize(
    ("constraint", "cause"),
    [
        ("PR(Female) * PR(Male) <= 0.1", "not linear"),
        ("abs(PR(Female) - PR) <= 0.1", "rows overlap"),
        ("abs(TPR(Female) - PR(Female)) <= 0.1", "rows overlap"),
        ("PR(Female) - PR(Female) <= 0.1", "no decision can change it"),
    ],
)
def test_what_it_cannot_watch_is_refused_at_the_start(constraint, cause):
    with pytest.raises(InputError, match=f"cannot watch .*{cause}"):
        Monitor([PARITY, constraint])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"alpha": 0}, "alpha must"),
        ({"alpha": "0.05"}, "alpha must"),
        ({"pos_label": np.nan}, "pos_label must be one value"),
        ({"threshold": "median"}, "median moves"),
        ({"y_range": (0, 1)}, "classifier's decisions"),
        ({"constraints": fs.mae_parity(1)}, "needs the range"),
    ],
)
def test_bad_settings_are_refused_at_the_start(options, cause):
    with pytest.raises(InputError, match=cause):
        Monitor(**{"constraints": PARITY} | options)


def test_a_refused_batch_changes_nothing(week, updated):
    batch = week(0).assign(race=np.resize(["a", "b"], 2000))
    overlapping = Monitor("PR(Female) - PR(a) <= 0.1")
    with pytest.raises(InputError, match="rows overlap"):
        overlapping.update(None, batch.approved, sensitive_features=batch[["sex", "race"]])
    with pytest.raises(InputError, match="labels for TPR"):
        updated(Monitor(fs.equal_opportunity()), batch)
    assert overlapping.explain().startswith("No batch yet") and "No batch yet" in overlapping.to_html()
    monitor, later = updated(Monitor(PARITY), batch), week(1)
    before = monitor.explain()
    for decisions, groups, cause in (
        (later.approved * 2, later.sex, "3 classes"),
        (later.approved, later.sex.where(later.index > 0), "missing"),
        (later.approved, later.sex.rename("gender"), "no single column for 'sex'"),
        (later.approved, None, "reads the sensitive columns 'sex'"),
        (later.approved[:5], later.sex, "2,000 rows"),
        (None, later.sex, "y_pred is None"),
    ):
        with pytest.raises(InputError, match=cause):
            monitor.update(None, decisions, sensitive_features=groups)
    assert monitor.explain() == before


def test_a_new_group_is_reported_and_a_new_spelling_is_not(week, updated):
    monitor, later = updated(Monitor(PARITY, missing_groups="keep"), week(0)), week(1)
    updated(monitor, later.assign(sex=later.sex.str.upper()))
    assert monitor.history["PR(sex=Male)"][1] == pytest.approx(
        later.approved[later.sex == "Male"].mean(), abs=1e-4
    )
    third = week(2)
    third.loc[:99, "sex"], third.loc[100:109, "sex"] = "Other", None
    with pytest.warns(GuaranteeWarning, match=r"New, and so in no comparison: sex=Other \(from batch 3\)"):
        updated(monitor, third)
    assert "sex=Other" in monitor.to_html() and "10 of 2,000 rows have no sex recorded" in words(monitor)
    assert monitor.history["share:sex=Other"].tolist() == [0, 0, 0.05]


def test_a_later_batch_may_lack_a_group_or_a_class(week):
    monitor, batch = Monitor(fs.equal_opportunity(), pos_label="yes"), week(0)
    said = batch.approved.map({0: "no", 1: "yes"})
    monitor.update(said[::-1].to_numpy(), said, sensitive_features=batch.sex)
    monitor.update(["no"] * 3, ["No"] * 3, sensitive_features=["Male"] * 3)
    monitor.update(["yes"] * 6, ["yes", "no"] * 3, sensitive_features=["Male"] * 6)
    assert monitor.history["TPR(sex=Male)"].tolist()[1:] == pytest.approx([np.nan, 0.5], nan_ok=True)
    assert "no evidence about it: TPR(sex=Female) in 2 of 3" in words(monitor) and not monitor.alarm


def test_scores_are_cut_and_each_person_counts_once(week):
    batch, monitor = week(0), Monitor(PARITY, threshold=55_000)
    monitor.update(None, batch.income, sensitive_features=batch.sex, cluster=batch.index // 4)
    monitor.update(None, week(1).income / 10, sensitive_features=batch.sex)
    assert monitor.history.rows.tolist() == [500, 2000]
    assert monitor.history["PR(sex=Male)"].tolist() == pytest.approx([0.29, 0], abs=0.08)


def test_drift_is_described_and_raises_no_alarm(week):
    monitor = Monitor(PARITY)
    for seed, (shift, job) in enumerate([(0, "a"), (0, "a"), (9000, "b")]):
        batch = week(seed)[lambda each, seed=seed: (each.sex == "Male") | (each.index % 4 < (4, 4, 1)[seed])]
        X = pd.DataFrame(
            {"income": batch.income + shift, "job": job, "email": [f"{seed}-{n}@x.org" for n in batch.index]}
        )
        monitor.update(None, batch.approved, sensitive_features=batch.sex, X=X)
    drift = monitor.history.filter(like="drift").set_index(monitor.history.batch)
    assert list(drift) == ["group_drift:sex", "feature_drift:income", "feature_drift:job"]
    assert drift.loc[2].max() < 0.06 and drift.loc[3].tolist() == pytest.approx([0.3, 0.383, 1], abs=0.04)
    assert not monitor.alarm and "job 100%; income" in words(monitor)


def test_a_regressors_errors_are_watched():
    random, monitor = np.random.default_rng(0), Monitor(fs.mean_error_parity(0.1), y_range=(0, 4))
    for bias in (0, 0, 0.3):
        groups, labels = random.choice(["a", "b"], 1000), random.uniform(1, 3, 1000)
        predictions = labels + random.uniform(-0.5, 0.5, 1000) + bias * (groups == "a")
        monitor.update(labels, predictions, sensitive_features=groups)
    assert monitor.history.alarm.tolist() == [False, False, True]
    assert monitor.history["ME(group=a)"][2] == pytest.approx(
        (predictions - labels)[groups == "a"].mean(), abs=1e-4
    )
    assert (
        "Mean error in each batch"
        in base64.b64decode(monitor.to_html().split("base64,")[1].split('"')[0]).decode()
    )
    with pytest.raises(InputError, match="outside the declared range"):
        monitor.update(labels, predictions + 2, sensitive_features=groups)


@pytest.mark.filterwarnings("ignore::fair_seldonian.GuaranteeWarning")
def test_a_certified_model_brings_its_constraints_and_decides(make_loans, tmp_path):
    model = fs.SeldonianClassifier(fs.demographic_parity(0.1)).fit(*make_loans(4000))
    X, _, sex = make_loans(3000, seed=1)
    monitor = Monitor(model).update(None, X=X.assign(sex=sex))
    assert monitor.history["PR(sex=Male)"][0] == pytest.approx(
        model.predict(X)[sex == "Male"].mean(), abs=1e-4
    )
    monitor.save(tmp_path / "m.json")
    X, _, sex = make_loans(3000, seed=2)
    X["income"] += 15_000 * (sex == "Male")
    with pytest.raises(InputError, match="model=model"):
        fs.load_monitor(tmp_path / "m.json").update(None, X=X, sensitive_features=sex)
    assert (
        not monitor.alarm
        and fs.load_monitor(tmp_path / "m.json", model=model).update(None, X=X, sensitive_features=sex).alarm
    )
    other = fs.SeldonianClassifier(fs.demographic_parity(0.2)).fit(*make_loans(4000))
    with pytest.raises(InputError, match="not the model"):
        fs.load_monitor(tmp_path / "m.json", model=other)
    with pytest.raises(fs.NoSolutionFound):
        Monitor(fs.SeldonianClassifier("ERR <= 0").fit(*make_loans(400)))


@pytest.mark.filterwarnings("ignore::fair_seldonian.GuaranteeWarning")
def test_a_certified_regressor_is_watched_within_its_clipping():
    table = fs.make_synthetic(task="regression", rows=12_000)
    X, y = table.drop(columns="label"), table.label
    model = fs.SeldonianRegressor(fs.mean_error_parity(0.2), y_range=(0, 4)).fit(
        X[:8000], y[:8000], X.group[:8000]
    )
    monitor = Monitor(model).update(y[8000:10_000], X=X[8000:10_000])
    assert not monitor.alarm
    assert monitor.update(
        (y + 0.8 * (X.group == 1)).clip(0, 4)[10_000:] * (X.group[10_000:] == 1), X=X[10_000:]
    ).alarm


def test_users_text_stays_text_on_the_page(week):
    batch = week(0).replace({"Male": "<script>$x^$", "Female": "_f"})
    page = (
        Monitor(PARITY).update(None, batch.approved, sensitive_features=batch.sex, name="<b>1</b>").to_html()
    )
    assert "<script>" not in page and "<b>" not in page and "&lt;b&gt;1" in page


def test_one_column_is_not_watched_as_both_labels_and_decisions(week):
    batch = week(0)
    with pytest.raises(InputError, match="'approved' is given as both"):
        Monitor(fs.equal_opportunity()).update(batch.approved, batch.approved, sensitive_features=batch.sex)
