"""Writing fills into a workbook's own XML, so that its charts, formulas and other sheets stay byte for byte."""

import posixpath
import re
import zipfile
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import fromstring
from xml.sax.saxutils import escape

import numpy as np
import pandas as pd
from openpyxl.utils import column_index_from_string, get_column_letter
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, to_excel
from openpyxl.worksheet.cell_range import MultiCellRange

from ..base import counted, listing, warn
from .excel import FILL_COLOUR, Worksheet, cell_value
from .restoring import changed
from .sheet import Sheet

WORKBOOK, STYLES = "xl/workbook.xml", "xl/styles.xml"
Edit = Callable[[str], str]  # from an element's XML to its new XML


def edit_workbook(frame: pd.DataFrame, source: Sheet, origin: Worksheet, path: Path) -> None:
    """Copy the workbook to `path` with the fills of `frame`. New columns go right of all that the sheet holds."""
    with zipfile.ZipFile(origin.path) as given, zipfile.ZipFile(path, "w") as copy:
        book, name = given.read(WORKBOOK).decode(), _sheet_part(given, origin.name)
        styles = _Styles(given.read(STYLES).decode() if STYLES in given.namelist() else "")
        epoch = MAC_EPOCH if re.search(r"\bdate1904=.(1|true)", book) else WINDOWS_EPOCH
        sheet = _Editor(given.read(name).decode(), source, origin, styles, epoch).edited(frame)
        parts = {name: sheet, STYLES: styles.xml}
        sheets = (given.read(part) for part in given.namelist() if part.startswith("xl/worksheets/"))
        if formulas := sum(len(re.findall(rb"<(?:\w+:)?f[ />]", xml)) for xml in sheets):
            parts[WORKBOOK] = _replace(book, "calcPr", partial(_with, fullCalcOnLoad=1))
            warn(
                f"the saved results of {counted(formulas, 'formula')} date from before the fills; "
                "recalculate the output in a spreadsheet (Ctrl+Shift+F9 in LibreOffice) and save it"
            )
        for part in given.infolist():
            copy.writestr(part, parts[part.filename] if part.filename in parts else given.read(part))


def _sheet_part(archive: zipfile.ZipFile, title: str) -> str:
    sheet = next(own for own in fromstring(archive.read(WORKBOOK)).iterfind(".//{*}sheet") if own.get("name") == title)
    link = next(value for key, value in sheet.items() if key.endswith("}id"))
    links = fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(own.attrib["Target"] for own in links if own.get("Id") == link)
    return posixpath.normpath(posixpath.join("/xl", target)).lstrip("/")


class _Styles:
    """The workbook's cell styles. A filled cell gets a new one, so none that exists is changed."""

    def __init__(self, xml: str) -> None:
        self.xml = xml
        self._styles = [found[0] for own in _elements(xml, "cellXfs") for found in _elements(own[0], "xf")]
        self._marked: dict[tuple[int, int], int] = {}
        self._fill: int | None = None

    def marked(self, own: int, example: int) -> int:
        """Return a style like `own`, with the colour of a fill and the number format of `example`."""
        if not self._styles:
            return own
        if self._fill is None:
            pattern = f'<patternFill patternType="solid"><fgColor rgb="{FILL_COLOUR}"/></patternFill>'
            self._fill = self._append("fills", "fill", _prefixed(f"<fill>{pattern}</fill>", self.xml))
        if (own, example) not in self._marked:
            number_format = _attribute(self._styles[example], "numFmtId") or 0
            style = _with(self._styles[own], numFmtId=number_format, fillId=self._fill, applyFill=1)
            self._marked[own, example] = self._append("cellXfs", "xf", _with(style, applyNumberFormat=1))
        return self._marked[own, example]

    def _append(self, parent: str, tag: str, element: str) -> int:
        count = len(list(_elements(next(_elements(self.xml, parent))[0], tag)))
        self.xml = _replace(self.xml, parent, lambda xml: _with(_appended(xml, element), count=count + 1))
        return count


