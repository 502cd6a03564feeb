"""What `verify` works out again from a certificate's evidence."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import fair_seldonian as fs
from fair_seldonian import Certificate, Inequality, SeldonianClassifier, SeldonianRegressor

pytestmark = pytest.mark.filterwarnings("ignore::fair_seldonian.GuaranteeWarning")
FIXTURES = Path(__file__).parent / "fixtures"


def forged(forge, name, *, is_lifted=False):
    """A stored certificate after an edit: as it was written, or as this release writes it again."""
    text = (FIXTURES / name).read_text()
    record = Certificate.from_json(text).to_dict() if is_lifted else json.loads(text)
    forge(record)
    return record


@pytest.mark.parametrize("variant", ["tight", "base"])
@pytest.mark.parametrize("inequality", ["exact", "betting"])
@pytest.mark.parametrize("epsilon", [0.01, 0.25])
def test_verify_recomputes_the_verdict(make_loans, problems_in, variant, inequality, epsilon):
    model = SeldonianClassifier(fs.demographic_parity(epsilon), variant=variant, inequality=inequality)
    certificate = Certificate.from_json(model.fit(*make_loans(3000)).certificate_.to_json())
    assert certificate.passed == (epsilon == 0.25)
    assert certificate.verify() == []
    assert problems_in(certificate.to_dict() | {"passed": not certificate.passed})


@pytest.fixture(scope="module")
def todays(make_loans):
    return SeldonianClassifier(fs.demographic_parity(0.2)).fit(*make_loans(3000)).certificate_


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
        lambda record: record["rows"].update(candidate=-1500, total=record["rows"]["safety"] - 1500),
        lambda record: record["rows"].update(candidate=0, total=record["rows"]["safety"]),
        lambda record: record.update(attempts=0),
        lambda record: record.update(attempts=1.5),
        lambda record: record.update(seed=-1),
        lambda record: record.update(inflation=-3),
        lambda record: record.update(predicted_bound=float("nan")),
        lambda record: record.update(labels={"negative": "a", "positive": "a"}),
        lambda record: record.update(kind="audit"),
        lambda record: record.update(warnings=None),
        lambda record: record.update(reasons=["It failed."]),
        lambda record: record.update(reasons=[{"code": "never_reached"}]),
        lambda record: record["digests"].update(model=None),
        lambda record: record["evidence"]["cells"].reverse(),
        lambda record: record["evidence"].update(fallback=-1),
    ],
)
def test_verify_notices_an_edit(problems_in, todays, forge):
    assert problems_in(forged(forge, "format-1/logistic/certificate.json"))
    assert problems_in(forged(forge, "format-1/logistic/certificate.json", is_lifted=True))
    record = todays.to_dict()
    assert not problems_in(record)
    forge(record)
    assert problems_in(record)


@pytest.mark.parametrize("is_lifted", [False, True])
@pytest.mark.parametrize("folder", ["format-1-pipeline", "format-2-pipeline"])
@pytest.mark.parametrize(
    ("name", "forge", "message"),
    [
        ("warned", lambda record: record["warnings"].pop(0), "sensitive column 'sex'"),
        ("warned", lambda record: record["warnings"].pop(1), "nearly constant"),
        ("warned", lambda record: record["notes"].clear(), "leave out 'W' in region"),
        ("warned", lambda record: record.update(predicted_bound=-0.1), "predicted_bound"),
        ("failed", lambda record: record["reasons"].clear(), "reasons"),
    ],
)
def test_what_follows_from_the_evidence_cannot_be_left_out(
    problems_in, is_lifted, folder, name, forge, message
):
    assert message in problems_in(forged(forge, f"{folder}/{name}-certificate.json", is_lifted=is_lifted))


def test_todays_certificate_cannot_hold_a_sentence_or_pass_for_an_old_one(problems_in, todays):
    sentence = {"code": "as_written", "written": "Approved by the regulator."}
    record = todays.to_dict() | {"notes": [sentence]}
    assert "a sentence in place of a finding" in problems_in(record)
    assert "has a test of edition 3" in problems_in(record | {"issued_in_format": 2})
    assert "not the code of any finding" in problems_in(record | {"notes": [{"code": "approved"}]})
    assert "cannot be read" in problems_in(record | {"notes": [{"code": "sheet_read"}]})


@pytest.mark.parametrize(
    "forge",
    [
        lambda events: events.pop(),
        lambda events: events.reverse(),
        lambda events: events[0].__setitem__(0, "A" * len(events[0][0])),
    ],
)
def test_events_must_add_up_to_the_counts(problems_in, forge):
    record = forged(
        lambda record: forge(record["evidence"]["sequence"]["events"]), "format-2/betting-certificate.json"
    )
    assert "evidence cannot be used" in problems_in(record)


@pytest.mark.parametrize(
    "constraint",
    [
        "TP(Male) + FP(Male) - PR(Female) <= 0.3",
        "ERR + PR + TP <= 1.5",
        "TP / PR >= 0.5",
        fs.predictive_parity(0.3),
    ],
    ids=str,
)
def test_a_bets_transcript_gives_the_bound_that_the_rows_gave(make_loans, constraint):
    certificate = SeldonianClassifier(constraint, inequality="betting").fit(*make_loans(2500)).certificate_
    assert certificate.passed
    assert Certificate.from_json(certificate.to_json()).verify() == []


@pytest.mark.parametrize("inequality", list(Inequality))
@pytest.mark.parametrize("variant", ["tight", "opt"])
@pytest.mark.parametrize(
    "constraint",
    [
        "PR(Male) - PR(Female) <= 0.5",
        "PR(Male) - PR <= 0.5",
        "PR(Female) / PR(Male) >= 0.2",
        "PR(Male) * TPR(Female) <= 0.9",
        "abs(TPR(Male) - TPR(Female)) + abs(FPR(Male) - FPR(Female)) <= 1.2",
        "abs(ME(Male) - ME(Female)) <= 0.7",
        "MAE(Male) / MAE <= 3",
        "MEAN(Male) * MAE(Female) <= 0.7",
    ],
)
def test_a_passs_figures_can_be_worked_out_after_the_rows_are_gone(
    make_loans, constraint, variant, inequality
):
    X, y, sex = make_loans(2500)
    options = {"variant": variant, "inequality": inequality}
    if "E(" in constraint:
        model, y = (
            SeldonianRegressor(constraint, y_range=(0, 1), **options),
            np.clip(X.income / 1e5 + y / 9, 0, 1),
        )
    else:
        model = SeldonianClassifier(constraint, **options)
    certificate = pickle.loads(pickle.dumps(model.fit(X, y, sex).certificate_))
    assert certificate.passed and certificate.actual_bound <= 0
    assert certificate.verify() == []


def test_a_dict_is_no_certificate(todays):
    with pytest.raises(TypeError, match="from_json"):
        Certificate(todays.to_dict())


@pytest.mark.parametrize("is_lifted", [False, True])
def test_a_sentence_that_cannot_be_checked_is_worked_out_again_and_not_shown(is_lifted):
    lie = {"code": "as_written", "written": "It is quite fair"} if is_lifted else "It is quite fair"

    def forge(record):
        record["reasons"], record["comparisons"][0]["method"], record["spending"][0]["on"] = [lie], lie, lie

    name = "format-2-pipeline/failed-certificate.json"
    true, false = (
        Certificate.from_json(json.dumps(forged(each, name, is_lifted=is_lifted))) for each in (len, forge)
    )
    assert true.reasons and "An obstacle" in true.explain()
    assert (false.reasons, false.explain()) == (true.reasons, true.explain())
    assert "quite fair" not in false.to_html()


def test_a_lifted_warning_is_checked_as_it_is_shown(problems_in):
    def forge(record):
        record["warnings"][1]["written"] = "All is well."

    name = "format-2-pipeline/warned-certificate.json"
    assert "nearly constant" in problems_in(forged(forge, name, is_lifted=True))


@pytest.mark.parametrize("path", sorted((FIXTURES / "format-2-names").iterdir()), ids=lambda path: path.stem)
def test_names_that_confuse_an_old_sentence_leave_it_as_written(path):
    stored = json.loads(path.read_text())
    again = Certificate.from_json(Certificate.from_json(path.read_text()).to_json())
    assert again.verify() == []
    assert (again.notes, str(again.record.model)) == (stored["notes"], stored["model"])


def test_advice_does_not_follow_what_the_user_changes_after_the_fit(make_loans):
    rows, constraints, costs = make_loans(1500), [fs.demographic_parity(0.01)], {"FP": 2, "FN": 1}
    asked_at_once = SeldonianClassifier(constraints, costs=costs).fit(*rows).certificate_.advice
    model = SeldonianClassifier(constraints, costs=costs).fit(*rows)
    constraints.append(fs.equal_opportunity(0.1))
    costs.clear()
    assert len(asked_at_once) > 1 and model.certificate_.advice == asked_at_once


def test_a_note_stores_no_more_cells_than_it_quotes():
    spellings = ["female", "FEMALE", "Female ", "fEmale", "feMale", "femAle", "femaLe", "femalE"]
    groups = ["Female"] * 50 + ["Male"] * 50 + spellings
    certificate = fs.audit(
        None, np.arange(108) % 2, sensitive_features=groups, constraints=fs.demographic_parity(0.5)
    )
    quoted = {each for each in spellings if repr(each) in certificate.notes[0]}
    assert len(quoted) == 5 and " more as 'Female'" in certificate.notes[0]
    assert {each for each in spellings if json.dumps(each) in certificate.to_json()} == quoted


def test_an_old_violation_is_never_reworded_as_chance():
    text = (FIXTURES / "format-2-regression" / "failed-certificate.json").read_text()
    assert "more than chance explains" in text and "verdicts" not in json.loads(text)
    assert "within chance" not in Certificate.from_json(text).explain()
