"""Users' files to frames and samples, and back. Only the flows need this."""

from .cells import fold_name
from .csv import write_csv
from .table import Table, check_ending, naming, read_table, write_table

__all__ = ["Table", "check_ending", "fold_name", "naming", "read_table", "write_csv", "write_table"]
