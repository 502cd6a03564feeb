"""Formats that are not read, known by their first bytes so that the refusal can name them."""

import re

from ..errors import InputError

# Each is long or binary enough that no table's first line starts with it.
_SIGNATURES = {
    "a Stata file": rb"<stata_dta>|[\x66-\x73][\x00-\x02]\x01\x00(?![ -~]\x00)",
    "a SAS file": rb"\x00{12}\xc2\xea\x81|HEADER RECORD\*{7}LIB|\*\*COMPRESSED\*\* ",
    "an SPSS file": rb"\$FL[23]@\(#\)|.{40}ASCII SPSS PORT FILE",
    "an R data file (RDS or RData)": rb"RD[ABX][23]\n[ABX]\n|X\n\x00\x00\x00[\x02\x03]",
    "a MATLAB file": rb"MATLAB \d\.\d MAT-file",
    "a Feather or Arrow file": rb"ARROW1\x00|FEA1\x00|\xff{4}..\x00\x00",
    "an ORC file": rb"ORC.*\x03ORC.\Z",
    "an Avro file": rb"Obj\x01..?avro\.",
    "an HDF5 file": rb"\x89HDF\r\n",
    "a NumPy file": rb"\x93NUMPY",
    "a Python pickle": rb"\x80[\x02-\x05]|ccopy_reg\n|cpandas[.\w]*\nDataFrame\n",
    "an SQLite database": rb"SQLite format 3\x00",
    "a DuckDB database": rb".{8}DUCK.\x00\x00",
    "an Access database": rb"\x00\x01\x00\x00Standard (Jet|ACE)",
    "a dBase file": rb"\x03.[\x01-\x0c][\x01-\x1f]...\x00",
    "an old .xls workbook, or one with a password": rb"\xd0\xcf\x11\xe0",
    "a tar archive": rb".{257}ustar(\x00|  \x00)",
    "a PDF document": rb"\s*%PDF-",
}


def check_signature(content: bytes) -> None:
    for name, signature in _SIGNATURES.items():
        if re.match(signature, content, re.DOTALL):
            raise unread_format(name)


def unread_format(name: str) -> InputError:
    return InputError(f"this is {name}, which is not read. Save the table as Parquet, xlsx or CSV.")
