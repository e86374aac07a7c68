"""What calamine does not report about a workbook: its formula cells and each sheet's extent."""

import posixpath
from functools import cache
from io import BytesIO
from pathlib import Path
from xml.etree import ElementTree
from xml.parsers import expat
from zipfile import ZipFile

from trialtest.data import limits

_SIZE_HINT = "Delete stray cells far from the table, or save the sheet as CSV."


class Package:
    """The parts of an .xlsx file. Only their relationships, not their names, are standardized."""

    def __init__(self, path: Path) -> None:
        content = path.read_bytes()
        self.content, self._archive = BytesIO(content), ZipFile(BytesIO(content))
        members = self._archive.infolist()
        size = sum(member.file_size for member in members)
        limits.check(str(path), size, limits.MAX_WORKBOOK_BYTES, "bytes unpacked", _SIZE_HINT)
        self._members = {m.filename.replace("\\", "/").lower(): m for m in members}
        workbook_part = dict(self._read_relationships("").values())["officeDocument"]
        relationships = self._read_relationships(workbook_part)
        workbook = ElementTree.fromstring(self._read_part(workbook_part))
        self.sheet_parts: dict[str, str] = {}
        for sheet in workbook.iterfind("{*}sheets/{*}sheet"):
            kind, part = relationships[next(v for k, v in sheet.items() if k.endswith("}id"))]
            if kind == "worksheet":
                self.sheet_parts[sheet.attrib["name"]] = part
        # A writer that computes no formulas stores 0 for each, and sets one of these flags.
        self.has_placeholders = any(
            flags.get("fullCalcOnLoad") in ("1", "true")
            or flags.get("calcOnSave") in ("0", "false")
            for flags in workbook.iterfind("{*}calcPr")
        )
        # calamine reads these two parts under their conventional names only.
        for kind, part in relationships.values():
            name = posixpath.join(posixpath.dirname(workbook_part), f"{kind}.xml")
            if (
                kind in ("sharedStrings", "styles")
                and part in self._members
                and name.lower() not in self._members
            ):
                with ZipFile(self.content, "a") as archive:
                    archive.writestr(name, self._read_part(part))
        self.content.seek(0)

    def _read_part(self, part: str) -> bytes:
        return self._archive.read(self._members[part])

    def _read_relationships(self, part: str) -> dict[str, tuple[str, str]]:
        """By relationship ID, the type and the lower-case name of the target part."""
        directory, name = posixpath.split(part)
        xml = self._read_part(posixpath.join(directory, "_rels", f"{name}.rels"))
        return {
            link.attrib["Id"]: (
                posixpath.basename(link.attrib["Type"]),
                posixpath.normpath(posixpath.join("/", directory, link.attrib["Target"]))[
                    1:
                ].lower(),
            )
            for link in ElementTree.fromstring(xml)
        }

    def scan_sheet(self, name: str, origin: str) -> dict[int, list[int]]:
        """Return the row indices of formula cells by column index, and check the sheet's extent."""
        formula_rows: dict[int, list[int]] = {}
        row = column = last_row = last_column = -1
        previous_tag = ""

        def visit_element(tag: str, attributes: dict[str, str]) -> None:
            nonlocal row, column, last_row, last_column, previous_tag
            if ":" in tag:
                tag = tag.partition(":")[2]
            # The `r` attribute is optional; without it, a row or cell follows the previous one.
            if tag == "c":
                if reference := attributes.get("r"):
                    letters = reference.rstrip("0123456789")
                    row, column = int(reference[len(letters) :]) - 1, _parse_column(letters)
                else:
                    column += 1
            elif previous_tag == "c" and tag in ("v", "is", "f"):
                if row > last_row:
                    last_row = row
                if column > last_column:
                    last_column = column
                if tag == "f":
                    formula_rows.setdefault(column, []).append(row)
            elif tag == "row":
                row, column = int(attributes.get("r", row + 2)) - 1, -1
            previous_tag = tag

        parser = expat.ParserCreate()
        parser.StartElementHandler = visit_element
        with self._archive.open(self._members[self.sheet_parts[name]]) as xml:
            parser.ParseFile(xml)
        # calamine allocates the full rectangle, however few of its cells are filled.
        cell_count = (last_row + 1) * (last_column + 1)
        limits.check(origin, cell_count, limits.MAX_SHEET_CELLS, "cells", _SIZE_HINT)
        return formula_rows


@cache
def _parse_column(letters: str) -> int:
    return sum((int(digit, 36) - 9) * 26**power for power, digit in enumerate(letters[::-1])) - 1
