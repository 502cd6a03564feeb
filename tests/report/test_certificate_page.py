import base64
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

import fair_seldonian.report
from fair_seldonian import (
    Certificate,
    SeldonianClassifier,
    audit,
    demographic_parity,
    disparate_impact,
    equal_opportunity,
)
from fair_seldonian.guarantee.measures import MEASURES
from fair_seldonian.report.plots import GroupRate, page_plots, rates_figures
from fair_seldonian.report.style import Fonts, plot_style

# Other tests may have made attempts on the same rows in this process.
pytestmark = pytest.mark.filterwarnings("error", "ignore::fair_seldonian.GuaranteeWarning")


@pytest.fixture
def page_of(tmp_path, read_page, restated):
    def write_and_read(certificate, attempts=1):
        (tmp_path / "report.html").write_text(restated(certificate, attempts).to_html(), encoding="utf-8")
        return read_page(tmp_path / "report.html")

    return write_and_read


def audited(cells, constraints, **settings):
    """`cells` gives each group's true positives, false positives, true negatives and false negatives."""
    outcomes = [(1, 1), (0, 1), (0, 0), (1, 0)]
    rows = pd.DataFrame(
        [
            (group, *outcome)
            for group, counts in cells.items()
            for outcome, count in zip(outcomes, counts, strict=True)
            for _ in range(count)
        ],
        columns=["band", "label", "decision"],
    )
    return audit(rows.label, rows.decision, sensitive_features=rows.band, constraints=constraints, **settings)


def trained(rows, epsilon):
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, 2))
    y = X[:, 0] + random.normal(size=rows) > 0
    model = SeldonianClassifier(constraints=demographic_parity(epsilon))
    return model.fit(X, y, sensitive_features=random.choice(["a", "b"], rows)).certificate_


def plot_texts(page):
    texts = "{http://www.w3.org/2000/svg}text"
    return [each.text for image in page.images for each in ElementTree.fromstring(image).iter(texts)]


TWO_GROUPS = {"a": (400, 100, 1300, 200), "b": (200, 60, 700, 40)}


def test_a_certified_model_has_all_that_an_auditor_needs(page_of, restated):
    certificate = restated(trained(3000, 0.2))
    record, page = certificate.to_dict(), page_of(certificate)
    assert certificate.passed
    expected = [
        "Fair-Seldonian: Certified",
        "The decisions passed the safety test. An unlucky sample can mislead this procedure, but the chance of "
        "drawing one on which it certifies decisions that break a constraint is at most 5%.",
        *record["constraints"],
        "The rows are independent draws from the population that the decisions will be made on, and their labels "
        "and groups are right.",
        "Nothing that shaped the features or the estimator beforehand learned from these rows.",
        "The constraints, the settings and the seed were chosen before any safety result on these rows was seen.",
        "The promise is about the 0/1 decisions, and covers only the groups, "
        "merged spellings and rows listed here.",
        "Only the claim g ≤ 0 carries the guarantee. The numeric bounds are diagnostics.",
        *(str(each.on) for each in certificate.record.spending),
        record["digests"]["data"],
        record["digests"]["model"],
        f"numpy {np.__version__}",
        "The numeric bounds are diagnostics",
        "carry no guarantee",
    ]
    assert [text for text in expected if text not in page.text] == []
    accuracies = [row[1] for row in page.rows if len(row) == 2][:3]
    assert accuracies == [
        f"{record['accuracy'][name]:.1%}" for name in ("model", "unconstrained", "majority")
    ]
    assert [address[:19] for address in page.addresses] == ["data:image/svg+xml;"] * 2


def test_no_solution_found_never_reads_as_a_certificate(page_of):
    certificate = trained(300, 0.001)
    page = page_of(certificate)
    assert "Fair-Seldonian: No Solution Found" in page.text
    assert "Certified" not in page.text
    assert "certified model" not in page.text
    for sentence in (certificate.reasons[0], certificate.advice[0]):
        assert sentence in page.text


