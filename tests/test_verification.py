"""What `verify` works out again from a certificate's evidence."""

import json
from pathlib import Path

import pytest

import fair_seldonian as fs
from fair_seldonian import Certificate, SeldonianClassifier
from fair_seldonian.certificate.verification import verify_certificate

pytestmark = pytest.mark.filterwarnings("ignore::fair_seldonian.GuaranteeWarning")
FIXTURES = Path(__file__).parent / "fixtures"


def problems_after(forge, name):
    record = json.loads((FIXTURES / name).read_text())
    forge(record)
    return " ".join(verify_certificate(Certificate(record)))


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
        lambda record: record["digests"].update(model=None),
        lambda record: record["evidence"]["cells"].reverse(),
        lambda record: record["evidence"].update(fallback=-1),
    ],
)
def test_verify_notices_an_edit(forge):
    assert problems_after(forge, "format-1/logistic/certificate.json")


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
def test_what_follows_from_the_evidence_cannot_be_left_out(folder, name, forge, message):
    assert message in problems_after(forge, f"{folder}/{name}-certificate.json")


@pytest.mark.parametrize(
    "forge",
    [
        lambda events: events.pop(),
        lambda events: events.reverse(),
        lambda events: events[0].__setitem__(0, "A" * len(events[0][0])),
    ],
)
def test_events_must_add_up_to_the_counts(forge):
    found = problems_after(
        lambda record: forge(record["evidence"]["sequence"]["events"]), "format-2/betting-certificate.json"
    )
    assert "evidence cannot be used" in found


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
    assert verify_certificate(Certificate.from_json(certificate.to_json())) == []
