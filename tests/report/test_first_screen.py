"""What a certificate says to someone who is no statistician."""

import json
import re
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fair_seldonian as fs
from fair_seldonian import Certificate
from fair_seldonian.flows.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::fair_seldonian.GuaranteeWarning")
FIXTURES = Path(__file__).parents[1] / "fixtures"
ROWS = pd.DataFrame(
    {
        "race": np.resize(["A", "B", "C"], 6000),
        "sex": np.resize(["F", "M"], 6000),
        "hired": np.arange(6000) // 6 % 2,
    }
)


@pytest.fixture
def front(tmp_path, read_page, restated):
    def read(certificate):
        (tmp_path / "page.html").write_text(restated(certificate).to_html(), encoding="utf-8")
        return (
            read_page(tmp_path / "page.html")
            .text.partition("Fair-Seldonian · ")[2]
            .partition("Selection rates and")[0]
        )

    return read


def audited(constraints, rows=ROWS, columns=("race",), **options):
    return fs.audit(
        None, rows.hired, sensitive_features=rows[list(columns)], constraints=constraints, **options
    )


def test_it_says_what_was_tested_on_what_and_when_with_no_formula(front, restated):
    before = datetime.now(UTC).date().isoformat()
    certificate = audited(fs.disparate_impact())
    certificate = restated(certificate, subject=certificate.to_dict()["subject"] | {"file": "<hires>.csv"})
    text, issued = front(certificate), certificate.to_dict()["issued"]
    assert before <= issued <= datetime.now(UTC).date().isoformat()
    for said in (
        "The four-fifths rule",
        "by race (3 groups)",
        "<hires>.csv",
        "'1' in the column 'hired'",
        issued,
    ):
        assert said in text
    assert "No group in these rows is left out" in text and "not for everyone" not in text
    assert not [symbol for symbol in ("δ", "<=", "PR(", " g ") if symbol in text]
    assert '<h1 class="good">Certified</h1>' in restated(certificate).to_html()


@pytest.mark.parametrize(
    ("constraints", "change", "columns", "said"),
    [
        (fs.disparate_impact(groups=["A", "B"]), {}, ["race"], "In no constraint: race=C (2,000 rows)."),
        (
            fs.disparate_impact(min_share=0.02),
            {"race": "D"},
            ["race"],
            "Under 2% of the rows: race=D (60 rows).",
        ),
        (fs.disparate_impact(), {"race": None}, ["race"], "60 rows (1.0%) with no race recorded"),
        (fs.disparate_impact(groups=["F", "M"]), {}, ["race", "sex"], "Nobody is compared by race."),
        (
            fs.disparate_impact(min_share=0.2, intersect="both"),
            {},
            ["race", "sex"],
            "Nobody is compared by race and sex together.",
        ),
        (
            fs.disparate_impact(groups=["A", "B"], intersect=True),
            {},
            ["race", "sex"],
            "race=C, sex=F (1,000 rows)",
        ),
    ],
)
def test_whoever_is_left_out_is_named_under_a_qualified_headline(front, constraints, change, columns, said):
    rows = ROWS.copy()
    for column, value in change.items():
        rows.loc[:59, column] = value
    certificate = audited(constraints, rows, columns, missing_groups="keep")
    assert certificate.passed and said in front(certificate) and "but not for everyone" in front(certificate)
    assert '<h1 class="caution">' in certificate.to_html()
    assert said in " ".join(certificate.explain().split())


@pytest.mark.parametrize(
    ("rule", "said"),
    [
        (fs.disparate_impact(min_share=0.02), "Under 2% of the rows: race=D"),
        (fs.disparate_impact(groups=["A", "B", "C"]), "Left out of some constraints: race=D"),
    ],
)
def test_another_constraint_does_not_cover_a_group_that_one_leaves_out(front, rule, said):
    rows = ROWS.assign(race=ROWS.race.mask(ROWS.index < 100, "D"))
    certificate = audited([rule, fs.demographic_parity(0.5)], rows)
    assert certificate.passed and said in front(certificate) and "but not for everyone" in front(certificate)
    assert certificate.groups.covered.tolist() == [True, True, True, False]
    monitor = fs.Monitor([rule, fs.demographic_parity(0.5)]).update(
        None, rows.hired, sensitive_features=rows.race
    )
    assert "or of some: race=D" in monitor.explain()


def test_ratios_that_were_not_tested_are_said_not_to_be():
    assert "not about these ratios" in audited(fs.demographic_parity()).to_html()
    assert "not about these ratios" not in audited(fs.disparate_impact()).to_html()


def test_a_failure_names_its_worst_comparison_with_the_figure(front):
    rows = ROWS.assign(hired=ROWS.hired.mask((ROWS.race == "C") & (ROWS.index < 3000), 0))
    text = front(audited(fs.disparate_impact(), rows))
    assert (
        "Furthest over the limit: the selection rate of race=C must" in text and "the figure is 50%" in text
    )