def test_an_audit_shows_each_count_under_its_own_heading(page_of):
    certificate = audited(TWO_GROUPS, demographic_parity(0.1))
    page = page_of(certificate)
    assert ["band=a", "500", "2,000", "25.0%", "23.1% to 27.0%"] in page.rows
    headings = ["Group", "Rows", "True positives", "False positives", "True negatives", "False negatives"]
    at = page.rows.index([*headings, "Accuracy"])
    assert page.rows[at + 1] == ["band=a", "2,000", "400", "100", "1,300", "200", "85.0%"]
    at = page.rows.index(["Part and method", "Estimate", "Share of δ"])
    parts = page.rows[at + 1 : page.rows.index(["Spent on", "Share of δ"])]
    assert [row[1:] for row in parts] == [["−0.0900", "0.05"], ["−0.1100", "0.05"]]
    assert {"band=a", "25.0%", "band=b", "26.0%"} <= set(plot_texts(page))
    assert certificate.to_dict()["digests"]["decisions"] in page.text
    assert "Predicted bound" not in page.text


def test_what_weakens_the_promise_comes_before_the_figures(page_of):
    certificate = audited(TWO_GROUPS, demographic_parity(0.1), variant="base", inequality="t_test")
    page = page_of(certificate, attempts=3)
    top = page.text.partition("Constraints, as parsed")[0]
    assert "Certified only approximately, with warnings" in top
    assert "k = 3" in top
    assert "approximate" in top
    assert "The other 0.025 falls on constants" in page.text


def test_users_text_stays_text_and_an_empty_group_reads_as_unknown(page_of):
    names = ["<b>bold</b>", "$x^$ to $75K", "_first", "女性", "{{ 7 * 7 }}", "a\x01b", "long " * 30 + "end"]
    cells = dict.fromkeys(names, (30, 10, 50, 10)) | {"none": (0, 10, 50, 0)}
    page = page_of(audited(cells, equal_opportunity(0.1)))
    assert "b" not in page.tags
    for name in names[:5]:
        assert any(name in row[0] for row in page.rows)
        assert any(name in text for text in plot_texts(page))
    assert names[-1] in page.text
    assert max(map(len, plot_texts(page))) < 80
    assert ["band=none", "0", "0", "unknown", "no rows counted"] in page.rows
    assert "Actual bound on g∞" in page.text


def test_many_groups_are_all_listed_with_the_failures_first(page_of):
    cells = {f"g{number}": (300, 100, 500, 100) for number in range(7)} | {"odd": (700, 100, 100, 100)}
    page = page_of(audited(cells, demographic_parity(0.2)))
    at = page.rows.index(["Part and method", "Estimate", "Share of δ", "Obstacle"])
    results = [row[-1] for row in page.rows[at + 1 : page.rows.index(["Spent on", "Share of δ"])]]
    assert results == ["yes"] * 7 + ["no"] * 49
    assert "Obstacles come first: 7 of 56." in page.text
    assert {f"band={group}" for group in cells} <= set(plot_texts(page))


def test_a_comparison_is_never_both_undecided_and_passed(page_of):
    certificate = audited(
        {"a": (150, 0, 150, 0), "b": (90, 0, 110, 0), "c": (47, 0, 53, 0)}, disparate_impact()
    )
    # Each comparison is one part here. So one is undecided, though its own part does not stop the test.
    verdicts, parts = certificate.comparisons.verdict.tolist(), certificate.record.comparisons
    assert len(verdicts) == len(parts) and verdicts.count("met") < sum(each.passed for each in parts)
    page = page_of(certificate)
    cells = [cell for row in page.rows for cell in row[1:]]
    assert sorted(cell for cell in cells if cell in ("met", "undecided")) == sorted(verdicts)
    assert "passed" not in page.text.lower().replace("would have passed", "")


