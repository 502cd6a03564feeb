"""Users' files to frames and samples, and back. Only the flows need this."""

from .cells import NA_VALUES, fold_name
from .column import matches
from .csv import write_csv
from .limits import check_shape
from .roles import (
    CandidateSchema,
    describe_missing,
    find_positive,
    read_categories,
    read_decisions,
    read_scores,
    require_complete,
)
from .table import Table, check_ending, naming, read_table, write_table

__all__ = [
    "NA_VALUES",
    "CandidateSchema",
    "Table",
    "check_ending",
    "check_shape",
    "describe_missing",
    "find_positive",
    "fold_name",
    "matches",
    "naming",
    "read_categories",
    "read_decisions",
    "read_scores",
    "read_table",
    "require_complete",
    "write_csv",
    "write_table",
]
