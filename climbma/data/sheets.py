"""Text tables and Excel sheets as named columns of text, whatever stands above and below them."""

import csv
import io
import re
import zipfile
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path

import numpy as np

from climbma.common.errors import InputError, did_you_mean
from climbma.common.units import is_units
from climbma.data.dates import looks_like_date
from climbma.data.reading import Reading

MOST_BYTES = 200_000_000
MOST_CELLS = 30_000_000
BLANKS = {
    "",
    "na",
    "n/a",
    "#n/a",
    "n.a.",
    "nan",
    "-nan",
    "null",
    "none",
    "missing",
    "-",
    "--",
    "\u2013",
    "\u2014",
    ".",
    "...",
    "***",
    "****",
    "?",
    "nd",
}
_NUMBER = re.compile(r"[-+\u2212]?(?:\d[\d.,' \u00a0\u202f]*|[.,]\d+)(?:[ed][-+]?\d+)?", re.IGNORECASE)
_SUMMARY = re.compile(
    r"(?:grand )?totals?|sum|means?|averages?|avg|min(?:imum)?|max(?:imum)?|median|std\w*|sd|count", re.IGNORECASE
)
Row = tuple[int, list[str]]


@dataclass
class Sheet:
    """Columns of text (or of numbers, from MATLAB), by their headers."""

    columns: dict[str, np.ndarray]
    lines: list[str]  # what to call each row in a message
    metadata: dict[str, str] = field(default_factory=dict)  # from "key: value" lines above the header
    units: dict[str, str] = field(default_factory=dict)  # from a row of units under the header
    delimiter: str = ""
    headed: bool = True
    remarks: list[str] = field(default_factory=list)


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(text) is not None


def _is_value(text: str) -> bool:
    return is_number(text) or looks_like_date(text)


def _filled(cells: list[str]) -> list[str]:
    return [cell for cell in cells if cell]


def _split(text: str, delimiter: str) -> list[Row]:
    if delimiter == " ":
        text = re.sub(r"(?<=\d) (?=\d\d?:\d\d)", "T", text.replace("\t", " "))
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    rows = [(reader.line_num, list(map(str.strip, cells))) for cells in reader]
    return [(line, _filled(cells) if delimiter == " " else cells) for line, cells in rows if any(cells)]


