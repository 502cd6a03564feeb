"""A program written against release 0214152's Python interface. Later releases must pass it unchanged.

They may add to the interface and reword messages, so nothing here asserts that something is absent.
"""

import inspect
import json
import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fair_seldonian as fs

# The tests reuse their rows, which is warned of.
pytestmark = pytest.mark.filterwarnings("ignore::fair_seldonian.GuaranteeWarning")

REQUIRED = inspect.Parameter.empty
METHOD = {"delta": 0.05, "variant": "tight", "inequality": None}
BUILDER = ({"epsilon": 0.1, "groups": None}, {"reference": None, "intersect": False})
# For each callable: the arguments that may go by position, in order, then those that go by keyword only.
SIGNATURES = {
    "SeldonianClassifier": (
        {"constraints": None, **METHOD, "candidate_ratio": 0.4, "estimator": None}
        | {"use_sensitive": False, "pos_label": None, "random_state": 0},
        {},
    ),
    "model.fit": ({"X": REQUIRED, "y": REQUIRED, "sensitive_features": None}, {}),
    "model.predict": ({"X": REQUIRED, "sensitive_features": None}, {}),
    "model.decision_function": ({"X": REQUIRED}, {"sensitive_features": None}),
    "model.predict_proba": ({"X": REQUIRED}, {"sensitive_features": None}),
    "model.save": ({"folder": REQUIRED}, {}),
    "Certificate.from_json": ({"text": REQUIRED}, {}),
    "audit": (
        {"y_true": REQUIRED, "y_pred": REQUIRED},
        {"sensitive_features": REQUIRED, "constraints": REQUIRED, **METHOD}
        | {"pos_label": None, "random_state": 0},
    ),
    "plan": (
        {"constraints": REQUIRED},
        {"shares": None, "pilot": None, "base_rate": 0.5, "accuracy": None, "pos_label": None}
        | {**METHOD, "candidate_ratio": 0.4},
    ),
    "confidence_interval": (
        {"values": REQUIRED, "delta": REQUIRED, "inequality": REQUIRED},
        {"random_state": 0},
    ),
    "parse_constraint": ({"text": REQUIRED}, {}),
    "load_model": ({"folder": REQUIRED}, {"trusted": ()}),
    "make_synthetic": (
        {},
        {"rows": 40_000, "features": 5, "group_share": 0.5, "base_rates": (0.45, 0.65)}
        | {"noise": 1.0, "seed": 0},
    ),
    "demographic_parity": BUILDER,
    "equal_opportunity": BUILDER,
    "predictive_equality": BUILDER,
    "equalized_odds": BUILDER,
    "predictive_parity": BUILDER,
    "error_rate_parity": BUILDER,
    "error_rate": (BUILDER[0], {"intersect": False}),
    "disparate_impact": ({"ratio": 0.8, "groups": None}, BUILDER[1]),
}
KEYS = {
    "": "format_version kind passed predicted_bound actual_bound delta variant inequality approximate seed "
    "attempts rows labels constraints measures groups comparisons spending accuracy model notes warnings "
    "reasons advice digests versions evidence",
    "measures": "name kind group events rows rate",
    "groups": "group rows tp fp tn fn",
    "comparisons": "text estimate passed share method",
    "spending": "share on",
    "accuracy": "model unconstrained majority",
    "digests": "data model",
    "versions": "python fair-seldonian-pipeline numpy scipy pandas scikit-learn",
    "evidence": "constraints complete chains preference fallback unconstrained columns strata cells counts",
}

# 1,000 decisions in each group, as counts of TP, FP, TN and FN.
CELLS = {"a": (400, 100, 300, 200), "b": (300, 150, 500, 50)}
LOG = pd.DataFrame(
    [
        (group, label, decision)
        for group, counts in CELLS.items()
        for (label, decision), count in zip([(1, 1), (0, 1), (0, 0), (1, 0)], counts, strict=True)
        for _ in range(count)
    ],
    columns=["g", "y", "decision"],
).assign(h=["u", "v"] * 1000, k=["p", "q", "r", "r"] * 500)


