"""Strata, several classes, weights, a shift, a user's measure and bands, on the command line."""

import json
import sqlite3
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest

import fair_seldonian as fs

FILE = ("data.path=staff.csv", "data.drop=[grade,hired,pay,w,rated]")
PARITY = ("constraint=demographic_parity", "constraint.epsilon=0.15")
BY_SEX = ("data.sensitive=sex", *PARITY)
AGES = ("data.sensitive=age", "data.bands={age:[40,62]}", *PARITY)
BANDS = ["40 to under 62", "62 or more", "under 40"]
OVER = (
    "task=regression",
    "data.range=[0,10]",
    "data.label=pay",
    "data.sensitive=sex",
    "measures=[staff_measures.over]",
)
MEASURES = """
from fair_seldonian import Measure

over = Measure("OVER", lambda y, output: output > y + {}, range=(0, 1))
"""


def staff(name="staff.csv", rows=9000, seed=0):
    random = np.random.default_rng(seed)
    job, age = random.integers(2, size=rows), random.integers(18, 80, rows)
    is_man = random.random(rows) < 0.3 + 0.4 * job
    merit = random.normal(1.2 * job - 0.6, 1) - 0.01 * (age - 50)
    seen = merit + random.normal(0, 0.6, rows)
    table = pd.DataFrame(
        {
            "job": np.take(["clerk", "pilot"], job),
            "sex": np.where(is_man, "M", "F"),
            "age": age,
            "merit": merit.round(4),
            "years": (age + random.normal(0, 8, rows)).round(2),
            "w": (1 + job + random.random(rows)).round(2),
            "hired": (seen > 0).astype(int),
            "grade": pd.cut(seen, [-99, -0.6, 0.6, 99], labels=["low", "mid", "high"]),
            "pay": (5 + seen - 0.4 * is_man).clip(0, 10).round(3),
            "rated": (5 + merit).clip(0, 10).round(3),
        }
    )
    table.to_csv(name, index=False)
    return table


@pytest.fixture
def table(run):
    Path("staff_measures.py").write_text(MEASURES.format(0.5))
    return staff()


def trained(run, tracked, *settings):
    """Its certificate and its MLflow parameters, once it has verified and scored the file."""
    run("train", *FILE, *settings, "out=t")
    run("verify", "certificate=t/certificate.json", "model=t/model")
    run("predict", "data.path=staff.csv", "model=t/model", "out=scored.csv")
    return json.loads(Path("t/certificate.json").read_text()), tracked("t")[-1].data.params


def test_strata(run, tracked, table):
    log = ("data.path=staff.csv", "data.prediction=hired", *BY_SEX, "constraint.epsilon=0.1")
    run("audit", *log, "out=a", status=3)
    assert "within each job" in run("audit", *log, "data.control=job", "out=a").out
    assert pd.read_csv("a/groups.csv").within.tolist() == ["job=clerk"] * 2 + ["job=pilot"] * 2
    assert "No alarm" in run("monitor", *log, "data.control=job", "out=m").out
    record, parameters = trained(run, tracked, "data.label=hired", "data.control=job", *BY_SEX)
    assert record["evidence"]["controls"] == ["job"] and parameters["data.control"] == "job"
    staff("later.csv", 2000, 1)
    assert "PR(job=pilot, sex=M)" in run("monitor", "data.path=later.csv", "model=t/model", "out=m2").out
    assert "job=clerk" in run("plan", *FILE, "data.label=hired", "data.control=job", *BY_SEX).out


def test_several_classes(run, tracked, table, ui, monkeypatch):
    record, _ = trained(run, tracked, "data.label=grade", *BY_SEX)
    decided = fs.load_model("t/model").predict(table)
    assert record["labels"] == {"classes": ["high", "low", "mid"], "positive": None}
    assert pd.read_csv("scored.csv").decision.tolist() == decided.tolist()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", ui.store)
    logged = tracked("t")[-1].outputs.model_outputs[0].model_id
    assert (
        mlflow.pyfunc.load_model(f"models:/{logged}").predict(table[:200]).tolist() == decided[:200].tolist()
    )
    staff("later.csv", 2000, 1)
    assert "PR[mid](sex=F)" in run("monitor", "data.path=later.csv", "model=t/model", "out=m").out
    audit = (
        "audit",
        "data.path=scored.csv",
        "data.label=grade",
        "data.prediction=decision",
        "data.sensitive=sex",
    )
    assert "TPR[low]" in run(*audit, "constraint.expression=TPR[low](F) >= 0.2", "out=a").out


