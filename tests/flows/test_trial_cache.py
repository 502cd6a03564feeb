import sys

import pytest

from fair_seldonian.flows.describing import stage_keys
from fair_seldonian.flows.jobs import compose
from fair_seldonian.flows.runtime.failures import RunFailed
from fair_seldonian.flows.trials.chunks import cut_into_chunks
from fair_seldonian.flows.trials.store import TrialStore


@pytest.fixture
def store(tmp_path):
    store = TrialStore(tmp_path, "key")
    for trials in (range(4), range(2, 6), range(10, 12)):
        store.add(100, trials, [{"trial": trial} for trial in trials])
    return store


def test_overlapping_chunks_give_each_trial_once(store):
    assert store.missing(100, range(1, 14)) == [range(6, 10), range(12, 14)]
    assert store.missing(200, range(3)) == [range(3)]
    assert store.read(100, range(1, 5))["trial"].to_pylist() == [1, 2, 3, 4]
    with pytest.raises(RunFailed):
        store.read(100, range(12))


def test_a_damaged_chunk_is_missing(store, tmp_path):
    (chunk,) = tmp_path.rglob("0-4.parquet")
    chunk.write_bytes(chunk.read_bytes()[:-20])
    assert store.missing(100, range(6)) == [range(2)]


@pytest.mark.parametrize("workers", [1, 2, 64])
def test_chunks_cover_exactly_the_missing_trials(workers):
    config = compose(["study.sizes=[500,64000]", "study.trials=1000"]).config
    missing = {500: [range(3, 700), range(990, 1000)], 64000: [range(1000)]}
    planned = [
        (n, trial) for n, trials in cut_into_chunks(config, missing, 2000, workers) for trial in trials
    ]
    assert sorted(planned) == [(n, trial) for n, gaps in missing.items() for gap in gaps for trial in gap]


def keys(*arguments):
    request = compose(["data=synthetic", "data.rows=200", "constraint=error_rate", *arguments])
    with request.inputs():
        return stage_keys(request.jobs[0])


@pytest.mark.parametrize(
    ("change", "keeps_split"),
    [
        ("delta=0.1", True),
        ("algorithm=opt", True),
        ("algorithm.inequality=betting", True),
        ("constraint.epsilon=0.2", True),
        ("constraint.groups=[1]", True),
        ("estimator.C=0.5", True),
        ("use_sensitive=true", True),
        ("seed=1", False),
        ("algorithm.candidate_ratio=0.3", False),
        ("data.seed=1", False),
        ("data.positive=0", False),
        ("data.drop=[x0]", False),
    ],
)
def test_a_setting_changes_the_keys_of_the_stages_that_read_it(change, keeps_split):
    before, after = keys(), keys(change)
    assert (after.split == before.split) == keeps_split
    assert after.selection != before.selection and after.safety != before.safety


def test_where_and_how_much_is_run_changes_no_key():
    assert keys("executor.workers=7", "study.trials=9", "study.chunk_size=2", "out=elsewhere") == keys()


def test_editing_a_users_estimator_changes_the_key(tmp_path, monkeypatch, request):
    source = tmp_path / "own_model.py"
    source.write_text("from sklearn.naive_bayes import GaussianNB\nclass Own(GaussianNB): pass\n")
    monkeypatch.syspath_prepend(tmp_path)
    request.addfinalizer(lambda: sys.modules.pop("own_model", None))
    before = keys("estimator._target_=own_model.Own")
    source.write_text(source.read_text() + "EDITED = True\n")
    assert keys("estimator._target_=own_model.Own").safety != before.safety
