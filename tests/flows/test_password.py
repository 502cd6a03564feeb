import stat
from concurrent.futures import ThreadPoolExecutor

from fair_seldonian.flows.runtime.home import password_of


def test_commands_that_start_at_once_agree_and_each_home_has_its_own(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        (password,) = set(pool.map(password_of, [tmp_path / "one"] * 8))
    assert password != password_of(tmp_path / "other")


def test_one_that_others_could_read_is_replaced(tmp_path):
    seen = password_of(tmp_path)
    (tmp_path / "password").chmod(0o644)
    assert password_of(tmp_path) != seen
    assert stat.S_IMODE((tmp_path / "password").stat().st_mode) == 0o600