def test_dropped_rows_are_on_the_first_screen(servers, front, tmp_path):
    ROWS.assign(race=ROWS.race.where(ROWS.index >= 6)).to_csv(tmp_path / "log.csv", index=False)
    roles = [
        f"data.path={tmp_path / 'log.csv'}",
        "data.sensitive=race",
        "data.prediction=hired",
        "data.drop_missing=true",
    ]
    assert (
        main(["audit", *roles, "constraint=disparate_impact", f"out={tmp_path / 'a'}", f"home={tmp_path}"])
        == 0
    )
    text = front(Certificate.from_json((tmp_path / "a" / "certificate.json").read_text()))
    assert "but not for everyone" in text and "Dropped 6 of 6,000 rows" in text


@pytest.mark.parametrize(
    ("constraints", "said", "unsaid"),
    [
        (
            fs.disparate_impact(0.9),
            "Disparate impact: each group's selection rate must be at least 90%",
            "four-fifths",
        ),
        (
            fs.disparate_impact(reference="A"),
            "of race=B must be at least 80% of that of race=A",
            "each other's",
        ),
        ("PR(A) / PR(B) >= 0.8", "of race=A must be at least 80% of that of race=B", "each other's"),
        (
            fs.demographic_parity(0.05),
            "may differ in selection rate by at most 5 percentage points",
            "four-fifths",
        ),
        ("NR(A) >= 0.8 * NR(B)", "the rejection rate of race=A", "four-fifths"),
        ("PR(A) * PR(B) <= 0.5", "A formula about the selection rate", "must be"),
    ],
)
def test_the_words_say_no_more_than_was_tested(front, constraints, said, unsaid):
    text = front(audited(constraints))
    assert said in text and unsaid not in text


def test_a_ratio_under_four_fifths_is_never_shown_as_it():
    decisions = np.r_[np.arange(10_000) < 7999, np.ones(10_000)].astype(int)
    certificate = fs.audit(
        None, decisions, sensitive_features=np.repeat(["a", "b"], 10_000), constraints=fs.disparate_impact()
    )
    assert "(7,999 of 10,000)   0.799" in certificate.explain()


def test_forty_four_groups_are_all_in_the_table_and_the_rest_folds(tmp_path, read_page):
    random = np.random.default_rng(0)
    groups = random.integers(44, size=8000)
    certificate = fs.audit(
        None, random.random(8000) < 0.5, sensitive_features=groups, constraints=fs.disparate_impact()
    )
    page = certificate.to_html()
    (tmp_path / "page.html").write_text(page, encoding="utf-8")
    printed = read_page(tmp_path / "page.html").rows
    assert sum(row[0].startswith("the selection rate of") for row in printed) == 44 * 43
    assert "Show all 1,892 comparisons" in page
    shown = re.sub(r'<div class="folded.*?</label>', "", page, flags=re.S)
    (tmp_path / "shown.html").write_text(shown, encoding="utf-8")
    rows = read_page(tmp_path / "shown.html").rows
    assert len(certificate.comparisons) == 44 * 43
    assert sum(row[-1] == "yes" for row in rows) == 44 and len(rows) < 64


@pytest.mark.parametrize(
    "path",
    sorted(FIXTURES.glob("format-*/**/*certificate.json")),
    ids=lambda path: f"{path.parent.name}-{path.stem}",
)
def test_a_stored_certificate_has_the_tables_and_the_page(path):
    certificate = Certificate.from_json(path.read_text())
    record, groups = json.loads(path.read_text()), certificate.groups.set_index("group")
    assert certificate.comparisons.comparison.tolist() == record["constraints"]
    assert not certificate.passed or set(certificate.comparisons.verdict) == {"met"}
    for stated in record["groups"]:
        if stated["tp"] is not None and stated["group"] != "all rows" and "table" not in stated:
            assert groups.selected[stated["group"]] == stated["tp"] + stated["fp"]
    page = certificate.to_html()
    assert ("The date is not on record" in page) == ("issued" not in record)
    assert (
        "What to do next" in page.partition("<table")[0] and 2 <= certificate.explain().count("\nNext: ") <= 3
    )


@pytest.mark.parametrize("rows", [ROWS, ROWS[:60]], ids=["passed", "failed"])
def test_every_headline_of_a_t_test_says_that_it_is_approximate(rows, tmp_path, capsys):
    certificate = audited(fs.disparate_impact(), rows, inequality="t_test")
    assert certificate.passed == (rows is ROWS)
    (tmp_path / "certificate.json").write_text(certificate.to_json(), encoding="utf-8")
    assert main(["verify", f"certificate={tmp_path}"]) == 0
    page = certificate.to_html()
    for headline in (
        certificate.explain().partition(".")[0],
        repr(certificate).partition("actual bound")[0],
        page.partition("</title>")[0].partition("<title>")[2],
        page.partition("</h1>")[0].partition("<h1")[2],
        capsys.readouterr().out.splitlines()[0],
    ):
        assert "approximate" in headline
    assert '<h1 class="good">' not in page


@pytest.mark.parametrize(
    ("options", "kind"),
    [
        ({}, "diagnostic"),
        ({"variant": "opt"}, "confidence bound"),
        ({"variant": "opt", "inequality": "t_test"}, "approximate confidence bound"),
    ],
)
def test_the_actual_bound_says_what_it_is(options, kind):
    certificate = audited(fs.disparate_impact(), **options)
    assert f"actual {certificate.actual_bound:.4f} ({kind})" in certificate.explain()
    assert repr(certificate).endswith(f"({kind})>")
    assert f"<small>{kind}, from the audited rows" in certificate.to_html()