def _text_rows(path: Path) -> tuple[list[Row], str]:
    """The rows, split at the delimiter that makes most of them rows of values of one length."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeError as error:
        raise InputError(f"it is not UTF-8 text ({error}). Save it as CSV UTF-8.") from error
    sample = "\n".join([line for line in text[:2_000_000].splitlines()[:400] if not line.startswith(("#", "%"))][-200:])

    def merit(delimiter: str) -> float:
        rows = [cells for _, cells in _split(sample, delimiter) if any(map(_is_value, cells))]
        width, count = (Counter(map(len, rows)).most_common(1) or [(0, 0)])[0]
        return count * (1 if width > 1 else 0.5)

    try:
        merits = {delimiter: merit(delimiter) for delimiter in "\t;|, "}
        delimiter = next(key for key, value in merits.items() if value >= 0.8 * max(merits.values()))
        if delimiter == "," and merits[" "] >= 0.8 * merits[","] and re.search(r"\d,\d+ +-?\d+,\d", sample):
            delimiter = " "
        return _split(text, delimiter), delimiter
    except csv.Error as error:
        raise InputError(f"it cannot be read as a table ({error}). Check for an unclosed quote.") from error


def _excel_rows(path: Path, sheet: int | str | None) -> list[Row]:
    from openpyxl import load_workbook
    from openpyxl.utils.exceptions import InvalidFileException

    def rows(name: str) -> list[Row]:
        found, cells = [], 0
        book[name].reset_dimensions()  # other programs often state them wrongly
        for line, values in enumerate(book[name].iter_rows(values_only=True), 1):
            if (cells := cells + len(values) + 1) > MOST_CELLS:
                raise InputError(f"it has over {MOST_CELLS:,} cells. Save data of that size as NetCDF.")
            if any(texts := ["" if value is None else str(value).strip() for value in values]):
                found.append((line, texts))
        return found

    try:
        with zipfile.ZipFile(path) as archive:
            _refuse_large(sum(member.file_size for member in archive.infolist()) // 5)
        book = load_workbook(path, read_only=True, data_only=True)
    except (zipfile.BadZipFile, InvalidFileException, KeyError, ValueError, SyntaxError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(f"it cannot be read as an Excel workbook ({error}). Save it as .xlsx or CSV.") from error
    try:
        names = [own.title for own in book.worksheets]
        if sheet is not None:
            by_name = {name.lower(): name for name in names} | {
                str(i): name for i, name in enumerate(names) if str(i) not in names
            }
            if str(sheet).lower() not in by_name:
                raise InputError(f"it has no sheet {sheet!r}. {did_you_mean(sheet, names)}")
            return rows(by_name[str(sheet).lower()])
        every = {name: rows(name) for name in names}
        tables = {name: own for name, own in every.items() if sum(any(map(is_number, row)) for _, row in own) > 1}
        if len(tables) > 1:
            raise InputError(f"it has several sheets of numbers ({', '.join(tables)}). Choose one with `sheet`.")
        return next(iter(tables.values()), None) or every[names[0]]
    finally:
        book.close()


def _refuse_large(size: int) -> None:
    if size > MOST_BYTES:
        raise InputError(f"it is larger than the {MOST_BYTES // 10**6} MB that a table may have. Save it as NetCDF.")


def _is_data(cells: list[str]) -> bool:
    """Whether a row is mostly values. Titles, notes and headers are mostly words."""
    filled = _filled(cells)
    values = sum(map(_is_value, filled))
    blanks = sum(cell.lower() in BLANKS for cell in filled)
    return bool(filled) and not filled[0].startswith(("#", "%")) and (values > 0 or blanks == len(filled))


def _pattern(cells: list[str]) -> set[int]:
    return {i for i, cell in enumerate(cells) if _is_value(cell)}


def _body_start(rows: list[Row]) -> int:
    """The first row that has values, and no words, where the table's typical rows have values."""
    data = [cells for _, cells in rows[:500] if _is_data(cells)]
    if not data:
        raise InputError("it holds no rows of numbers. Check that it is a table, and the right one.")
    later = data[len(data) // 2 :]
    counts = Counter(i for cells in later for i in _pattern(cells))
    valued = {i for i, count in counts.items() if count > len(later) / 2} or set(counts)
    width = Counter(map(len, later)).most_common(1)[0][0]
    for at, (_, cells) in enumerate(rows):
        words = [i for i in valued if i < len(cells) and cells[i].lower() not in BLANKS and not _is_value(cells[i])]
        lone = len(_filled(cells)) == 1 < len(valued) and at + 1 < len(rows) and not _is_data(rows[at + 1][1])
        numbered = all(cell.isdecimal() for cell in cells if is_number(cell))  # as of months or stations
        is_header = words and ((min(valued) in words and numbered) or len(words) > len(valued) / 2)
        if _is_data(cells) and not is_header and not lone and (_pattern(cells) & valued or width == 1):
            return at
    raise InputError("it has no header followed by rows of numbers. Check that it is a table.")


def _header(above: list[Row], width: int) -> tuple[list[str], list[str], list[Row]]:
    """The columns' names, their units if a row of them follows, and the lines above."""
    above = [(line, cells) for line, cells in above if not re.fullmatch(r"[-=_+:|]+", "".join(cells))]
    if not above:
        return [], [], []
    last = [cell.strip("()[]") for cell in above[-1][1]]
    units = []
    said = set(_filled(last[1:]))
    under_header = len(above) > 1 and len(_filled(above[-2][1])) >= width - 1
    if under_header and 1 <= len(said) <= 2 and all(is_units(cell) and not is_number(cell) for cell in said):
        units, above = last, above[:-1]
    names = list(above[-1][1])
    if names[0].startswith(("#", "%")):
        names = [names[0].lstrip("#% "), *names[1:]] if names[0].lstrip("#% ") or len(names) <= width else names[1:]
    if len(_filled(names)) <= 1 < width - 1:
        return [], [], above
    return names, units, above[:-1]


def _upright(rows: list[Row], delimiter: str) -> list[Row]:
    """Turn a table that has a column for each year or date, and a named row for each model."""
    at, header = next(((i, cells) for i, (_, cells) in enumerate(rows) if len(_filled(cells)) > 3), (0, []))
    times = _filled(header[1:])
    years = all(re.fullmatch(r"(?:1[5-9]|2[0-3])\d\d", time) for time in times) and set(
        np.diff(np.array(times, int))
    ) == {1}
    below = [cells for _, cells in rows[at:] if len(_filled(cells)) > 1]
    if not times or not (years or all(map(looks_like_date, times))) or any(_is_value(cells[0]) for cells in below):
        return rows
    if delimiter == " " and len(set(map(len, below))) > 1:
        raise InputError("its rows differ in length. Check for names with spaces, and write NA for missing values.")
    turned = [list(cells) for cells in zip_longest(*below, fillvalue="") if any(cells)]
    turned[0][0] = "date"
    return [*rows[:at], *((rows[at][0], cells) for cells in turned)]


def read_sheet(path: Path, reading: Reading) -> Sheet:
    _refuse_large(path.stat().st_size)
    if path.suffix.lower() in (".xlsx", ".xlsm", ".xls"):
        rows, delimiter = _excel_rows(path, reading.sheet), ""
    else:
        rows, delimiter = _text_rows(path)
    rows = _upright(rows, delimiter)
    start = _body_start(rows)
    body = [(line, cells) for line, cells in rows[start:] if not cells[0].startswith(("#", "%"))]
    width = max(i + 1 for _, cells in body[: min(len(body) // 2 + 1, 500)] for i, cell in enumerate(cells) if cell)
    names, units, above = _header(rows[:start], width)
    remarks = []
    while len(body) > 1 and _is_footer(body[-1][1], body[0][1]):
        remarks.append(f"Line {body.pop()[0]}, under the table, was ignored.")
    body = [(line, cells) for line, cells in body if cells != names]
    if names and delimiter and len(names) == len(body[0][1]) - 1 and body[0][1][-1]:
        numbered = all(cells[0] == str(i) for i, (_, cells) in enumerate(body, 1))
        if numbered or looks_like_date(body[0][1][0]):
            names = ["", *names]  # R writes no header over its row names
    width = len(names) or width
    if len(body) * width > MOST_CELLS:
        raise InputError(f"it has over {MOST_CELLS:,} cells. Save data of that size as NetCDF.")
    for line, cells in body:
        # Without delimiters to hold the places, a short row could lack any of its values.
        if any(cells[width:]) or (len(cells) < width and delimiter == " "):
            raise InputError(
                f"line {line} has {len(cells)} fields, but the {'header has' if names else 'first rows have'} {width}. "
                "Check for decimal commas, names with spaces, and missing values left blank (write NA)."
            )
    table = np.array([(cells + [""] * width)[:width] for _, cells in body], dtype=object).T
    columns: dict[str, np.ndarray] = {}
    own_units: dict[str, str] = {}
    for i, column in enumerate(table):
        name = re.sub(r"\s+", " ", names[i]) if names and names[i] else f"column{i + 1}"
        if name in columns:
            raise InputError(f"two columns are called {name!r}. Rename one.")
        if any(column) or (names and names[i]):
            columns[name] = column
            own_units |= {name: units[i]} if i < len(units) and units[i] else {}
    said = (re.fullmatch(r"[#%\s]*([\w ]+?)\s*[:=]\s*(.+)", " ".join(_filled(cells))) for _, cells in above)
    metadata = {match[1].lower(): match[2] for match in said if match}
    return Sheet(columns, [f"line {line}" for line, _ in body], metadata, own_units, delimiter, bool(names), remarks)


def _is_footer(cells: list[str], typical: list[str]) -> bool:
    first = _filled(cells)[0]
    is_note = not _is_data(cells) or (not _is_value(first) and len(_filled(cells)) < len(_filled(typical)) / 2)
    return (is_note and not _is_value(first) and first.lower() not in BLANKS) or bool(
        _SUMMARY.fullmatch(first.rstrip(":")) and _is_value(typical[0])
    )


def decimal_mark(sheet: Sheet, names: list[str], stated: str | None) -> str:
    """Whether the numbers in some columns have a decimal point or a decimal comma."""
    if stated:
        return stated
    cells = [cell for name in names if sheet.columns[name].dtype == object for cell in sheet.columns[name].tolist()]
    if "," not in "".join(cells):
        return "."
    marks = {}
    for cell in dict.fromkeys(cells):
        last = re.search(r"([.,])\d*(?:e[-+]?\d+)?$", cell, re.IGNORECASE)
        if (
            last and is_number(cell) and not re.fullmatch(r"[-+]?[1-9]\d{0,2}([.,]\d{3})(\1?|(?:[.,]\d{3})*)", cell)
        ) or (last and "." in cell and "," in cell):
            marks[last[1]] = cell
    if len(marks) == 1:
        return next(iter(marks))
    example = " and ".join(map(repr, marks.values())) or repr(next(cell for cell in cells if "," in cell))
    raise InputError(f"numbers such as {example} leave the decimal mark in doubt. Give `decimal`: '.' or ','.")


def to_numbers(sheet: Sheet, name: str, decimal: str = ".") -> np.ndarray:
    """A column as floats, with NaN for blanks."""
    column = sheet.columns[name]
    if column.dtype != object:
        return column.astype(float)
    if decimal == "." and "_" not in "".join(column):
        with suppress(ValueError):
            return column.astype(float)
    grouping = "," if decimal == "." else "."
    numbers = np.empty(column.size)
    for i, cell in enumerate(column):
        try:
            numbers[i] = float(cell if decimal == "." and "_" not in cell else "")
        except ValueError:
            plain = re.sub(rf"(?<=\d)[{grouping}' \u00a0\u202f](?=\d{{3}}(?!\d))", "", cell)
            plain = plain.replace("\u2212", "-").lower().replace("d", "e")
            if cell.lower() in BLANKS:
                numbers[i] = np.nan
            elif re.fullmatch(rf"[-+]?(?:\d+[{decimal}]?\d*|[{decimal}]\d+)(?:e[-+]?\d+)?", plain):
                numbers[i] = float(plain.replace(",", "."))
            else:
                raise InputError(
                    f"{sheet.lines[i]}, column {name!r}: {cell!r} is not a number. Correct it, or write NA if it "
                    "is missing."
                ) from None
    return numbers
