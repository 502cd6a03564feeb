import os
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from fair_seldonian.flows.runtime.home import password_of
from fair_seldonian.flows.runtime.prefect_server import prefect_home


def test_commands_that_start_at_once_agree_and_each_home_has_its_own(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        (password,) = set(pool.map(password_of, [tmp_path / "one"] * 8))
    assert password != password_of(tmp_path / "other")


def test_one_that_others_could_read_is_replaced(tmp_path):
    seen = password_of(tmp_path)
    (tmp_path / "password").chmod(0o644)
    assert password_of(tmp_path) != seen
    assert stat.S_IMODE((tmp_path / "password").stat().st_mode) == 0o600


@pytest.mark.parametrize(("users", "used"), [("", "home/prefect"), ("theirs", "theirs")])
def test_prefect_keeps_to_our_home_unless_the_user_names_one(monkeypatch, users, used):
    monkeypatch.setenv("PREFECT_HOME", users)
    with prefect_home(Path("home")):
        assert os.environ["PREFECT_HOME"] == used
