import html
import re

import pytest

from fair_seldonian.report.text import markdown_escaped, markdown_table, within


@pytest.mark.parametrize(
    "text",
    [
        "![x](http://127.0.0.1/x.png) <img src=x> `code` \\",
        "a|b *c* _d_ ~~e~~ # f &amp; $g$",
        "www.example.com @someone :smile: me@example.com",
    ],
)
def test_escaped_text_has_no_markup_and_reads_the_same(text):
    assert html.unescape(markdown_escaped(text)) == text
    assert re.fullmatch(r"[A-Za-z\d =().]*", re.sub(r"&#\d+;", "", markdown_escaped(text)))
    assert not re.search(r"\.[a-z]", markdown_escaped(text))


def test_a_plain_sentence_is_left_readable():
    sentence = "tight, epsilon=0.05 needs 3,030 rows for 80% (δ)."
    assert markdown_escaped(sentence) == sentence


def test_a_cell_stays_in_its_row_and_column():
    assert markdown_table(["a"], [[markdown_escaped("b|c\n\nd")]]) == ["| a |", "| :-- |", "| b&#124;c d |"]


def test_only_whole_lines_are_kept_and_a_cut_is_stated():
    lines = [f"line {number} of many" for number in range(100)]
    assert within(lines, 10_000).splitlines() == lines
    *kept, _, remark = within(lines, 200).splitlines()
    assert kept and kept == lines[: len(kept)] and "no room" in remark and len(within(lines, 200)) <= 200
