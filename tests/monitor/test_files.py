"""A monitor's files, through the steps of the command that need no server."""

import json
import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fair_seldonian import InputError
from fair_seldonian.flows.batch_files import BatchFiles, counted_as, source_of
from fair_seldonian.flows.jobs import compose
from fair_seldonian.monitor.batches import AlreadyCounted
from fair_seldonian.monitor.state import _digest, read_state
from fair_seldonian.monitor.summary import MonitorSummary

LOG = ("data.path=inbox", "data.prediction=approved", "data.sensitive=sex", "constraint=demographic_parity")
QUIET = pd.DataFrame({"sex": ["Female", "Male"] * 12, "approved": 0})
FIXTURE = Path(__file__).parents[1] / "fixtures" / "monitor-2-files"


class Watcher:
    def __init__(self, *settings):
        self.inbox = BatchFiles(compose([*LOG, *settings]).config)
        self.state = self.inbox.start

    def look(self):
        for path in sorted(Path("inbox").iterdir()):
            if counted_as(self.state, source := source_of(path)) is None:
                with suppress(AlreadyCounted):
                    self.state = self.inbox.with_file(self.state, path, source)
        return MonitorSummary(self.state).history()

    def add(self, name, rows):
        Path("inbox", name).write_text(rows if isinstance(rows, str) else rows.to_csv(index=False))
        return self.look()


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("inbox").mkdir()


def test_quiet_files_with_the_same_bytes_each_count_once():
    watcher = Watcher()
    for day in range(3):
        watcher.add(f"{day}.csv", QUIET)
    assert watcher.add("1.csv", QUIET).name.tolist() == ["0.csv", "1.csv", "2.csv"]
    assert [batch.source for batch in watcher.state.batches] == [None] * 3


@pytest.mark.parametrize("groups", [QUIET.sex, np.repeat(list("abcdef"), 4)], ids=["two", "small"])
def test_a_name_that_is_given_to_each_days_file_does_not_hide_quiet_days(groups):
    watcher = Watcher()
    for approved in ([], [3], [], [], []):
        watcher.add("today.csv", QUIET.assign(sex=groups, approved=QUIET.index.isin(approved).astype(int)))
    assert watcher.look().rows.tolist() == [24] * 5


