"""Rows that are not one person each, by every way in."""

import numpy as np
import pandas as pd
import pytest

import fair_seldonian as fs
from fair_seldonian import InputError

pytestmark = pytest.mark.filterwarnings("ignore::fair_seldonian.GuaranteeWarning")
RULE = fs.disparate_impact(0.8)
LOG = ("data.prediction=hired", "constraint=disparate_impact")
IN_PYTHON = {
    "fit": lambda t, **k: fs.SeldonianClassifier(RULE).fit(t.drop(columns="hired"), t.hired, t.sex, **k),
    "plan": lambda t, **k: fs.plan(RULE, pilot=(t.drop(columns="hired"), t.hired, t.sex), **k),
    "monitor": lambda t, **k: fs.Monitor(RULE).update(None, t.hired, sensitive_features=t.sex, X=t, **k),
}
IDS = {
    "client_id": lambda person: [f"Q{each:04}" for each in person],
    "EmployeeNo": lambda person: person,
    "contact": lambda person: [f"p{each}@example.org" for each in person],
    "k": lambda person: person * 7919 % 1009,
    "who": lambda person: [f"name {chr(97 + each % 26)}{chr(97 + each // 26)}" for each in person],
}


def visits(name, people=80, rows=12):
    random = np.random.default_rng(1)
    person = random.permutation(np.repeat(np.arange(people), rows))
    sex, hired = random.choice(["F", "M"], people)[person], random.integers(2, size=people)[person]
    return pd.DataFrame(
        {name: IDS[name](person), "sex": sex, "x": random.normal(size=len(sex)), "hired": hired}
    )


def counts(name="n", shops=60):
    index = pd.MultiIndex.from_product([[f"S{each}" for each in range(shops)], ["F", "M"], [1, 0]])
    table = index.to_frame(index=False, name=["shop", "sex", "hired"])
    hired = np.random.default_rng(2).binomial(80, np.tile([0.25, 0.55], shops))
    return table.assign(**{name: np.c_[hired, 80 - hired].ravel()})


@pytest.mark.parametrize("way", IN_PYTHON)
@pytest.mark.parametrize("name", IDS)
def test_repeated_people_are_refused_until_cluster_says_what_they_are(way, name):
    table = visits(name)
    with pytest.raises(InputError, match=f"'{name}' looks like a person's id.*cluster=False"):
        IN_PYTHON[way](table)
    IN_PYTHON[way](table, cluster=table[name])
    IN_PYTHON[way](table, cluster=False)


@pytest.mark.parametrize("name", IDS)
def test_a_files_repeated_people_are_refused_even_if_their_column_is_dropped(command, name):
    table = visits(name)
    assert f"data.cluster={name}" in command("audit", table, *LOG, f"data.drop={name}", status=2)
    assert command("audit", table, *LOG, f"data.cluster={name}", status=3).groups.rows.sum() == 80
    loose = (*LOG, "constraint.ratio=0.1", "data.cluster=false")
    assert command("audit", table, *loose, status=0).groups.rows.sum() == 960
    for other in ("train", "plan", "study"):
        settings = ("data.label=hired", "constraint=disparate_impact", f"data.drop={name}")
        assert f"data.cluster={name}" in command(other, table, *settings, status=2)
    assert f"data.cluster={name}" in command("monitor", table, *LOG, status=2)


def test_a_few_people_and_an_index_of_people_are_refused():
    table = visits("client_id", people=8, rows=100).set_index("client_id")
    with pytest.raises(InputError, match="'client_id' looks like"):
        fs.audit(None, table.hired, sensitive_features=table.sex, constraints=RULE)


