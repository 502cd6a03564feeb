import copy
import hashlib
import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import fair_seldonian as fs
from fair_seldonian import Certificate, InputError, SeldonianClassifier
from fair_seldonian.flows.cli import main

pytestmark = pytest.mark.filterwarnings("ignore:These rows have had")
PARITY = fs.demographic_parity(0.1)


@pytest.fixture(scope="module")
def model(make_scored):
    return SeldonianClassifier(PARITY, score_column="score", costs={"FP": 2, "FN": 1}).fit(*make_scored())


@pytest.fixture
def refusal(tmp_path, capsys):
    """Why `verify` rejects a saved model whose certificate is replaced by this record."""

    def refusal(record, model):
        model.save(folder := tmp_path / "edited")
        document = json.loads((folder / "model.json").read_text())
        content = json.dumps(record | {"digests": model.certificate_.to_dict()["digests"]}).encode()
        document["files"]["certificate.json"] = hashlib.sha256(content).hexdigest()
        (folder / "certificate.json").write_bytes(content)
        (folder / "model.json").write_text(json.dumps(document))
        assert main(["verify", f"model={folder}"]) == 2
        return capsys.readouterr().err

    return refusal


def test_the_table_runs_from_the_users_rule_to_parity(model):
    table = model.alternatives_
    gaps = table["PR(sex=Male)"] - table["PR(sex=Female)"]
    assert (table.changed[0], table.certified[0]) == (0, False)
    assert table.changed.is_monotonic_increasing
    assert gaps[0] > 0.15 > 0.02 > gaps.abs().min()
    assert gaps.diff().abs().max() < 0.03
    assert np.allclose(table.g, gaps.abs() - 0.1)
    assert table.returned.idxmax() == table.certified.idxmax()


@pytest.mark.parametrize(
    "options", [{"threshold": 610}, {"selection_rate": 0.4}, {"threshold": 610, "inequality": "betting"}]
)
def test_a_chosen_model_is_its_row_and_the_same_attempt(options, make_scored, tmp_path, split_of, refusal):
    X, y, sex = make_scored()
    safety = split_of(X, y, sex, score_column="score").safety
    first = SeldonianClassifier(PARITY, score_column="score", **options).fit(X, y, sex)
    first.save(tmp_path / "first")
    table, before = first.alternatives_, first.predict(X)
    row = table.index[table.certified][-1]
    fs.load_model(tmp_path / "first").choose(table.loc[row]).save(tmp_path / "chosen")
    chosen = fs.load_model(tmp_path / "chosen")
    decisions, record = chosen.predict(X.iloc[safety]), chosen.certificate_.to_dict()
    assert decisions.mean() == pytest.approx(table.selection_rate[row])
    assert (
        (decisions == y[safety]).mean() == pytest.approx(table.accuracy[row]) == record["accuracy"]["model"]
    )
    assert record["attempts"] == first.certificate_.to_dict()["attempts"]
    assert chosen.certificate_.verify() == [] and main(["verify", f"model={tmp_path / 'chosen'}"]) == 0
    assert "not the one of the path" in refusal(first.certificate_.to_dict(), chosen).splitlines()[1]
    assert chosen.alternatives_.drop(columns="returned").equals(table.drop(columns="returned"))
    assert np.array_equal(chosen.choose(table.returned.idxmax()).predict(X), before)
    assert (first.choose(row).predict(X) != before).any()
    assert np.array_equal(first.predict(X), before)


@pytest.mark.parametrize("row", [0, -1, 10_000, 1.5, "best", True])
def test_only_a_certified_row_can_be_chosen(row, model):
    with pytest.raises(InputError, match="not a certified one"):
        model.choose(row)


def test_a_forged_list_of_certified_models_gives_no_model(model):
    record = model.certificate_.to_dict()
    record["certified_models"].append(record["evidence"]["unconstrained"])
    forged = model.choose(model.alternatives_.returned.idxmax())
    forged.certificate_ = Certificate.from_json(json.dumps(record))
    assert "certified_models" in forged.certificate_.verify()[0]
    with pytest.raises(InputError, match="does not verify"):
        forged.choose(0)


def test_a_model_that_passes_easily_still_has_fairer_certified_ones(make_scored):
    table = (
        SeldonianClassifier(fs.demographic_parity(0.4), score_column="score", threshold=600)
        .fit(*make_scored(40_000))
        .alternatives_
    )
    assert table.returned[0]
    assert table.certified.all()
    assert table.g.min() < -0.37


def test_a_published_variant_certifies_one_row_and_nsf_none(make_scored):
    one = SeldonianClassifier(fs.demographic_parity(0.2), variant="opt").fit(*make_scored())
    assert one.alternatives_.certified.sum() == 1 < len(one.alternatives_)
    assert one.choose(one.alternatives_.certified.idxmax()).certificate_.verify() == []
    none = SeldonianClassifier(fs.demographic_parity(0.01)).fit(*make_scored(1000))
    assert not none.alternatives_.certified.any()
    with pytest.raises(fs.NoSolutionFound):
        none.choose(0)


def test_the_disclosed_changes_are_the_real_ones(model, make_scored, split_of, tmp_path):
    safety = split_of(*make_scored(), score_column="score").safety
    X, y, sex = (each.iloc[safety] for each in make_scored())
    model.save(tmp_path)
    cut_off = json.loads((tmp_path / "model.json").read_text())["definition"]["cut_off"]
    own, decisions = X.score >= cut_off, model.predict(X) == 1
    record = model.certificate_.to_dict()
    assert record["changes"][1:] == [
        {
            "group": f"sex={name}",
            "rows": (sex == name).sum(),
            "to_positive": (decisions & ~own)[sex == name].sum(),
            "to_negative": (~decisions & own)[sex == name].sum(),
        }
        for name in ("Female", "Male")
    ]
    assert record["outcomes"]["labelled"]["cost"]["model"] == pytest.approx(
        2 * (decisions > y).mean() + (decisions < y).mean()
    )
    for text in (" ".join(model.certificate_.explain().split()), model.certificate_.to_html()):
        assert "learned from the groups" in text
        assert "through proxies" in text
        assert "laws" not in text
    direct = SeldonianClassifier(PARITY, use_sensitive=True).fit(X, y, sex)
    assert "Some laws forbid that" in " ".join(direct.certificate_.explain().split())


