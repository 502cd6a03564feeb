"""The largest table that a machine with 16 GB can read, train on and score.

They rest on these peaks of all of a command's processes, on Linux with two cores, of which about 0.7 GB is fixed.
`train` takes 1.7 GB on a million rows of Adult, 1.6 GB on 20 million cells of numbers, 1.8 GB on 25 million cells of
categories, and 2.1 GB on 9 million different texts. A study with one worker takes 2.6 GB on those categories, and
`predict` 1.4 GB on 100 MB of long texts.
"""

from ..errors import InputError

MAX_BYTES = 1_000_000_000
MAX_ROWS = 10_000_000
MAX_COLUMNS = 20_000
MAX_CELLS = 100_000_000
MAX_DIFFERENT_TEXTS = 30_000_000
MAX_DIFFERENT_BYTES = 300_000_000


def check_shape(rows: int, columns: int, cells: int = 0) -> None:
    """`cells` is for a table with more values than rows times columns, such as one that holds lists."""
    for found, most, noun in (
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (max(cells, rows * columns), MAX_CELLS, "cells"),
    ):
        if found > most:
            raise InputError(
                f"the table reaches {found:,} {noun}; the limit is {most:,}. Use fewer rows or columns."
            )


def check_different_texts(texts: int, size: int) -> None:
    """Each becomes a Python object, which is copied several times and may take four bytes a character."""
    if texts > MAX_DIFFERENT_TEXTS or size > MAX_DIFFERENT_BYTES:
        raise InputError(
            f"the features hold {texts:,} different texts of {size:,} bytes; "
            f"the limits are {MAX_DIFFERENT_TEXTS:,} and {MAX_DIFFERENT_BYTES:,}."
        )


def check_text(size: int) -> None:
    """For formats that store a repeated text once."""
    if size > MAX_BYTES:
        raise InputError(
            f"the cells unpack to more than {MAX_BYTES:,} bytes, the limit. Use fewer rows or columns."
        )
