"""The manual's links lead somewhere, and the pages that the source names exist."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
SOURCES = ("fair_seldonian", "flows", "conf", "benchmarks")
SOURCE_SUFFIXES = (".py", ".yaml", ".toml", ".html", ".md", "")


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.M | re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def resolves(link, folder, page=None):
    target, _, anchor = link.partition("#")
    path = folder / target if target else page
    return path.exists() and (not anchor or anchor in anchors(path))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)]+)\)", re.sub("`[^`\n]*`", "", prose(page)))
    assert [link for link in links if not resolves(link, page.parent, page)] == []


def test_the_pages_that_the_source_names_exist():
    files = [ROOT / name for name in ("Makefile", "prefect.yaml", "pyproject.toml")]
    files += [each for folder in SOURCES for each in (ROOT / folder).rglob("*")]
    named = [
        (str(file.relative_to(ROOT)), link)
        for file in files
        if file.is_file() and file.suffix in SOURCE_SUFFIXES
        for link in re.findall(r"\bdocs/[\w-]+\.md(?:#[\w-]+)?", file.read_text("utf-8", errors="replace"))
    ]
    assert named
    assert [(file, link) for file, link in named if not resolves(link, ROOT)] == []
