import pytest

from fair_seldonian.study.results import StudyResults
from fair_seldonian.study.series import summary_table, trials_table


def labels(*jobs):
    return [each.label for each in StudyResults.of(jobs, relabel=True).series]


def test_swept_seeds_pool_into_one_series(make_job):
    jobs = [
        make_job(useful={1000: 10 * seed}, swept={"delta": "0.1", "seed": str(seed)}) for seed in range(3)
    ]
    results = StudyResults.of(jobs)
    assert results.summary[["algorithm", "trials", "useful_rate", "delta"]].values.tolist() == [
        ["tight, delta=0.1", 150, 0.2, 0.1]
    ]
    assert results.notes == [] and summary_table(jobs)["seed"].tolist() == [0, 1, 2]


def test_a_trial_given_twice_counts_once(make_job):
    short = make_job(useful={1000: 5}, trials=20, settings={"study.trials": "20"})
    results = StudyResults.of([short, make_job(useful={1000: 5, 2000: 50}), short])
    assert results.summary["trials"].tolist() == [50, 50]
    assert results.notes == ["40 trials were given more than once, and count once."]


def test_so_does_one_that_a_file_holds_twice(make_job):
    doubled = make_job(useful={1000: 50}, columns={"trial": [*range(25)] * 2})
    assert StudyResults.of([doubled]).summary["trials"].tolist() == [25]


def test_a_finished_copy_of_a_trial_goes_before_one_that_raised(make_job):
    raised = make_job(useful={1000: 0}, columns={"error": "Oops"})
    summary = StudyResults.of([raised, make_job(useful={1000: 50})]).summary
    assert summary[["trials", "errors", "useful_rate"]].values.tolist() == [[50, 0, 1]]


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        ({"delta": "0.05"}, {"delta": "0.1"}, ["tight, delta=0.05", "tight, delta=0.1"]),
        ({"inequality": "exact"}, {"inequality": "betting"}, ["tight, exact", "tight, betting"]),
        ({"data_digest": "a"}, {"data_digest": "b"}, ["tight, digest=a", "tight, digest=b"]),
        (
            {"data_digest": "a", "data.path": "old.csv"},
            {"data_digest": "a", "data.path": "new.csv"},
            ["tight"],
        ),
    ],
)
def test_only_equal_configurations_pool_and_a_label_says_what_differs(make_job, one, other, expected):
    assert labels(make_job(settings=one), make_job(settings=other)) == expected


def test_a_label_leaves_out_what_the_algorithm_implies(make_job):
    jobs = make_job(settings={"inequality": "exact"}), make_job("base", settings={"inequality": "hoeffding"})
    assert labels(*jobs) == ["tight", "base"]
    odd = make_job("opt", settings={"inequality": "t_test", "candidate_ratio": "0.95"})
    assert labels(jobs[0], odd) == ["tight", "opt, t_test, candidate_ratio=0.95"]


def test_an_edit_to_the_users_code_makes_another_configuration(make_job):
    assert len(labels(make_job("mine", own_code="before"), make_job("mine", own_code="after"))) == 2


def test_two_versions_of_the_library_pool_unless_they_disagree(make_job):
    old = make_job(useful={1000: 20}, code="old")
    agreeing = StudyResults.of([old, make_job(useful={1000: 20}, code="new")], relabel=True)
    assert len(agreeing.series) == 1 and "different versions" in agreeing.notes[0]
    assert labels(old, make_job(useful={1000: 21}, code="new")) == ["tight, code=old", "tight, code=new"]


def test_a_swept_key_keeps_its_type_and_is_empty_where_it_is_not_read(make_job):
    jobs = [
        make_job(swept={"algorithm.candidate_ratio": "0.2", "use_sensitive": "true"}),
        make_job("fairlearn"),
    ]
    table = trials_table(jobs, with_seed=False).drop_duplicates("algorithm")
    assert table["algorithm.candidate_ratio"].fillna(-1).tolist() == [0.2, -1]
    assert table["use_sensitive"].tolist() == [True, None]
    mixed = [make_job(swept={"algorithm.candidate_ratio": value}) for value in ("0.2", "auto")]
    assert set(summary_table(mixed)["algorithm.candidate_ratio"]) == {"0.2", "auto"}