class Foreign(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_, self.inner_ = np.array([0, 1]), LogisticRegression().fit(X, y)
        return self

    def predict_proba(self, X):
        return self.inner_.predict_proba(X)

    def predict(self, X):
        return self.inner_.predict(X)


def audited(constraints, columns="g", **options):
    return fs.audit(LOG.y, LOG.decision, sensitive_features=LOG[columns], constraints=constraints, **options)


def groups_of(certificate):
    return {each["group"] for each in certificate.to_dict()["measures"]}


def subset(found, wanted):
    return {key: found[key] for key in wanted} == wanted


@pytest.fixture(scope="module")
def data():
    table = fs.make_synthetic(rows=3000, seed=214)
    return table.drop(columns="label"), table.label, table.group


@pytest.fixture(scope="module")
def model(data):
    return fs.SeldonianClassifier(fs.demographic_parity(0.15)).fit(*data)


@pytest.mark.parametrize("name", SIGNATURES)
def test_arguments_keep_their_names_places_and_defaults(name):
    owner, _, member = name.rpartition(".")
    owners = {"": fs, "model": fs.SeldonianClassifier(), "Certificate": fs.Certificate}
    signature = inspect.signature(getattr(owners[owner], member))
    positional, keyword = SIGNATURES[name]
    everything = positional | keyword
    # Each value is its argument's name, so binding shows where it lands.
    wanted = {key: key for key in everything}
    assert signature.bind(*positional, **{key: key for key in keyword}).arguments == wanted
    assert signature.bind(**wanted).arguments == wanted
    defaults = {key: value for key, value in everything.items() if value is not REQUIRED}
    assert {key: signature.parameters[key].default for key in defaults} == defaults
    signature.bind(**{key: key for key in everything if key not in defaults})


def test_public_names():
    names = {name for name in SIGNATURES if "." not in name}
    names |= {"Certificate", "GuaranteeWarning", "Inequality", "InputError", "NoSolutionFound", "load_adult"}
    assert names <= set(fs.__all__)
    assert issubclass(fs.InputError, ValueError)
    assert issubclass(fs.NoSolutionFound, RuntimeError)
    assert issubclass(fs.GuaranteeWarning, UserWarning)


def test_adult():
    table = fs.load_adult()
    assert set(table.income) == {"<=50K", ">50K"}
    assert set(table.sex) == {"Female", "Male"}
    assert {"Black", "White"} <= set(table.race)
    X = table[:4000].drop(columns="income")
    model = fs.SeldonianClassifier(fs.demographic_parity(0.1), pos_label=">50K")
    assert set(model.fit(X, table.income[:4000], sensitive_features=X.sex).predict(X)) == {"<=50K", ">50K"}


def test_synthetic():
    assert fs.make_synthetic().shape == (40_000, 7)
    options = {"rows": 5000, "features": 2, "group_share": 0.3, "base_rates": (0.2, 0.7), "noise": 0}
    table = fs.make_synthetic(**options, seed=1)
    assert list(table) == ["x0", "x1", "group", "label"]
    assert table.group.mean() == pytest.approx(0.3, abs=0.03)
    assert list(table.groupby("group").label.mean()) == pytest.approx([0.2, 0.7], abs=0.04)
    assert table.x1.nunique() == 2
    assert table.equals(fs.make_synthetic(**options, seed=1))
    assert not table.equals(fs.make_synthetic(**options, seed=2))


def test_a_certified_model_decides(model, data):
    X, y, _ = data
    decisions = model.predict(X)
    assert model.solution_found_ is True
    assert list(model.classes_) == [0, 1]
    assert (decisions == y).mean() > 0.75
    assert np.array_equal(model.decision_function(X) > 0, decisions)
    assert np.array_equal(model.predict_proba(X).argmax(axis=1), decisions)
    assert np.array_equal(model.predict(X[X.columns[::-1]]), decisions)
    assert np.array_equal(model.predict(X.assign(group=1 - X.group)), decisions)
    assert np.array_equal(clone(model).fit(*data).predict(X), decisions)


def test_certificate(model):
    certificate = model.certificate_
    record = certificate.to_dict()
    assert isinstance(certificate, fs.Certificate)
    assert certificate.passed is True
    assert certificate.actual_bound == record["actual_bound"] < 0.01
    assert certificate.predicted_bound == record["predicted_bound"]
    assert "PR(group=0)" in certificate.explain()
    assert json.loads(certificate.to_json()) == record
    assert fs.Certificate.from_json(certificate.to_json()).to_dict() == record
    for part, keys in KEYS.items():
        found = record[part] if part else record
        assert set(keys.split()) <= set(found[0] if isinstance(found, list) else found), part
    assert record["format_version"] >= 1
    assert subset(record, {"kind": "train", "passed": True, "delta": 0.05, "variant": "tight", "seed": 0})
    assert subset(record, {"inequality": "exact", "approximate": False})
    assert subset(record["rows"], {"total": 3000, "candidate": 1200, "safety": 1800})
    assert subset(record["labels"], {"negative": "0", "positive": "1"})
    assert record["constraints"] == ["abs(PR(group=0) - PR(group=1)) <= 0.15"]
    assert sum(each["share"] for each in record["spending"]) <= 0.05 + 1e-12
    right = sum(each["tp"] + each["tn"] for each in record["groups"])
    assert record["accuracy"]["model"] == pytest.approx(right / 1800)


def test_the_default_constraint_on_arrays(data):
    X, y, group = (each.to_numpy() for each in data)
    record = fs.SeldonianClassifier().fit(X[:, :5], y, group).certificate_.to_dict()
    assert [(each["kind"], each["group"][-1]) for each in record["measures"]] == [("TP", "1"), ("TP", "0")]
    assert "<= 0.25 * TP(" in record["constraints"][0]


@pytest.mark.parametrize("variant", ["base", "mod", "const", "bound", "opt"])
def test_published_variants(variant, data):
    record = fs.SeldonianClassifier("ERR <= 0.3", variant=variant).fit(*data).certificate_.to_dict()
    assert subset(record, {"passed": True, "variant": variant, "inequality": "hoeffding"})
    share = 0.05 if variant in ("const", "opt") else 0.025
    width = math.sqrt(math.log(2 / share) / (2 * 1800))
    assert record["actual_bound"] == pytest.approx(record["measures"][0]["rate"] + width - 0.3)


def test_every_parameter_by_position(data):
    X, y, group = data
    X, constraints = X.drop(columns="group"), [fs.demographic_parity(0.3), "ERR <= 0.35"]
    inequality, estimator = fs.Inequality.EMPIRICAL_BERNSTEIN, LogisticRegression()
    model = fs.SeldonianClassifier(constraints, 0.1, "opt", inequality, 0.5, estimator, True, "good", 7)
    record = model.fit(X, y.map({0: "poor", 1: "good"}), group).certificate_.to_dict()
    assert subset(record, {"delta": 0.1, "variant": "opt", "inequality": "empirical_bernstein", "seed": 7})
    assert record["rows"]["candidate"] == 1500
    assert len(record["constraints"]) == 2
    assert list(model.classes_) == ["good", "poor"]  # sorted: see CHANGELOG.md
    assert not hasattr(estimator, "coef_")
    decisions = model.predict(X, group)
    assert np.array_equal(model.predict(X.assign(group=group)), decisions)
    assert np.array_equal(model.decision_function(X, sensitive_features=group) > 0, decisions == "poor")
    assert np.array_equal(model.predict_proba(X, sensitive_features=group)[:, 0] > 0.5, decisions == "good")
    with pytest.raises(fs.InputError):
        model.predict(X, sensitive_features=group + 5)


@pytest.mark.parametrize(("rows", "candidates"), [(500, 200), (1500, 400), (3000, 600)])
def test_automatic_split(rows, candidates, data):
    model = fs.SeldonianClassifier("ERR <= 0.4", candidate_ratio="auto").fit(*(each[:rows] for each in data))
    assert model.certificate_.to_dict()["rows"]["candidate"] == candidates


def test_text_and_missing_features(data):
    X, y, group = data
    X = pd.DataFrame({"job": np.where(X.x1 + X.x2 > 0, "Care", "Trade"), "pay": X.x3.mask(X.x0 > 2)})
    model = fs.SeldonianClassifier("ERR <= 0.4").fit(X, y, group)
    new = pd.DataFrame({"job": ["Care", " CARE ", "Trade", "unseen"], "pay": [0, 0, 0, np.nan]})
    scores = model.decision_function(new)
    assert scores[0] == scores[1] > scores[2]
    assert np.isfinite(scores[3])


def test_no_solution_found(data, tmp_path):
    model = fs.SeldonianClassifier("ERR <= 0.01").fit(*data)
    assert model.solution_found_ is False
    assert model.certificate_.passed is False
    assert model.certificate_.to_dict()["reasons"]
    for method in (model.predict, model.predict_proba, model.decision_function):
        with pytest.raises(fs.NoSolutionFound):
            method(data[0])
    with pytest.raises(fs.NoSolutionFound):
        model.save(tmp_path / "model")


@pytest.mark.parametrize(
    "options", [{"delta": 1}, {"delta": 1e-7}, {"variant": "?"}, {"inequality": "?"}, {"constraints": "PR <"}]
)
def test_bad_settings(options, data):
    with pytest.raises(fs.InputError):
        fs.SeldonianClassifier(**options).fit(*data)


def test_text_labels_need_pos_label(data):
    X, y, group = data
    with pytest.raises(fs.InputError):
        fs.SeldonianClassifier().fit(X, y.map({0: "poor", 1: "good"}), group)


def test_attempts_are_counted_and_warned_of():
    table = fs.make_synthetic(rows=500, seed=214_152)

    def attempts(seed):
        model = fs.SeldonianClassifier("ERR <= 0.4", random_state=seed)
        return model.fit(table[["x1", "x2"]], table.label, table.group).certificate_.to_dict()["attempts"]

    assert [attempts(0), attempts(0)] == [1, 1]
    with pytest.warns(fs.GuaranteeWarning):
        assert attempts(1) == 2


def test_save_and_load(model, data, tmp_path):
    model.save(str(tmp_path / "model"))
    loaded = fs.load_model(tmp_path / "model")
    assert isinstance(loaded, fs.SeldonianClassifier)
    assert np.array_equal(loaded.predict(data[0]), model.predict(data[0]))
    assert loaded.certificate_.to_dict() == model.certificate_.to_dict()
    for name in ("model.json", "certificate.json"):
        path = tmp_path / "model" / name
        text = path.read_bytes()
        assert json.loads(text)["format_version"] >= 1
        path.write_text(json.dumps(json.loads(text) | {"format_version": 10**6}))
        with pytest.raises(fs.InputError):
            fs.load_model(tmp_path / "model")
        path.write_bytes(text)


def test_a_pipeline_picks_columns_by_name_and_is_saved(data, tmp_path):
    pipeline = make_pipeline(make_column_transformer((StandardScaler(), ["x1", "x2"])), LogisticRegression())
    model = fs.SeldonianClassifier("ERR <= 0.4", estimator=pipeline).fit(*data)
    model.save(folder=tmp_path / "model")
    assert (tmp_path / "model" / "estimator.skops").is_file()
    assert np.array_equal(fs.load_model(folder=tmp_path / "model").predict(data[0]), model.predict(data[0]))


def test_a_foreign_class_loads_only_if_trusted(data, tmp_path):
    model = fs.SeldonianClassifier("ERR <= 0.4", estimator=Foreign()).fit(*data)
    model.save(tmp_path / "model")
    with pytest.raises(fs.InputError):
        fs.load_model(tmp_path / "model")
    loaded = fs.load_model(tmp_path / "model", trusted=[f"{Foreign.__module__}.Foreign"])
    assert np.array_equal(loaded.predict(data[0]), model.predict(data[0]))


def test_measures():
    wanted = {"TP": (400, 1000), "FP": (100, 1000), "TN": (300, 1000), "FN": (200, 1000)}
    wanted |= {"PR": (500, 1000), "NR": (500, 1000), "ACC": (700, 1000), "ERR": (300, 1000)}
    wanted |= {"TPR": (400, 600), "FNR": (200, 600), "FPR": (100, 400), "TNR": (300, 400)}
    wanted |= {"PPV": (400, 500), "NPV": (300, 500)}
    record = audited("; ".join(f"{kind}(a) <= 0.9" for kind in wanted)).to_dict()
    assert {each["kind"]: (each["events"], each["rows"]) for each in record["measures"]} == wanted
    assert all(each["rate"] == each["events"] / each["rows"] for each in record["measures"])
    assert subset(record["groups"][0], {"group": "g=a", "tp": 400, "fp": 100, "tn": 300, "fn": 200})
    assert subset(record["accuracy"], {"model": 0.75, "majority": 0.525})


@pytest.mark.parametrize(
    ("name", "kinds", "met", "broken"),
    [
        ("demographic_parity", {"PR"}, 0.1, 0.05),
        ("disparate_impact", {"PR"}, 0.8, 0.9),
        ("equal_opportunity", {"TPR"}, 0.27, 0.19),
        ("predictive_equality", {"FPR"}, 0.1, 0.019),
        ("equalized_odds", {"TPR", "FPR"}, 0.27, 0.15),
        ("predictive_parity", {"PPV"}, 0.2, 0.13),
        ("error_rate_parity", {"ERR"}, 0.15, 0.1),
        ("error_rate", {"ERR"}, 0.35, 0.3),
    ],
)
def test_builders(name, kinds, met, broken):
    builder = getattr(fs, name)
    certificate = audited(builder(met, ["a", "b"]))
    assert certificate.passed
    assert {each["kind"] for each in certificate.to_dict()["measures"]} == kinds
    assert not audited(builder(broken)).passed


def test_builder_options():
    parity, both = fs.demographic_parity, ["g", "h"]
    assert groups_of(audited(parity(groups=["p", "q"]), "k")) == {"k=p", "k=q"}
    assert len(audited(parity(), "k").to_dict()["constraints"]) == 3
    against = audited(parity(reference="r"), "k").to_dict()["constraints"]
    assert against == [f"abs(PR(k={each}) - PR(k=r)) <= 0.1" for each in "pq"]
    assert groups_of(audited(parity(), both)) == {"g=a", "g=b", "h=u", "h=v"}
    assert len(audited(parity(intersect=True), both).to_dict()["constraints"]) == 6
    named = parity(groups=[{"g": "a", "h": "u"}, {"g": "a", "h": "v"}], intersect=True)
    assert groups_of(audited(named, both)) == {"g=a, h=u", "g=a, h=v"}
    assert groups_of(audited(parity(groups=["a"], intersect=True), both)) == {"g=a, h=u", "g=a, h=v"}


def test_formulas():
    postfix = "TP(1) TP(0) - abs 0.25 TP(1) * -"
    default = fs.parse_constraint(postfix)
    assert str(default) == "abs(TP(1) - TP(0)) <= 0.25 * TP(1)"
    assert fs.parse_constraint(text=str(default)).postfix == postfix
    for formula, estimate in {
        "min(PR(a), PR(b)) ^ 2 + max(ERR(a), ERR(b)) / 2 <= 1": 0.45**2 + 0.15 - 1,
        'PR(g="a", h=u) * 2 >= 0.5': -0.5,
        "PR(a) PR(b) ERR max:3 neg": -0.5,
        "PR(a) PR(b) ERR min:3 neg": -0.25,
    }.items():
        record = audited(fs.parse_constraint(formula), ["g", "h"], variant="opt").to_dict()
        assert record["comparisons"][0]["estimate"] == pytest.approx(estimate)


def test_audit():
    words = {0: "no", 1: "yes"}
    options = {"sensitive_features": LOG.g, "constraints": "ERR <= 0.3", "pos_label": "yes", "delta": 0.1}
    options |= {"variant": "opt", "inequality": "hoeffding", "random_state": 3}
    for decisions in (LOG.decision.map(words), LOG.decision == 1):
        certificate = fs.audit(y_true=LOG.y.map(words), y_pred=decisions, **options)
        assert certificate.passed
        assert certificate.predicted_bound is None
        assert certificate.actual_bound == pytest.approx(0.25 + math.sqrt(math.log(20) / 4000) - 0.3)
        assert subset(certificate.to_dict(), {"kind": "audit", "delta": 0.1, "variant": "opt", "seed": 3})
    with pytest.raises(fs.InputError):
        fs.audit(LOG.y, LOG.decision == 1, **options | {"pos_label": 0})


def test_an_unknown_measure_fails():
    certificate = fs.audit(LOG.y, LOG.y * 0, sensitive_features=LOG.g, constraints="PPV >= 0.1")
    assert not certificate.passed
    assert certificate.actual_bound == math.inf
    assert certificate.to_dict()["actual_bound"] is None


def test_the_t_test_is_approximate():
    with pytest.warns(fs.GuaranteeWarning):
        assert audited("ERR <= 0.3", inequality="t_test").to_dict()["approximate"] is True


@pytest.mark.parametrize(
    ("name", "alias", "half_width", "tolerance"),
    [
        ("exact", "EXACT", 0.0134, 5e-5),
        ("betting", "BETTING", 0.016, 4e-3),
        ("empirical_bernstein", "EMPIRICAL_BERNSTEIN", 0.0250, 5e-5),
        ("hoeffding", "HOEFFDING_INEQUALITY", 0.0304, 5e-5),
        ("t_test", "T_TEST", 0.0132, 5e-5),
    ],
)
def test_inequalities(name, alias, half_width, tolerance):
    values = [1] * 200 + [0] * 1800
    low, high = fs.confidence_interval(values, 0.05, name)
    assert (high - low) / 2 == pytest.approx(half_width, abs=tolerance)
    for same in (alias, fs.Inequality[alias], fs.Inequality(name)):
        assert fs.confidence_interval(values, 0.05, same, random_state=0) == (low, high)
    assert fs.confidence_interval([], 0.05, name) == (-math.inf, math.inf)


def test_confidence_interval():
    exact = fs.confidence_interval(values=[1] * 3 + [0] * 7, delta=0.1, inequality="exact")
    assert exact == pytest.approx(tuple(stats.binomtest(3, 10).proportion_ci(0.9)))
    values = np.linspace(0, 1, 200)
    first, second = (fs.confidence_interval(values, 0.05, "betting", random_state=seed) for seed in (0, 1))
    assert first != second
    with pytest.raises(fs.InputError):
        fs.confidence_interval(values, 0.05, "exact")


def test_plan_from_shares():
    parity, shares = fs.demographic_parity(0.1), {"Female": 0.3, "Male": 0.7}
    plan = fs.plan(parity, shares=shares)
    assert 300 < plan.rows < 5000
    assert f"{plan.rows:,}" in plan.explain()
    options = {"base_rate": {"Female": 0.3, "Male": 0.4}, "accuracy": 0.85, "delta": 0.01}
    options |= {"variant": "base", "inequality": "hoeffding", "candidate_ratio": 0.5}
    assert fs.plan(constraints=parity, shares=shares, **options).rows > 3 * plan.rows


def test_plan_from_a_pilot(data):
    X, y, group = data
    pilot = (X, y.map({0: "poor", 1: "good"}), group)
    assert 100 <= fs.plan("ERR <= 0.22", pilot=pilot, pos_label="good").rows < 5000
    assert fs.plan("ERR <= 0.01", pilot=pilot, pos_label="good").rows is None
