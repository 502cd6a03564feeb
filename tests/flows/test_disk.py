import sqlite3
from contextlib import closing

import pytest

from fair_seldonian.errors import InputError
from fair_seldonian.flows.runtime.failures import DiskFull, naming_a_full_disk


@pytest.mark.parametrize("wrapper", [InputError, RuntimeError])
def test_a_lack_of_room_is_found_under_whatever_wraps_it(tmp_path, wrapper):
    with (
        pytest.raises(DiskFull, match=r"^[^\n]*disk[^\n]* is full[^\n]*$"),
        naming_a_full_disk([tmp_path]),
        closing(sqlite3.connect(tmp_path / "small.db")) as database,
    ):
        try:
            database.executescript("pragma max_page_count = 1; create table rows (value)")
        except sqlite3.Error as error:
            raise wrapper("It cannot be\nwritten.") from error


def test_other_failures_stay_as_they_are(tmp_path):
    with pytest.raises(KeyError), naming_a_full_disk([tmp_path / "not yet"]):
        raise KeyError
    assert not list(tmp_path.iterdir())
