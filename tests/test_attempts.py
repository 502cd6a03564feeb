import json

import numpy as np
import pandas as pd
import pytest

from fair_seldonian import GuaranteeWarning, audit, demographic_parity
from fair_seldonian.flows.cli import main
from fair_seldonian.options import Options
from fair_seldonian.storage import attempts


@pytest.fixture(params=["in the process", "in a ledger"])
def count(request, tmp_path, monkeypatch):
    """Records an attempt on some columns of a table. With none, it is an audit."""
    monkeypatch.setattr(attempts, "_in_this_process", {})
    ledger = tmp_path if request.param == "in a ledger" else None

    def record(table, *columns, positive=1, **settings):
        X = table[list(columns)] if columns else None
        dataset = Options(pos_label=positive).read(X, table["repaid"], table["sex"])
        return attempts.record_attempt(dataset, settings, ledger)

    return record


@pytest.fixture
def loans(make_loans):
    return pd.concat(make_loans(1000, seed=905), axis=1)


def shuffled(table, seed=0):
    return table.sample(frac=1, random_state=seed).reset_index(drop=True)


def test_audits_of_reordered_rows_count_on(servers, loans, tmp_path):
    def in_python(table, cut):
        decisions = (table["income"] > cut).astype(int)
        certificate = audit(
            table["repaid"], decisions, sensitive_features=table["sex"], constraints=demographic_parity(0.5)
        )
        return certificate.to_dict()["attempts"]

    def by_command(table, cut):
        table.to_csv(tmp_path / "rows.csv", index=False)
        roles = ["data.label=repaid", "data.sensitive=sex", "data.prediction=income", f"threshold={cut}"]
        places = [f"data.path={tmp_path / 'rows.csv'}", f"home={tmp_path}", f"out={tmp_path / 'audit'}"]
        main(["audit", "constraint=demographic_parity", *roles, *places])
        return json.loads((tmp_path / "audit" / "certificate.json").read_text())["attempts"]

    tries = [(loans, 50_000), (loans, 51_000), (shuffled(loans), 52_000)]
    with pytest.warns(GuaranteeWarning):
        assert [in_python(*each) for each in tries] == [1, 2, 3]
    assert [by_command(*each) for each in tries] == [1, 2, 3]


def test_rows_are_known_in_another_order_with_other_columns(count, loans):
    assert count(loans, "income", "job", "years") == 1
    assert count(shuffled(loans, 1).assign(cubed=lambda rows: rows["income"] ** 3), "cubed") == 2
    assert count(shuffled(loans, 2), "job", positive=0) == 3
    assert count(shuffled(loans, 3).replace({"sex": {"Male": "A"}}), "years") == 4
    assert count(loans, "income", "job", "years") == 4


@pytest.mark.parametrize("order", [[("income",), ()], [(), ("income",)]])
def test_audits_and_trainings_count_each_other(count, loans, order):
    assert [count(shuffled(loans, seed), *columns) for seed, columns in enumerate(order * 2)] == [1, 2, 3, 4]


def test_rows_are_known_in_another_order_by_any_of_many_columns(count, loans):
    wide = loans.join(pd.DataFrame(np.random.default_rng(0).normal(size=(len(loans), 100))).add_prefix("x"))
    assert count(wide, *wide.filter(regex="^x")) == 1
    regrouped = wide.assign(sex=wide["job"])
    assert [count(shuffled(regrouped, at), f"x{at}") for at in range(10)] == list(range(2, 12))


def test_links_are_followed_all_the_way(count, loans):
    assert count(loans, "income") == 1
    assert count(shuffled(loans, 1), "years") == 1  # nothing yet shows that these are the same rows
    assert count(shuffled(loans, 1), "job") == 2
    assert count(shuffled(loans, 2), "job", "income") == 4
    assert count(loans, "income") == 4


def test_other_rows_are_not_merged(count, loans, make_loans):
    others = [pd.concat(make_loans(1000, seed), axis=1) for seed in range(40)]
    assert {count(each, "income", "job") for each in others[:20]} == {1}
    assert {count(each) for each in others[20:]} == {1}
    # As in a balanced design: the same counts, but other people.
    for seed in range(5):
        assert count(shuffled(loans, seed).assign(income=others[seed]["income"], one=1), "income", "one") == 1
