import sys
from types import SimpleNamespace

import numpy as np
import pytest

import fair_seldonian as fs
from fair_seldonian.flows.cli import main
from fair_seldonian.guarantee.inequalities import Hoeffding, bound_for
from fair_seldonian.report.certificate_page import write_certificate_page

pytestmark = pytest.mark.filterwarnings("ignore::fair_seldonian.GuaranteeWarning")
PARITY = fs.demographic_parity(0.2)
y, decided, group = np.random.default_rng(0).random((3, 2000)) < 0.4


class OwnHoeffding:
    def upper(self, values, delta):
        return values.mean() + np.sqrt(np.log(1 / delta) / (2 * len(values)))


class Answering:
    def __init__(self, answer):
        self.upper = lambda values, delta: answer(values)


def audit(inequality, constraints=PARITY, **options):
    return fs.audit(
        y, decided, sensitive_features=group, constraints=constraints, inequality=inequality, **options
    )


@pytest.mark.parametrize("variant", ["base", "opt", "tight"])
def test_a_copy_of_hoeffding_trains_audits_and_plans_as_hoeffding_does(make_loans, variant):
    def results(inequality):
        model = fs.SeldonianClassifier(PARITY, variant=variant, inequality=inequality).fit(*make_loans())
        return [
            model.certificate_.predicted_bound,
            model.certificate_.actual_bound,
            model.predict(make_loans()[0]).mean(),
            audit(inequality, variant=variant).actual_bound,
            fs.plan(PARITY, shares={"F": 1, "M": 2}, variant=variant, inequality=inequality).rows,
            *fs.confidence_interval(y * 0.5, 0.05, inequality),
        ]

    assert results(OwnHoeffding()) == pytest.approx(results("hoeffding"))


def test_predicted_widths_follow_a_bound_that_reads_the_variance():
    ours = bound_for("empirical_bernstein")
    theirs = bound_for(Answering(lambda values: ours.upper(values, 0.025)))
    rate, n = np.array([0.03, 0.2, 0.5, 0.9])[:, None], np.array([300, 2500.5, 12_000])
    predicted, true = (each.upper_from_counts(rate * n, n, 0.025) - rate for each in (theirs, ours))
    assert predicted == pytest.approx(true, rel=0.03)


def test_it_gets_the_values_in_the_shuffled_order_and_their_mirror():
    def values_seen(seed):
        seen = []
        audit(
            Answering(lambda values: seen.append(values) or 1.0),
            "PR <= 0.5",
            variant="base",
            random_state=seed,
        )
        return seen[:2]

    (mirrored, shuffled), (_, again), (_, other) = map(values_seen, (3, 3, 4))
    assert np.array_equal(mirrored, 1 - shuffled) and np.array_equal(np.sort(shuffled), np.sort(decided))
    assert np.array_equal(shuffled, again)
    assert not np.array_equal(shuffled, decided) and not np.array_equal(shuffled, other)


@pytest.mark.parametrize("answer", [np.nan, np.inf, 7])
def test_a_bound_that_says_nothing_certifies_nothing(answer):
    assert not audit(Answering(lambda values: answer)).passed


@pytest.mark.parametrize(
    ("inequality", "message"),
    [
        (Answering(lambda values: None), "one number"),
        (Answering(lambda values: (0.1, 0.2)), "one number"),
        (Answering(lambda values: values[10**9]), "Answering raised IndexError"),
        (OwnHoeffding, r"write OwnHoeffding\(\)"),
        (SimpleNamespace(upper=lambda values: 1), "too many positional"),
        (0.05, "an object with the method upper"),
    ],
)
def test_a_broken_one_is_named(inequality, message):
    with pytest.raises(fs.InputError, match=message):
        audit(inequality)


@pytest.mark.parametrize("slip", [lambda values: 0.13, lambda values: values.mean(), lambda values: -1])
def test_a_plainly_wrong_bound_is_called_so_and_passes_no_rows_that_plainly_fail(slip):
    unfair = fs.audit(y, group, sensitive_features=group, constraints=PARITY, inequality=Answering(slip))
    assert not unfair.passed
    assert "is NOT valid" in " ".join(audit(Answering(slip)).warnings)


def test_the_certificate_tells_it_from_others_of_its_name():
    own = OwnHoeffding()
    own.scale = 0.5
    certificate = audit(own)
    assert "scale=0.5, a source file with the SHA-256" in certificate.notes[0]
    assert "NOT valid" not in str(certificate.warnings)


def test_it_cannot_pass_for_a_built_in_one():
    class Impostor(Hoeffding):
        name, is_supplied = "exact", False

    record = audit(Impostor()).to_dict()
    assert record["own_inequality"] and record["inequality"].endswith(".Impostor")


def test_the_certificate_says_so_and_verify_neither_vouches_nor_imports(
    make_loans, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    bound = type("Bound", (OwnHoeffding,), {"__module__": "vendor_bound"})()
    with pytest.warns(fs.GuaranteeWarning, match="own inequality, vendor_bound.Bound"):
        model = fs.SeldonianClassifier(PARITY, inequality=bound).fit(*make_loans(seed=5))
    model.save("model")
    (tmp_path / "vendor_bound.py").write_text("raise SystemExit('imported')")
    monkeypatch.syspath_prepend(tmp_path)
    write_certificate_page(model.certificate_, tmp_path / "report.html")

    assert model.certificate_.explain().startswith("Certified only if vendor_bound.Bound is valid.")
    page = (tmp_path / "report.html").read_text()
    assert "Certified only if vendor_bound.Bound is valid</h1>" in page and "valid for any number" not in page
    assert main(["verify", "model=model"]) == 2
    assert "cannot vouch" in capsys.readouterr().err
    X = make_loans()[0]
    assert np.array_equal(fs.load_model("model").predict(X), model.predict(X))
    assert "vendor_bound" not in sys.modules