def test_alternatives_are_certified_or_not_and_never_passed(page_of):
    certified, failed = page_of(trained(3000, 0.2)), page_of(trained(300, 0.001))
    assert ["Row", "Certified", "g", "Changed", "Cost", "Accuracy", "Selected"] in certified.rows
    assert ["Row", "g", "Changed", "Cost", "Accuracy", "Selected"] in failed.rows
    assert "passed" not in failed.text.lower().replace("would have passed", "")


def test_the_page_is_true_from_python_and_from_the_command_line(page_of):
    text = page_of(trained(3000, 0.2)).text
    for command_line, python in (
        ("choose=ROW", "model.choose(row)"),
        ("alternatives.csv", "model.alternatives_"),
        ("certificate.json", "certificate.to_json()"),
        ("fair-seldonian verify", "certificate.verify()"),
    ):
        assert command_line in text and python in text


@pytest.mark.parametrize("epsilon", [0.1, 0.001])
def test_there_is_a_place_to_sign_that_names_the_result(page_of, epsilon):
    certificate = audited(TWO_GROUPS, demographic_parity(epsilon))
    text = (
        page_of(certificate).text.partition("Prepared and reviewed")[2].partition("For the statistician")[0]
    )
    assert text.startswith(" Prepared byNameDateSignature Reviewed byNameDateSignature")
    assert certificate.record.digests.data[:12] in text and ("“Certified”" in text) == certificate.passed


def test_a_phone_gets_each_plot_drawn_to_its_width():
    page = trained(3000, 0.2).to_html()
    narrow = re.findall(r'srcset="data:image/svg\+xml;base64,([^"]*)"', page)
    assert len(narrow) == page.count("<img") == 2
    for plot in narrow:
        width = ElementTree.fromstring(base64.b64decode(plot)).attrib["width"]
        assert float(width.removesuffix("pt")) * 96 / 72 <= 351  # the pixels between a phone's margins


def test_no_template_hides_anything_from_paper():
    folder = Path(fair_seldonian.report.__file__).parent / "templates"
    assert not [each.name for each in folder.glob("*.html") if "<details" in each.read_text(encoding="utf-8")]
    style = re.sub(r"@media screen.*?\n}", "", (folder / "page.css").read_text(encoding="utf-8"), flags=re.S)
    assert re.findall(r" *(.*) {.*display: none", style) == [".folded > label"]


def test_groups_past_a_printed_page_go_in_another_plot_on_the_same_scale():
    rates = [GroupRate(f"g{k}", k, 100, k / 100, k / 200, k / 50) for k in range(1, 42)]
    with plot_style():
        first, second = (figure.axes[0] for figure in rates_figures(rates, "PR"))
    assert first.get_xlim() == second.get_xlim()
    assert [label.get_text() for label in second.get_yticklabels()] == ["g41"]
    assert second.lines[0].get_xydata().tolist() == [[0.41, 0]]
    assert second.collections[0].get_segments()[0][:, 0].tolist() == [0.205, 0.82]


@pytest.mark.parametrize("name", ["American Indian or Alaska Native", "race=Amer-Indian-Eskimo, sex=Female"])
def test_a_long_name_of_a_group_is_not_cut_off_at_the_edge_of_its_plot(name):
    rates = [GroupRate(name, 30, 100, 0.3, 0.2, 0.4)]
    [plot] = page_plots(lambda narrow: rates_figures(rates, "PR", narrow), Fonts())
    drawing = ElementTree.fromstring(base64.b64decode(plot.wide.partition(",")[2]))
    [label] = [each for each in drawing.findall(".//{*}text") if each.text == name]
    font = FontProperties(family=["DejaVu Sans"], size=7.5)
    width, *_ = text_to_path.get_text_width_height_descent(name, font, ismath=False)
    assert "text-anchor: end" in label.get("style") and float(label.get("x")) >= width


def test_a_stored_certificate_gives_the_same_page():
    certificate = audited(TWO_GROUPS, "ERR <= 0.3")
    assert certificate.to_html() == Certificate.from_json(certificate.to_json()).to_html()


def test_every_measure_has_its_words():
    assert all(each.title and each.meaning for each in MEASURES.values())
