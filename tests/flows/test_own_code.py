import json
import sys
from pathlib import Path

import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from fair_seldonian import InputError
from fair_seldonian.flows.cli import main
from fair_seldonian.flows.describing import stage_keys
from fair_seldonian.flows.jobs import compose

SMALL = ("data=synthetic", "data.rows=200", "constraint=error_rate")
BOUND = """
class Bound:
    def __init__(self, factor=1): self.factor = factor
    def upper(self, values, delta):
        from own_helpers.sizes import WIDTH
        return WIDTH * self.factor
"""


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("my/algorithm/mine.yaml", "name: opt\ninequality: {_target_: own_bound.Bound}")
    write("my/own_bound.py", BOUND)
    write("own_helpers/sizes.py", "WIDTH = 0.5")
    write("unrelated.py", "")
    yield
    for name in [each for each in sys.modules if each.startswith(("own_bound", "own_helpers"))]:
        del sys.modules[name]


def key_and_bound(*arguments):
    request = compose([*SMALL, "algorithm=mine", *arguments], config_dir=Path("my"))
    with request.inputs():
        (job,) = request.jobs
        return stage_keys(job).safety, job.options().chosen_inequality.given.upper(None, 0.05)


def test_the_key_and_the_running_code_follow_every_edit_and_nothing_else():
    path, first = list(sys.path), key_and_bound()
    write("unrelated.py", "EDITED = True")
    assert key_and_bound() == first

    results = [first, key_and_bound("algorithm.inequality.factor=0.5")]
    write("own_helpers/sizes.py", "WIDTH = 0.125")
    results.append(key_and_bound())
    write("my/own_bound.py", BOUND.replace("* self", "* 3 * self"))
    results.append(key_and_bound())
    assert [bound for _, bound in results] == [0.5, 0.25, 0.125, 0.375]
    assert len({key for key, _ in results}) == 4 and sys.path == path


def test_a_module_that_the_code_puts_on_the_path_itself_counts(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "path", list(sys.path))
    write(
        "my/own_bound.py",
        f"import sys\nsys.path.append({str(tmp_path / 'lib')!r})\nimport own_helpers_too\n{BOUND}",
    )
    write("lib/own_helpers_too.py", "CUT = 0")
    before = key_and_bound()
    write("lib/own_helpers_too.py", "CUT = 1.25")
    assert key_and_bound()[0] != before[0]


def test_an_edit_to_the_inequality_is_another_attempt_at_an_audit(servers):
    write("log.csv", "y,d,g\n" + "0,1,a\n1,0,b\n1,1,a\n0,0,b\n" * 20)
    audit = [
        "audit",
        "--config-dir=my",
        "algorithm=mine",
        "constraint=error_rate",
        "data.path=log.csv",
        "out=a1",
    ]
    for width, attempts in (("0.5", 1), ("0.5", 1), ("0.75", 2)):
        write("own_helpers/sizes.py", f"WIDTH = {width}")
        main([*audit, "data.label=y", "data.prediction=d", "data.sensitive=g"])
        assert json.loads(Path("a1/certificate.json").read_text())["attempts"] == attempts


def test_a_class_with_no_source_is_never_taken_from_the_cache(monkeypatch):
    notebook = type(sys)("__main__")
    exec("class Bound:\n def upper(self, values, delta): return 1", vars(notebook))
    monkeypatch.setitem(sys.modules, "__main__", notebook)
    keys = {key_and_bound("algorithm.inequality._target_=__main__.Bound")[0] for _ in range(2)}
    assert len(keys) == 2


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("_target_=absent.Bound", "No module named 'absent'. Modules are looked for"),
        ("_target_=own_bound.Absent", "own_bound.Absent: its module has no such name"),
        ("scale=2", "scale"),
        ("_target_=null", "needs a _target_"),
    ],
)
def test_what_cannot_be_made_is_named(setting, message):
    with pytest.raises(InputError, match=f"algorithm.inequality.*{message}"):
        key_and_bound(f"algorithm.inequality.{setting}")


@pytest.mark.parametrize("text", ["candidate_ratio: 0.3", "name: preset"])
def test_a_preset_must_name_a_variant(text):
    write("my/algorithm/preset.yaml", text)
    with pytest.raises(InputError, match="such as `name: tight`"):
        compose(["algorithm=preset"], config_dir=Path("my"))


def test_a_preset_is_called_after_its_file():
    write("my/algorithm/preset.yaml", "name: opt\ncandidate_ratio: 0.3")
    jobs = compose(["algorithm=opt,preset,tight", "seed=1,2"], multirun=True, config_dir=Path("my")).jobs[1:4]
    assert [(job.algorithm, job.label, job.folder.name, job.config.algorithm.name) for job in jobs] == [
        ("opt", "opt, seed=2", "1-opt-seed-2", "opt"),
        ("preset", "preset, seed=1", "2-preset-seed-1", "opt"),
        ("preset", "preset, seed=2", "3-preset-seed-2", "opt"),
    ]
    assert compose(["algorithm.name=base"]).jobs[0].label == "base"


@pytest.mark.parametrize("argument", ["path=own_bound.MODEL", "_args_=[own_bound.MODEL]"])
def test_code_that_hydra_fetches_is_the_users_own(argument):
    settings = [*SMALL, "estimator._target_=hydra.utils.get_object", f"estimator.{argument}"]
    assert compose(settings, "train").config.own_packages == ("own_bound",)


def test_only_a_certificate_from_scikit_learns_own_classes_is_cached():
    def is_cached(*settings):
        request = compose([*SMALL, *settings], "train")
        with request.inputs():
            return stage_keys(request.jobs[0]).safety is not None

    pd.to_pickle(LogisticRegression(), "model.pkl")  # which could as well be of the user's class
    assert is_cached() and is_cached("estimator=forest")
    assert not is_cached("estimator._target_=pandas.read_pickle", "estimator._args_=[model.pkl]")
