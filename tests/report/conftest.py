import base64
import json
from html.parser import HTMLParser

import pytest

from fair_seldonian import Certificate


class Page(HTMLParser):
    """A written page as a browser would read it: its tags, text, table rows and images."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.addresses, self.rows, self._texts = set(), [], [], []
        self._cell_start = 0
        self.feed(path.read_text(encoding="utf-8"))
        self.text = self._text_since(0)
        self.images = [base64.b64decode(address.partition(";base64,")[2]) for address in self.addresses]

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]
        if tag == "tr":
            self.rows.append([])
        if tag in ("th", "td"):
            self._cell_start = len(self._texts)

    def handle_endtag(self, tag):
        if tag in ("th", "td"):
            self.rows[-1].append(self._text_since(self._cell_start))

    def handle_data(self, data):
        self._texts.append(data)

    def _text_since(self, start):
        return " ".join("".join(self._texts[start:]).split())


@pytest.fixture(scope="session")
def read_page():
    return Page


@pytest.fixture(scope="session")
def restated():
    """A certificate with other facts. By default as a first attempt, since tests share their rows."""

    def restate(certificate, attempts=1, **facts):
        return Certificate.from_json(json.dumps(certificate.to_dict() | {"attempts": attempts, **facts}))

    return restate
