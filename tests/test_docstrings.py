"""Every export and public method has a numpydoc docstring that covers its parameters, with an example that runs."""

import doctest
import inspect
import runpy
from pathlib import Path

import pytest
from numpydoc.docscrape import NumpyDocString

import fair_seldonian as fs
from fair_seldonian import flows

pytestmark = pytest.mark.filterwarnings("ignore::fair_seldonian.GuaranteeWarning")
# No name exports the class of what these return, but users call its methods.
RETURNED = [
    type(fs.parse_constraint("PR <= 0.5")),
    inspect.signature(fs.plan, eval_str=True).return_annotation,
]
EXPORTS = {name: getattr(fs, name) for name in fs.__all__}
MEMBERS = {
    f"{cls.__name__}.{name}": member
    for cls in [*filter(inspect.isclass, EXPORTS.values()), *RETURNED]
    for base in cls.__mro__
    if base.__module__.startswith("fair_seldonian")
    for name in vars(base)
    if not name.startswith("_") and not name.endswith("_request")  # scikit-learn makes those
    if inspect.isroutine(member := getattr(cls, name)) or isinstance(member, property)
}
CALLED = EXPORTS | {name: each for name, each in MEMBERS.items() if inspect.isroutine(each)}
# Their examples start servers, and run with the end-to-end tests.
FLOWS = {name: getattr(flows, name) for name in ("run_train", "run_study")}


def parameters_of(called):
    if inspect.isclass(called) and issubclass(called, BaseException | str):
        return set()
    return set(inspect.signature(called).parameters) - {"self"}


@pytest.mark.parametrize("name", CALLED | FLOWS)
def test_the_docstring_covers_each_parameter_and_has_an_example(name):
    called = (CALLED | FLOWS)[name]
    parsed = NumpyDocString(called.__doc__)
    assert parsed["Summary"] and ">>>" in "".join(parsed["Examples"])
    assert all(entry.desc for entry in parsed["Parameters"])
    documented = {each.strip("* ") for entry in parsed["Parameters"] for each in entry.name.split(",")}
    assert documented == parameters_of(called)


@pytest.mark.parametrize("name", sorted(MEMBERS.keys() - CALLED.keys()))
def test_a_property_says_what_it_is(name):
    assert MEMBERS[name].__doc__


@pytest.fixture(scope="module")
def names():
    """What an example may take for granted."""
    table = fs.make_synthetic(rows=4000)
    X, y, group = table.drop(columns=["label", "group"]), table.label, table.group
    model = fs.SeldonianClassifier(fs.demographic_parity(0.2)).fit(X, y, group)
    amounts = fs.make_synthetic(rows=4000, task="regression")
    regressor = fs.SeldonianRegressor(fs.mean_error_parity(0.3), y_range=(0, 4))
    regressor.fit(amounts[X.columns], amounts.label, amounts.group)
    certificate = fs.audit(
        y, model.predict(X), sensitive_features=group, constraints=fs.demographic_parity(0.3)
    )
    return dict(fs=fs, X=X, y=y, group=group, model=model, regressor=regressor, certificate=certificate)  # noqa: C408


@pytest.mark.parametrize("name", CALLED)
def test_the_example_gives_what_it_shows(name, names, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(CALLED[name]), dict(names), name, None, None)
    report = []
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    result = runner.run(example, out=report.append)
    assert result.attempted and not result.failed, "".join(report)


def test_the_reference_is_what_make_docs_writes():
    script = runpy.run_path(str(Path(__file__).parents[1] / "docs" / "reference.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["page"]()