@pytest.mark.parametrize(
    ("setting", "key", "column"),
    [("data.weight=w", "data.weight", "w"), ("target_shares={F:0.15,M:0.85}", "target_shares", "sex")],
)
def test_another_population(run, tracked, table, setting, key, column):
    record, parameters = trained(run, tracked, "data.label=hired", setting, *BY_SEX)
    assert record["population"]["column"] == column and key in parameters
    assert record["rows"]["safety"] < record["population"]["rows"] == 5400
    run("replay", f"run={tracked('t')[-1].info.run_id}")  # whose status says that it came out the same
    log = ("data.path=scored.csv", "data.prediction=decision", *BY_SEX, "constraint.epsilon=0.3", setting)
    assert "effectively tested" in " ".join(run("audit", *log, "out=a").out.split())
    assert f"monitor takes no {key}" in run("monitor", *log, status=2).err


def test_a_measure_of_ones_own(run, tracked, table):
    formula = "constraint.expression=OVER(M) <= 0.15"
    record, parameters = trained(run, tracked, *OVER, formula)
    assert (
        record["evidence"]["own_measures"][0]["author"] == "staff_measures"
        and "OVER" in parameters["measures"]
    )
    assert (
        "trusted=[staff_measures.over]" in run("replay", f"run={tracked('t')[-1].info.run_id}", status=2).err
    )
    log = (*OVER, formula, "data.prediction=rated")
    assert "Shown unfair" in run("audit", "data.path=staff.csv", *log, "out=a", status=3).out
    run("monitor", "data.path=staff.csv", *log, "out=m", status=3)
    staff("later.csv", 2000, 1)
    assert "batch 2" in run("monitor", "data.path=later.csv", *log, "out=m", status=3).out
    assert "No alarm" in run("monitor", "data.path=later.csv", "model=t/model", OVER[-1], "out=m2").out
    Path("staff_measures.py").write_text(MEASURES.format(0.75))
    assert (
        "not the measure that the monitor watches"
        in run("monitor", "data.path=later.csv", *log, "out=m", status=2).err
    )
    Path("staff_measures.py").unlink()
    run("verify", "certificate=t/certificate.json", "model=t/model")


def test_bands(run, tracked, table):
    refused = run("train", *FILE, "data.label=hired", "data.sensitive=age", *PARITY, status=2).err
    assert "quantity with 62 values" in refused and "data.bands={age:[40,62]}" in refused
    record, parameters = trained(
        run, tracked, "data.label=hired", *AGES, "use_sensitive=true", "data.score=merit", "threshold=0"
    )
    assert [each[0] for each in record["evidence"]["strata"]] == BANDS and "40" in parameters["data.bands"]
    decided = pd.read_csv("scored.csv").decision.tolist()
    with sqlite3.connect(":memory:") as database:
        table.to_sql("staff", database)
        assert [
            each for (each,) in database.execute(f"SELECT {Path('t/model.sql').read_text()} FROM staff")
        ] == decided
    assert fs.load_model("t/model").predict(table).tolist() == decided
    staff("later.csv", 2000, 1)
    assert "PR(age=62 or more)" in run("monitor", "data.path=later.csv", "model=t/model", "out=m").out
    run("audit", "data.path=staff.csv", "data.prediction=hired", *AGES, "constraint.epsilon=0.3", "out=a")
    cut = pd.cut(table.age, [0, 40, 62, 99], right=False, labels=[BANDS[2], *BANDS[:2]])
    assert pd.read_csv("a/groups.csv").rows.tolist() == cut.value_counts(sort=False).tolist()


@pytest.mark.parametrize(
    ("bands", "message"),
    [
        ("{age:[62,40]}", "must be finite and rise"),
        ("{years:[40]}", "not in data.sensitive"),
        ("{sex:[1],age:[40]}", "must hold numbers"),
    ],
)
def test_bad_bands_are_named(run, table, bands, message):
    log = ("data.path=staff.csv", "data.prediction=hired", "data.sensitive=[sex,age]", *PARITY)
    assert message in run("audit", *log, f"data.bands={bands}", status=2).err


