"""The steps that end a certificate's first screen, on the page and in the terminal."""

import html
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fair_seldonian as fs
from fair_seldonian.certificate import view

pytestmark = pytest.mark.filterwarnings("ignore::fair_seldonian.GuaranteeWarning")
CONSTANT = {"code": "nearly_constant", "figures": {"share": 1.0}}
NO_RETRY = "Do not test these rows again"


def audited(rule=None, **groups):
    """From each group's selected rows and its rows."""
    decisions = np.concatenate([np.arange(n) < selected for selected, n in groups.values()]).astype(int)
    names = np.repeat(list(groups), [n for _, n in groups.values()])
    return fs.audit(None, decisions, sensitive_features=names, constraints=rule or fs.disparate_impact())


def trained(rows, rule, names=("a", "b")):
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, 2))
    y = X[:, 0] + random.normal(size=rows) > 0
    groups = pd.DataFrame({"band": np.resize(names, rows)})
    return fs.SeldonianClassifier(rule).fit(X, y, sensitive_features=groups).certificate_


@pytest.fixture(scope="module")
def certified():
    return trained(3000, fs.demographic_parity(0.2))


def steps_of(certificate):
    """They must come before any table, and be the terminal's too."""
    top = certificate.to_html().partition("<table")[0]
    block = top.partition("<h2>What to do next</h2>")[2].partition("</section>")[0]
    steps = list(map(html.unescape, re.findall("<li>(.*?)</li>", block)))
    lines = certificate.explain().replace("\n  ", " ").splitlines()
    assert steps == [line.removeprefix("Next: ") for line in lines if line.startswith("Next: ")]
    assert 2 <= len(steps) <= 3 and not any(step in certificate.to_json() for step in steps)
    return steps


def assert_steps(certificate, *said):
    for words, step in zip(said, steps_of(certificate), strict=True):
        assert words in step


def test_a_pass_is_verified_kept_as_it_is_and_watched(certified, restated):
    assert_steps(restated(certified), "verify", "Deploy exactly this model", "monitor")
    assert_steps(restated(audited(a=(900, 2000), b=(900, 2000))), "verify", "audit fresh rows", "monitor")


def test_what_qualifies_a_pass_is_in_its_steps_and_takes_the_green_away(certified, restated):
    again = restated(certified, attempts=3)
    assert steps_of(again)[0].startswith("Confirm that all 3 attempts were planned before")
    assert '<h1 class="caution">Certified, with warnings</h1>' in again.to_html()
    warned = restated(certified, warnings=[{"code": "frozen_part"}])
    assert steps_of(warned)[0].startswith("Settle each warning")
    partly = audited(fs.disparate_impact(groups=["a", "b"]), a=(900, 2000), b=(900, 2000), c=(5, 50))
    assert "Claim nothing for those who are not covered" in steps_of(partly)[1]


def test_a_users_own_inequality_is_not_sent_to_verify(certified, restated):
    assert "verify" not in " ".join(steps_of(restated(certified, own_inequality=True)))
    refuted = [{"code": "inequality_refuted", "figures": {"inequality": "mine.Bound"}}]
    assert_steps(restated(certified, own_inequality=True, warnings=refuted), "Do not rely", "fresh rows")


@pytest.mark.parametrize(
    "warning",
    [
        CONSTANT,
        {"code": "no_more_accurate", "figures": {"majority": 0.7}},
        {"code": "costs_no_less", "figures": {"blind": 0.3}},
        {"code": "no_better_than_constant", "figures": {"mse": 1.0, "constant": 1.0}},
    ],
    ids=lambda each: each["code"],
)
def test_a_model_of_little_use_is_not_to_be_deployed(certified, restated, warning):
    certificate = restated(certified, warnings=[warning])
    assert_steps(certificate, "Do not deploy this model as it is", "fresh rows", NO_RETRY)
    assert '<h1 class="caution">' in certificate.to_html()


def test_a_headline_has_one_but(restated, monkeypatch):
    monkeypatch.setattr(view, "headline", lambda _: "Certified, but of little use")
    partly = trained(3000, fs.demographic_parity(0.2, groups=["a", "b"]), ("a", "b", "c"))
    headings = [view.CertificateView(restated(partly, k, warnings=[CONSTANT]).record).heading for k in (1, 2)]
    assert headings == [
        "Certified, but of little use, and not for everyone",
        "Certified, but of little use, with other warnings, and not for everyone",
    ]


def test_a_failed_audit_is_told_what_would_help_in_its_case():
    assert_steps(audited(a=(900, 2000), b=(400, 2000)), "what causes", "alternative, on fresh rows", NO_RETRY)
    thin = audited(a=(50, 100), b=(45, 100))
    rows = f"Collect roughly {thin.record.rows_to_decide.overall:,} fresh rows"
    assert_steps(thin, "or as breaking it", rows, NO_RETRY)
    assert_steps(audited(a=(500, 1000), b=(400, 1000)), "Do not report", "unlikely to settle it", NO_RETRY)
    assert_steps(audited(a=(500, 1000), b=(1, 2)), "Do not report", "Some group has too few", NO_RETRY)


def test_a_failure_with_no_verdicts_on_record_is_not_put_down_to_too_few_rows():
    stored = Path(__file__).parents[1] / "fixtures" / "format-2-regression" / "failed-certificate.json"
    assert_steps(fs.Certificate.from_json(stored.read_text()), "meeting the rule.", "Read why", NO_RETRY)


def test_a_description_is_told_how_to_get_a_verdict():
    groups, rule = np.resize(["a", "b"], 200), fs.disparate_impact()
    found = fs.audit(None, np.arange(200.0), sensitive_features=groups, constraints=rule, threshold="median")
    assert_steps(found, "description only", "audit fresh rows with the cut-off")


def test_no_solution_found_gives_each_piece_of_advice_once():
    certificate = trained(600, fs.demographic_parity(0.01))
    *advice, _fresh_rows = certificate.advice
    assert_steps(certificate, "Deploy nothing", f"on fresh rows. {advice[0]}", NO_RETRY)
    for text in (html.unescape(certificate.to_html()), " ".join(certificate.explain().split())):
        assert len(advice) > 1 and [text.count(each) for each in advice] == [1] * len(advice)


def test_a_name_in_a_step_stays_text():
    certificate = trained(100, fs.demographic_parity(0.01), ["<b>a</b>"] + ["b"] * 4)
    assert "<b>a</b>" in steps_of(certificate)[1] and "<b>" not in certificate.to_html()