class _Editor:
    """Edits one worksheet. Rows and columns are numbered from 1, as in its XML."""

    def __init__(self, xml: str, source: Sheet, origin: Worksheet, styles: _Styles, epoch: Any) -> None:
        self._xml = xml
        self._source = source
        self._origin = origin
        self._styles = styles
        self._epoch = epoch
        self._rows = {number: found[0] for number, found in _numbered(xml, "row")}
        self._merged = MultiCellRange([_attribute(found[0], "ref") for found in _elements(xml, "mergeCell")])
        self._left: list[str] = []

    def edited(self, frame: pd.DataFrame) -> str:
        source, origin = self._source, self._origin
        edits: dict[int, dict[int, Edit]] = defaultdict(dict)
        for label, column in source.columns.items():
            at = np.flatnonzero(changed(frame[label], source.frame[label])).tolist()
            style, spell = self._habits(label if at else None)
            for position, value in zip(at, frame[label].iloc[at].tolist(), strict=True):
                edits[origin.rows[position]][column.place + 1] = partial(self._fill, spell(value), style)
        added = frame.columns[source.frame.shape[1] :]
        last = max([origin.width, *(span.max_col for span in self._merged.ranges)])
        for place, label in enumerate(added, last + 1):
            style, spell = self._habits(source.alike.get(label))
            if origin.heading:
                edits[origin.heading][place] = partial(self._put, str(label), _style(self._cell(origin.heading, last)))
            for row, value in zip(origin.rows, frame[label].tolist(), strict=True):
                edits[row][place] = partial(self._put, spell(value), style)

        def edit_row(number: int, xml: str) -> str:
            xml = re.sub(r' spans="[^"]*"', "", xml, count=1) if len(added) else xml  # an optional hint of its width
            return _edit_children(xml, "c", edits[number], lambda column: f"{get_column_letter(column)}{number}")

        rows = {number: partial(edit_row, number) for number in edits}
        xml = _replace(self._xml, "sheetData", lambda data: _edit_children(data, "row", rows, str))
        if len(added):
            corner = f"{get_column_letter(last + len(added))}{max(*self._rows, *edits)}"
            xml = _replace(xml, "dimension", partial(_with, ref=f"A1:{corner}"))
        if self._left:
            warn(f"did not fill {listing(self._left)}, which are merged or hold a formula; write CSV to fill them")
        return xml

    def _habits(self, label: Hashable | None) -> tuple[int, Callable[[Any], Any]]:
        """Return the usual style of a column, and a function that spells a value as text if its cells usually are."""
        if label is None or not len(seen := np.flatnonzero(self._source.frame[label].notna())):
            return 0, lambda value: value
        column = self._source.columns[label]
        cells = [self._cell(self._origin.rows[at], column.place + 1) for at in seen[:: len(seen) // 25 + 1]]
        habits = Counter((_style(cell), _attribute(cell, "t") in ("s", "str", "inlineStr")) for cell in cells)
        style, text = habits.most_common(1)[0][0]
        spelling = column.field_format if text else None
        return style, lambda value: spelling.write(value) if spelling and not pd.isna(value) else value

    def _cell(self, row: int, column: int) -> str:
        return next((found[0] for number, found in _numbered(self._rows.get(row, ""), "c") if number == column), "<c/>")

    def _fill(self, value: Any, example: int, cell: str) -> str:
        name = _attribute(cell, "r")
        if any(_elements(cell, "f")) or (name and name in self._merged):
            self._left.append(name or "a cell")
            return cell
        return self._put(value, self._styles.marked(_style(cell) or example, example), cell)

    def _put(self, value: Any, style: int, cell: str) -> str:
        value = None if pd.isna(value) else cell_value(value)
        if value is None:
            kind, content = "n", ""
        elif isinstance(value, str):
            kind, content = "inlineStr", f'<is><t xml:space="preserve">{escape(value)}</t></is>'
        elif isinstance(value, bool):
            kind, content = "b", f"<v>{value:d}</v>"
        else:
            kind, content = "n", f"<v>{to_excel(value, self._epoch) if isinstance(value, date) else value!r}</v>"
        place = f' r="{name}"' if (name := _attribute(cell, "r")) else ""
        return _prefixed(f'<c{place} s="{style}" t="{kind}">{content}</c>', cell)


def _elements(xml: str, tag: str) -> Iterator[re.Match[str]]:
    """Find the elements of a kind that never nests, with or without the prefix of a namespace."""
    return re.finditer(rf"<((?:\w+:)?{tag})(?=[\s/>])[^>]*?(?:/>|>.*?</\1>)", xml, re.DOTALL)


def _numbered(xml: str, tag: str) -> Iterator[tuple[int, re.Match[str]]]:
    """Find rows or cells, with their numbers. One that does not state its place follows the one before it."""
    number = 0
    for found in _elements(xml, tag):
        if place := _attribute(found[0], "r"):
            number = int(place) if tag == "row" else column_index_from_string(place.rstrip("0123456789"))
        else:
            number += 1
        yield number, found


def _edit_children(parent: str, tag: str, edits: Mapping[int, Edit], name: Callable[[int], str]) -> str:
    """Apply `edits` to the rows or cells of these numbers. One that is absent is first made, with its `name`."""

    def made(number: int) -> str:
        return edits[number](_prefixed(f'<{tag} r="{name(number)}"/>', parent))

    waiting = sorted(edits, reverse=True)
    pieces = []
    end = 0
    for number, found in _numbered(parent, tag):
        pieces.append(parent[end : found.start()])
        while waiting and waiting[-1] < number:
            pieces.append(made(waiting.pop()))
        pieces.append(edits[waiting.pop()](found[0]) if waiting and waiting[-1] == number else found[0])
        end = found.end()
    rest = "".join(map(made, reversed(waiting)))
    return "".join([*pieces, rest, parent[end:]]) if pieces else _appended(parent, rest)


def _replace(xml: str, tag: str, edit: Edit) -> str:
    found = next(_elements(xml, tag), None)
    return xml[: found.start()] + edit(found[0]) + xml[found.end() :] if found else xml


def _appended(element: str, children: str) -> str:
    element = re.sub(r"^<([\w:]+)([^>]*)/>$", r"<\1\2></\1>", element)
    end = element.rindex("</")
    return element[:end] + children + element[end:]


def _prefixed(xml: str, neighbour: str) -> str:
    """Give the tags of `xml` the namespace prefix that the first element of `neighbour` has."""
    found = re.search(r"<(\w+:)?\w", neighbour)
    return re.sub(r"<(/?)", rf"<\1{found[1]}", xml) if found and found[1] else xml


def _attribute(element: str, name: str) -> str | None:
    found = re.match(rf"""<[^>]*?\s{name}=["']([^"']*)""", element)
    return found[1] if found else None


def _style(cell: str) -> int:
    return int(_attribute(cell, "s") or 0)


def _with(element: str, **attributes: object) -> str:
    for name, value in attributes.items():
        element, found = re.subn(rf"""^(<[^>]*?\s{name}=["'])[^"']*""", rf"\g<1>{value}", element)
        element = element if found else re.sub(r"^<[\w:]+", rf'\g<0> {name}="{value}"', element)
    return element