def test_shops_placeholders_and_the_ages_behind_a_band_are_no_people():
    random, n = np.random.default_rng(3), 1500
    age = random.integers(18, 90, n)
    X = pd.DataFrame({"shop_id": random.integers(300, size=n), "age": age})
    X["customer_id"] = np.where(random.random(n) < 0.3, "guest", np.arange(n).astype(str))
    model = fs.SeldonianClassifier(fs.demographic_parity(0.9)).fit(X, random.integers(2, size=n), age // 30)
    assert model.solution_found_


def test_copied_rows_are_refused_but_draws_from_a_larger_table_are_about_that_table(make_loans):
    X, y, sex = make_loans(6000)

    def fit(rows, **roles):
        return fs.SeldonianClassifier(fs.demographic_parity(0.5)).fit(
            X.iloc[rows], y.iloc[rows], sex.iloc[rows], **roles
        )

    random, women = np.random.default_rng(4), np.flatnonzero(sex == "Female")
    joined, oversampled = np.repeat(np.arange(1000), 2), np.r_[:6000, random.choice(women, 2000)]
    appended = np.r_[:1000, random.integers(1000, size=100)]
    rebalanced = random.permutation(np.r_[:1000, random.choice(np.flatnonzero(y[:1000] == 1), 150)])
    for rows in (joined, oversampled, random.integers(1000, size=4000), appended, rebalanced):
        with pytest.raises(InputError, match=r"repeat another row exactly.*cluster"):
            fit(rows)
        assert fit(rows, cluster=False).solution_found_
    drawn = random.integers(6000, size=3000)
    for rows in (drawn, np.sort(drawn), drawn[np.argsort(y.iloc[drawn].to_numpy(), kind="stable")]):
        assert "about that table" in " ".join(fit(rows).certificate_.notes)


@pytest.mark.parametrize(
    ("name", "scale"), [("credit_index", 1), ("loan_id", 1), ("key", 100), ("user", 100)]
)
def test_a_quantity_that_is_named_as_an_id_is_not_left_out_unasked(make_loans, name, scale):
    X, y, sex = make_loans(6000)
    model = fs.SeldonianClassifier(fs.demographic_parity(0.5))
    with pytest.raises(InputError, match=f"'{name}' is named as an id, but its numbers predict the label"):
        model.fit(X.assign(income=(scale * X.income).round()).rename(columns={"income": name}), y, sex)
    sparse_ids = np.random.default_rng(5).choice(10**9, len(y), replace=False)
    in_the_labels_order = np.argsort(np.argsort(y.to_numpy(), kind="stable"))
    for ids in (sparse_ids, in_the_labels_order):
        assert name not in str(model.fit(X.assign(**{name: ids}), y, sex).certificate_.record.model)


def test_ids_are_compared_as_written(command):
    ids = [f"{prefix}{each}{case}" for each in range(100) for prefix in ("", "00") for case in ("Xa", "XA")]
    table = pd.DataFrame({"id": ids, "sex": ["F", "M"] * 200, "hired": [0, 0, 1, 1] * 100})
    found = fs.audit(None, table.hired, sensitive_features=table.sex, constraints=RULE, cluster=table.id)
    assert found.to_dict()["people"] == 400
    assert (
        command("audit", table, *LOG, "constraint.ratio=0.1", "data.cluster=id", status=0).to_dict()["people"]
        == 400
    )


@pytest.mark.parametrize("way", IN_PYTHON)
@pytest.mark.parametrize("name", ["n", "Anzahl"])
def test_a_table_of_counts_is_refused_until_count_says_what_it_is(way, name):
    table = counts(name)
    with pytest.raises(InputError, match=f"table of counts.*'{name}'.*count=False"):
        IN_PYTHON[way](table)
    IN_PYTHON[way](table, count=table[name])
    IN_PYTHON[way](table, count=False)


@pytest.mark.parametrize(
    "table",
    [
        counts("Anzahl", shops=1),
        counts("Anzahl").assign(shop=lambda t: t.shop.str[1:].astype(int), share=lambda t: t.Anzahl / 80),
        counts("Anzahl").assign(percent=lambda t: t.Anzahl * 100 // 80).sample(frac=0.9, random_state=0),
        counts("Number of applicants").drop(columns="shop"),
    ],
)
def test_a_files_counts_give_the_result_of_a_row_for_each_person(command, table):
    (name,) = table.filter(regex="Anzahl|Number").columns
    assert name in command("audit", table, *LOG, status=2)
    people = table.loc[table.index.repeat(table[name])]
    wanted = fs.audit(None, people.hired, sensitive_features=people.sex, constraints=RULE)
    found = command("audit", table, *LOG, f"data.count={name}", status=3)
    assert found.actual_bound == wanted.actual_bound
    pd.testing.assert_frame_equal(found.groups, wanted.groups)


def test_a_model_from_counts_is_that_of_their_people_and_does_not_read_the_count():
    table = counts()
    people = table.loc[table.index.repeat(table.n)].drop(columns="n")
    models = IN_PYTHON["fit"](table, count=table.n), IN_PYTHON["fit"](people, cluster=False)
    assert models[0].certificate_.to_dict()["digests"] == models[1].certificate_.to_dict()["digests"]
    assert IN_PYTHON["monitor"](table, count=table.n).history.rows.tolist() == [len(people)]


def test_paired_applications_are_no_table_of_counts():
    random = np.random.default_rng(5)
    table = (
        counts()
        .query("hired == 1")
        .assign(hired=random.integers(2, size=120), n=random.integers(20, 60, 120))
    )
    assert IN_PYTHON["monitor"](table.rename(columns={"n": "age"})).history.rows.tolist() == [120]


@pytest.mark.parametrize(
    ("count", "message"),
    [
        (-1, "whole numbers"),
        (0.5, "whole numbers"),
        (np.inf, "whole numbers"),
        (np.nan, "missing"),
        (1e8, "10,000,000"),
    ],
)
def test_a_count_that_is_no_number_of_people_is_refused(count, message):
    table = counts()
    with pytest.raises(InputError, match=message):
        IN_PYTHON["monitor"](table, count=np.r_[count, table.n[1:]])


@pytest.mark.parametrize(
    "table",
    [
        counts().astype({"n": object}).replace({"n": {20: "<5"}}),
        counts("Anzahl").assign(line=lambda t: "L" + t.index.astype(str)),
        pd.concat([counts("Anzahl"), counts("Anzahl")[:1]]),
    ],
)
def test_a_table_of_counts_with_a_flaw_is_still_one(command, table):
    assert "table of counts" in command("audit", table, *LOG, status=2)


@pytest.mark.parametrize(("name", "people", "rows"), [("pid", 20, 40), ("pid", 80, 12), ("k", 80, 60)])
def test_people_are_found_however_many_rows_they_have(name, people, rows):
    table = visits("k", people, rows).rename(columns={"k": name})
    if name == "pid":  # numbered group by group
        table["pid"] = table.groupby(["sex", "pid"]).ngroup()
    with pytest.raises(InputError, match=f"'{name}' looks like a person's id"):
        IN_PYTHON["monitor"](table)


def test_a_persons_surname_and_number_of_applications_ask_nothing():
    table = visits("client_id", people=600, rows=1)
    table = table.assign(
        last_name=[f"N{each % 90}" for each in range(600)], num_applications=np.arange(600) % 7
    )
    assert IN_PYTHON["monitor"](table).history.rows.tolist() == [600]


@pytest.mark.parametrize(("rows", "values"), [(24, 200), (100, 100), (100, 2000)])
def test_shops_that_come_in_every_batch_hold_none_up(rows, values):
    random, monitor = np.random.default_rng(7), fs.Monitor(RULE)
    for _ in range(10):
        shop = random.integers(values, size=rows)
        X = pd.DataFrame(
            {"store_id": shop, "product": [f"P{each:04}" for each in shop], "x": random.normal(size=rows)}
        )
        monitor.update(
            None, random.integers(2, size=rows), sensitive_features=random.choice(["F", "M"], rows), X=X
        )
    assert monitor.history.rows.sum() == 10 * rows


def test_quiet_days_on_a_rota_are_all_counted_from_the_first():
    rota, monitor = (
        np.random.default_rng(8).choice(list("ABCD"), (3, 60)),
        fs.Monitor(RULE, pos_label="approve"),
    )
    for day in range(9):
        monitor.update(
            None, ["approve" if day == 7 else "deny"] + ["deny"] * 59, sensitive_features=rota[day % 3]
        )
    assert monitor.history.rows.tolist() == [60] * 9
