"""Saved models and certificates. Every later release must open the fixtures: never regenerate them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.linear_model import LogisticRegression

import fair_seldonian as fs
from fair_seldonian import Certificate, InputError, SeldonianClassifier
from fair_seldonian.certificate.verification import verify_certificate
from fair_seldonian.flows.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::fair_seldonian.GuaranteeWarning")
FIXTURES = Path(__file__).parent / "fixtures"


def edit(path, change):
    document = json.loads(path.read_text())
    change(document)
    path.write_text(json.dumps(document))


@pytest.mark.parametrize(
    "folder", sorted(FIXTURES.glob("format-*/*/")), ids=lambda path: str(path.relative_to(FIXTURES))
)
def test_models_of_every_format_load_and_decide_alike(folder, tmp_path):
    recorded = json.loads((folder / "model.json").read_text())["definition"].get(
        "scikit_learn", sklearn.__version__
    )
    if recorded != sklearn.__version__:
        with pytest.raises(InputError, match=f"scikit-learn=={recorded}"):
            fs.load_model(folder)
        return
    rows = pd.read_csv(folder.parent / "rows.csv")
    fs.load_model(folder).save(tmp_path / "again")
    for each in (folder, tmp_path / "again"):
        assert list(fs.load_model(each).predict(rows)) == list(rows[folder.name])


@pytest.mark.parametrize(
    "path", sorted(FIXTURES.glob("format-*/**/*certificate.json")), ids=lambda path: path.parent.name
)
def test_certificates_of_every_format_verify(path):
    certificate = Certificate.from_json(path.read_text())
    assert verify_certificate(certificate) == []
    assert certificate.explain()


def test_a_stored_certificate_that_rests_on_a_users_inequality_is_not_vouched_for():
    certificate = Certificate.from_json((FIXTURES / "format-2" / "own-inequality.json").read_text())
    assert certificate.passed and "mine.Bound" in certificate.explain()
    cannot, counts = verify_certificate(certificate)
    assert "cannot vouch" in cannot and "they agree" in counts
    edited = certificate.to_dict()
    edited["groups"][0]["tp"] += 500
    assert "groups[0].tp is stated" in verify_certificate(Certificate(edited))[1]
    for hidden in ({"own_inequality": False}, {"own_inequality": False, "inequality": "exact"}):
        assert verify_certificate(Certificate(certificate.to_dict() | hidden))


def test_attempts_in_a_home_of_format_1_still_count_and_their_repeat_does_not(tmp_path):
    shutil.copytree(FIXTURES / "attempts-1", tmp_path / "attempts")
    roles = [
        "data.label=spellings",
        "data.sensitive=sex",
        "data.prediction=score",
        "constraint=demographic_parity",
    ]
    audit = ["audit", f"data.path={FIXTURES / 'format-1-spellings' / 'rows.csv'}", *roles, f"home={tmp_path}"]
    for threshold, attempts in ((1, 2), (0, 2)):
        main([*audit, f"data.threshold={threshold}", f"out={tmp_path / 'audit'}"])
        assert json.loads((tmp_path / "audit" / "certificate.json").read_text())["attempts"] == attempts


@pytest.fixture
def saved(tmp_path):
    return shutil.copytree(FIXTURES / "format-1" / "logistic", tmp_path / "model")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda at: edit(at / "model.json", lambda d: d["definition"].update(multiplier=0.0)), "edited"),
        (lambda at: edit(at / "model.json", lambda d: d.update(format_version=99)), "Upgrade"),
        (lambda at: edit(at / "certificate.json", lambda d: d.update(delta=0.001)), "edited"),
        (lambda at: (at / "model.json").write_text('{"format_v'), "damaged"),
        (lambda at: (at / "certificate.json").unlink(), "damaged"),
        (lambda at: (at / "model.json").unlink(), "not a saved model"),
    ],
)
def test_a_changed_model_is_refused(saved, damage, message):
    damage(saved)
    with pytest.raises(InputError, match=message):
        fs.load_model(saved)


def test_saving_replaces_a_model_but_nothing_else(saved):
    model = fs.load_model(saved)
    model.save(saved)
    (saved / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="something other"):
        model.save(saved)
    assert (saved / "notes.txt").read_text() == "mine"


def test_foreign_code_needs_trust_and_changed_decisions_are_refused(make_loans, tmp_path, monkeypatch):
    (tmp_path / "own_models.py").write_text(
        "from sklearn.linear_model import LogisticRegression\nclass Own(LogisticRegression): pass"
    )
    monkeypatch.syspath_prepend(tmp_path)
    estimator = __import__("own_models").Own()
    SeldonianClassifier(fs.demographic_parity(0.2), estimator=estimator).fit(*make_loans(1500)).save(
        tmp_path / "m"
    )
    with pytest.raises(InputError, match=r"trusted=\['own_models.Own'\]"):
        fs.load_model(tmp_path / "m")
    assert fs.load_model(tmp_path / "m", trusted=["own_models.Own"]).solution_found_
    monkeypatch.setattr(LogisticRegression, "decision_function", lambda self, X: np.zeros(len(X)))
    with pytest.raises(InputError, match="probe rows"):
        fs.load_model(tmp_path / "m", trusted=["own_models.Own"])
    monkeypatch.setattr(sklearn, "__version__", "9.9")
    with pytest.raises(InputError, match="Install scikit-learn=="):
        fs.load_model(tmp_path / "m")


@pytest.mark.parametrize("variant", ["tight", "base"])
@pytest.mark.parametrize("inequality", ["exact", "betting"])
@pytest.mark.parametrize("epsilon", [0.01, 0.25])
def test_verify_recomputes_the_verdict(make_loans, variant, inequality, epsilon):
    model = SeldonianClassifier(fs.demographic_parity(epsilon), variant=variant, inequality=inequality)
    certificate = Certificate.from_json(model.fit(*make_loans(3000)).certificate_.to_json())
    assert certificate.passed == (epsilon == 0.25)
    assert verify_certificate(certificate) == []
    assert verify_certificate(Certificate(certificate.to_dict() | {"passed": not certificate.passed}))


@pytest.mark.parametrize(
    "forge",
    [
        lambda record: record.update(delta=0.001),
        lambda record: record.update(actual_bound=-0.05),
        lambda record: record.update(constraints=["PR(sex=Male) <= PR(sex=Female)"]),
        lambda record: record["measures"][0].update(rate=0.5),
        lambda record: record["rows"].update(safety=10**6),
        lambda record: record["evidence"]["chains"][0].update(share=0.5),
        lambda record: record["evidence"]["counts"][0][0].__setitem__(0, 1),
        lambda record: record["evidence"].pop("counts"),
    ],
)
def test_verify_notices_an_edit(saved, forge):
    edit(saved / "certificate.json", forge)
    assert verify_certificate(Certificate.from_json((saved / "certificate.json").read_text()))
