"""Runs each page's `python` and `bash` blocks in order, in an empty folder."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.filterwarnings("ignore::fair_seldonian.GuaranteeWarning")
ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```(python|bash)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_the_examples_run(page, run, ui, monkeypatch):
    monkeypatch.setenv("PREFECT_API_URL", ui.api)
    monkeypatch.setenv("PREFECT_API_AUTH_STRING", ui.password)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", ui.store)
    for language, code in examples(page):
        if language == "python":
            exec(code, {})
            continue
        # Our own commands run in this process, which saves their imports.
        for part in re.split(r"^(fair-seldonian .*)$", code.replace("\\\n", ""), flags=re.M):
            if part.startswith("fair-seldonian "):
                run(*shlex.split(part)[1:], "home=outputs")
            else:
                subprocess.run(["bash", "-ec", part], check=True)