@pytest.mark.parametrize("columns", [["sex", "approved"], ["approved", "sex"], ["sex", "approved", "income"]])
@pytest.mark.parametrize("rows", [24, 600])
@pytest.mark.filterwarnings("ignore::fair_seldonian.GuaranteeWarning")
def test_a_file_that_is_read_half_written_counts_each_row_once(week, columns, rows):
    watcher, text = Watcher(), week(1, rows=rows)[columns].to_csv(index=False)
    watcher.add("1.csv", week(0)[columns])
    before, ends = watcher.state, [at + 1 for at, each in enumerate(text) if each == "\n"]
    for cut in (ends[line] - short for line in (3, 7, rows // 2, rows - 2, rows) for short in (0, 3)):
        watcher.state = before
        with suppress(InputError):
            watcher.add("2.csv", text[:cut])
        assert watcher.add("2.csv", text).rows.sum() == 2000 + rows, cut


def test_an_id_that_is_cut_short_is_not_another_person(week):
    watcher, text = (
        Watcher("data.cluster=who"),
        week(0, rows=50).assign(who=range(7000, 7050)).to_csv(index=False),
    )
    watcher.add("1.csv", text[: text.index(",7030\n") + 3])
    assert watcher.add("1.csv", text).rows.tolist() == [31, 19]


def test_a_file_of_few_rows_leaves_no_digest_and_is_listed_once(week):
    watcher = Watcher()
    watcher.add("1.csv", week(0))
    for _ in range(2):
        assert watcher.add("2.csv", week(1, rows=3)).rows.tolist() == [2000, 3]
    tiny = watcher.state.batches[1]
    assert (tiny.source, tiny.marks["whole"], tiny.rates, tiny.excess) == (None, [], [None, None], None)


def test_returning_customers_count_once_or_are_refused(week):
    batches = [
        week(n).assign(customer_id=1000 * n + np.random.default_rng(n).permutation(2000)) for n in (1, 2)
    ]
    with_cluster = Watcher("data.cluster=customer_id")
    for number, batch in enumerate(batches):
        with_cluster.add(f"{number}.csv", batch)
    assert with_cluster.look().rows.tolist() == [2000, 1000]
    for settings in ([], ["data.drop=[customer_id]"]):
        with pytest.raises(InputError, match=r"1\.csv: The column 'customer_id' .*data\.cluster"):
            Watcher(*settings).look()


def test_slipped_columns_are_refused(week):
    slipped = week(1, rows=60).assign(sex=[f"p{number}@x.org" for number in range(60)])
    with pytest.raises(InputError, match="columns have slipped"):
        Watcher().add("1.csv", slipped)


@pytest.mark.parametrize("form", ["{:.2f}", "${:,.2f}"])
@pytest.mark.parametrize(("cell", "rows"), [("unknown", 2000), ("inf", 2000), ("1e999", 2000), ("ask", 8)])
def test_an_odd_cell_leaves_the_others_numbers(week, form, cell, rows):
    watcher = Watcher()
    for number, batch in enumerate([week(0), week(1, rows=rows), week(1, rows=rows)]):
        batch = batch.assign(income=batch.income.map(form.format), day=f"2025-01-0{number + 1}")
        batch.loc[: number - 2, "income"] = cell
        history = watcher.add(
            f"{number}.csv", batch.assign(approved=week(number + 5, rows=len(batch)).approved)
        )
    clean, odd = history["feature_drift:income"][1:]
    assert odd == pytest.approx(clean, abs=1 / rows + 0.001) and "feature_drift:day" not in history


def test_a_folder_of_format_2_keeps_its_name_and_counts_no_file_again(week):
    """Every later release must open this fixture: never regenerate it."""
    shutil.copytree(FIXTURE / "inbox", "inbox", dirs_exist_ok=True, copy_function=shutil.copy)
    watcher = Watcher()
    watcher.state = stored = read_state(FIXTURE / watcher.inbox.name / "monitor.json")
    assert not stored.terms.differences(watcher.inbox.start.terms)
    shutil.copy("inbox/1.csv", "inbox/1 again.csv")
    assert watcher.look().rows.tolist() == [300, 24, 3] and watcher.state is stored
    grown = pd.concat([pd.read_csv("inbox/1.csv"), week(9, rows=100)])
    assert watcher.add("1.csv", grown).rows.tolist() == [300, 24, 3, 100]


@pytest.mark.parametrize("written", [120, 198])
def test_a_half_written_day_does_not_make_repeats_of_later_days_on_its_rota(week, written):
    watcher, rota = Watcher(), ["Female", "Male"] * 100
    days = [week(day, rows=200).assign(sex=rota)[["sex", "approved"]] for day in range(4)]
    for rows in (days[0][:written], *days):
        watcher.add("today.csv", rows)
    assert watcher.look().rows.tolist() == [written, 200 - written, 200, 200, 200]


def test_a_day_whose_groups_change_places_is_no_repeat():
    watcher = Watcher()
    for approved in ([0, 2, 4], [7, 11, 21]):
        watcher.add("today.csv", QUIET.assign(approved=QUIET.index.isin(approved).astype(int)))
    assert watcher.look().rows.tolist() == [24, 24]


def test_an_empty_rate_of_format_2_is_put_down_to_too_few_rows():
    stored = json.loads(next(FIXTURE.glob("*/monitor.json")).read_text())
    stored["state"]["batches"][-1]["rates"][0] = None
    Path("m.json").write_text(json.dumps(stored | {"digest": _digest(stored["state"])}))
    said = " ".join(MonitorSummary(read_state(Path("m.json"))).explain().split())
    assert "PR(sex=Female) in 1 of 3 batches" in said and "a few people away" not in said


@pytest.mark.parametrize("settings", [[], ["data.drop=[day]"]])
def test_a_late_file_is_placed_by_its_rows_dates(week, settings):
    watcher = Watcher(*settings)
    for number in (1, 3, 2):
        watcher.add(f"week{number}.csv", week(number).assign(day=f"2025-01-{7 * number:02}"))
    assert list(MonitorSummary(watcher.state).timeline.days) == [1, 3, 2]
