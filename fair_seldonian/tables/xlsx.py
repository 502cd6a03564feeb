"""An xlsx file through openpyxl's streaming reader, with what that reader leaves out."""

import io
import re
from typing import Any

from openpyxl.cell.text import Text
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils.escape import unescape
from openpyxl.worksheet.cell_range import CellRange
from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS
from openpyxl.xml.functions import fromstring, iterparse

_MERGE = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref\s*=\s*["']([^"']+)""")
# What XML cannot hold or would change, and an underscore that would seem to start an escape.
_CONTROL = r"\x00-\x08\x0b-\x1f\ufffe\uffff"
_NEEDS_ESCAPE = re.compile(rf"[{_CONTROL}]|_(?=x[0-9A-Fa-f]{{4}}[_{_CONTROL}])")


class Book(ExcelReader):
    """With `computed`, a formula's cell holds its stored result. Texts are as stored: see `unescaped`."""

    def __init__(self, content: bytes, *, computed: bool) -> None:
        super().__init__(io.BytesIO(content), read_only=True, data_only=computed)
        self.read()
        self.sheets: dict[str, Any] = {sheet.title: sheet for sheet in self.wb.worksheets}
        for sheet in self.sheets.values():
            sheet.reset_dimensions()  # some exporters state a wrong size, which would cut the table short

    def read_chartsheet(self, sheet: Any, rel: Any) -> None:
        """Passed over: openpyxl fails on some."""

    def read_strings(self) -> None:
        """openpyxl's own undoes one escape, after which the text "_x000D_" looks like a carriage return."""
        if part := self.package.find(SHARED_STRINGS):
            for _, node in iterparse(self.archive.open(part.PartName[1:])):
                if node.tag == f"{{{SHEET_MAIN_NS}}}si":
                    self.shared_strings.append(Text.from_tree(node).content)
                    node.clear()

    def merged_ranges(self, title: str) -> list[CellRange]:
        part = next(rel.target for sheet, rel in self.parser.find_sheets() if sheet.name == title)
        return [CellRange(cells.decode()) for cells in _MERGE.findall(self.archive.read(part))]

    def is_calculated(self) -> bool:
        """Programs that write formulas without calculating them store 0, or an old result, and say so here."""
        # openpyxl's record of this takes an absent fullCalcOnLoad for true.
        element = fromstring(self.archive.read(self.parser.workbook_part_name)).find("{*}calcPr")
        settings = {} if element is None else element.attrib
        yes, no = ("1", "true"), ("0", "false")
        return not (
            settings.get("fullCalcOnLoad") in yes
            or settings.get("calcCompleted") in no
            or (settings.get("calcMode") == "manual" and settings.get("calcOnSave") in no)
        )


def unescaped(value: object) -> object:
    """A sheet stores a carriage return as _x000D_, and may store an emoji as two such escapes."""
    if not isinstance(value, str) or "_x" not in value:
        return value
    return unescape(value).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def escaped(text: str) -> str:
    return _NEEDS_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", text)