@pytest.mark.parametrize(
    "edit",
    [
        lambda record: record.pop("changes"),
        lambda record: record["changes"][1].update(to_negative=999),
        lambda record: record["outcomes"]["labelled"]["cost"].update(model=0.01),
        lambda record: record["evidence"].pop("path"),
        lambda record: record["evidence"]["path"]["gained"][-1].__setitem__(0, 0),
        lambda record: record["rows"].update(total=5000, unused=-1000),
    ],
)
def test_verify_catches_an_edit(edit, model, problems_in):
    record = model.certificate_.to_dict()
    edit(record)
    assert problems_in(record)


def test_a_certificate_cannot_hide_that_its_model_reads_the_groups(make_scored, refusal):
    direct = SeldonianClassifier(PARITY, use_sensitive=True).fit(*make_scored())
    record = direct.certificate_.to_dict()
    record["evidence"]["path"]["reads_groups"] = False
    assert "whether the model reads the groups" in refusal(record, direct)


@pytest.mark.parametrize("is_given", [True, False])
def test_a_certificate_cannot_misstate_whose_model_it_adjusts(is_given, model, make_rows, refusal):
    if not is_given:
        model = SeldonianClassifier(PARITY).fit(*make_rows())
    record = model.certificate_.to_dict()
    assert record["evidence"]["path"]["is_given"] == is_given
    record["evidence"]["path"]["is_given"] = not is_given
    assert "one that was made elsewhere" in refusal(record, model)


def test_the_linear_models_reasons_are_exact(make_rows, tmp_path, split_of):
    X, y, sex = make_rows()
    SeldonianClassifier(fs.demographic_parity(0.05)).fit(X, y, sex).save(tmp_path / "model")
    model, rows, others = fs.load_model(tmp_path / "model"), X[100:130], X.iloc[split_of(X, y, sex).candidate]
    scores = pd.Series(model.decision_function(others), others.index)
    accepted = scores[scores > 0]
    others = others.loc[accepted.nsmallest(max(100, round(len(accepted) / 10))).index]
    reasons = model.reasons(rows, top=4)
    assert list(reasons) == ["reason_1", "reason_2", "reason_3", "reason_4"]
    for at, row in rows.iterrows():
        own = model.decision_function(rows.loc[[at]])[0]
        effects = pd.Series(
            {name: own - model.decision_function(others.assign(**dict(row.drop(name)))).mean() for name in X}
        )
        assert reasons.loc[at].dropna().tolist() == effects[effects < 0].sort_values().index.tolist()


@pytest.mark.parametrize("base", ["logistic", "estimator", "trained", "scores"])
def test_reasons_include_the_adjustment(base, make_rows):
    X, y, sex = make_rows(12_000)
    X = X.assign(
        income=X.income / 1e4, proxy=(sex == "Male") + np.random.default_rng(0).normal(0, 0.3, len(X))
    )[["income", "proxy"]]
    bank = LogisticRegression().fit(X[:2000].assign(proxy=0.0), y[:2000])  # so only the adjustment weighs it
    options = {
        "logistic": {},
        "estimator": {"estimator": LogisticRegression()},
        "trained": {"estimator": bank, "prefit": True},
        "scores": {"score_column": "income", "threshold": 5},
    }[base]
    model = SeldonianClassifier(fs.demographic_parity(0.05), **options).fit(X[2000:], y[2000:], sex[2000:])
    rows = pd.DataFrame({"income": [5.4, 2.0, 8.0], "proxy": [1.5, -0.5, -0.5]}, index=list("abc"))
    reasons = model.reasons(rows, top=2).fillna("")
    assert reasons.reason_1.to_dict() == {"a": "proxy", "b": "income", "c": ""}
    assert reasons.reason_2["b"] == ""
    assert model.reasons(rows.to_numpy(), 2).fillna("").to_numpy().tolist() == reasons.to_numpy().tolist()


def test_reasons_name_the_group_if_the_model_reads_it(make_scored):
    X, y, sex = make_scored()
    model = SeldonianClassifier(PARITY, score_column="score", threshold=600, use_sensitive=True).fit(
        X, y, sex
    )
    named = (model.reasons(X, sensitive_features=sex) == "sex").any(axis=1)
    assert named[sex == "Male"].mean() > 0.9 > 0.01 > named[sex == "Female"].mean()
    with pytest.raises(InputError, match="whole number from 1"):
        model.reasons(X, top=0)


def test_the_model_binds_its_certified_alternatives(model, refusal):
    record, forged = model.certificate_.to_dict(), copy.copy(model)
    record["evidence"]["path"]["multipliers"][
        record["certified_models"][len(record["certified_models"]) // 2]
    ] /= 100
    forged.certificate_ = Certificate.from_json(json.dumps(record))
    with pytest.raises(InputError, match="not those that the model was certified with"):
        forged.choose(model.alternatives_.returned.idxmax())
    del record["evidence"]["path"], record["outcomes"], record["changes"], record["certified_models"]
    del record["changes_by_band"]
    assert "not those that the model was certified with" in refusal(record, model)