@pytest.mark.parametrize(
    "settings",
    [
        ("data.label=hired", "data.control=job", *BY_SEX),
        ("data.label=grade", *BY_SEX),
        ("data.label=hired", "data.weight=w", *BY_SEX),
        ("data.label=hired", *AGES),
        (*OVER, "constraint.expression=OVER(M) <= 0.15"),
    ],
    ids=lambda settings: settings[1],
)
def test_each_can_be_studied(run, table, settings):
    sizes = ("study.sizes=[20,5000]", "study.trials=4", "executor.workers=1")
    run("study", "-m", *FILE, *settings, *sizes, "algorithm=tight,unconstrained", "out=s")
    trials = pd.read_parquet("s/trials.parquet")
    assert (trials.error == "").all() and trials.query("algorithm == 'tight' and n == 5000").useful.sum() >= 2


SMALL = ("study.sizes=[2000]", "study.trials=2", "executor.workers=1")


def test_studies_that_cover_other_classes_are_not_pooled(run, table):
    run("study", "-m", *FILE, "data.label=grade", *BY_SEX, *SMALL, "data.positive=mid,high,null", "out=s")
    assert pd.read_csv("s/summary.csv").trials.tolist() == [2, 2, 2]


def test_two_measures_of_one_name_and_file_share_neither_a_cache_nor_a_pool(run, table, monkeypatch):
    Path("made.py").write_text(
        "import os, fair_seldonian as fs\n"
        "def over(by):\n"
        "    return fs.Measure('OVER', lambda y, output: output > y + by + float(os.environ['BY']), (0, 1))\n"
    )
    given = (
        *FILE,
        *OVER[:-1],
        "measures=[{_target_:made.over,by:0.1}]",
        "constraint.expression=OVER <= 0.15",
    )
    for by in "0", "1":
        monkeypatch.setenv("BY", by)
        run("study", *given, *SMALL, "algorithm=unconstrained", f"out=s{by}")
    strict, loose = (pd.read_parquet(f"s{by}/trials.parquet").true_g for by in "01")
    assert strict.min() > 0 > loose.max()
    run("compare", "runs=[s0,s1]", "out=c")
    assert pd.read_csv("c/summary.csv").trials.tolist() == [2, 2]
    staff("other.csv", 3000, 1)
    run("study", *given[1:], "data.path=other.csv", *SMALL, "algorithm=unconstrained", "out=other")
    assert "OVER=" not in run("compare", "runs=[s1,other]", "out=d").out


def test_a_measure_is_tried_on_the_decisions_as_the_file_spells_them(run, table):
    table.assign(given=table.grade.str.title()).to_csv("log.csv", index=False)
    Path("spelled.py").write_text(
        "import fair_seldonian as fs\n"
        "écart = fs.Measure('M', lambda y, d: (y == 'high') * (0.1 + 0.9 * (d == 'High')), (0, 1))\n",
        encoding="utf-8",
    )
    log = ("data.path=log.csv", "data.label=grade", "data.prediction=given", "data.sensitive=sex")
    refused = run("audit", *log, "measures=[spelled.écart]", "constraint.expression=M <= 0.2", status=2)
    assert "as they are written" in " ".join(refused.err.split())


def test_a_studys_truth_is_under_the_shift(run, table):
    """The rule's rate is that of the jobs, mixed by their shares."""
    rule = ("data.score=merit", "threshold=0", "algorithm=unconstrained", "constraint.expression=PR <= 0.5")
    shift = ("data.sensitive=sex", "data.control=job", "target_shares={clerk:0.1,pilot:0.9}")
    run("study", *FILE, "data.label=hired", *rule, *shift, "study.sizes=[500]", "study.trials=2", "out=s")
    truth = (table.merit >= 0).groupby(table.job).mean() @ [0.1, 0.9] - 0.5
    assert pd.read_parquet("s/trials.parquet").true_g.tolist() == pytest.approx([truth] * 2)
    assert "within job shifted to clerk: 0.1, pilot: 0.9</h1>" in Path("s/report.html").read_text()
