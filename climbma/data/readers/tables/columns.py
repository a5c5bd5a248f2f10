"""A file's table as named columns, whatever stands above and below it."""

import csv
import io
import re
import unicodedata
import warnings
from array import array
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import closing
from itertools import chain, islice, zip_longest
from pathlib import Path

import numpy as np
import pandas as pd

from climbma.common.errors import InputError
from climbma.common.units import is_units
from climbma.data.readers.tables.cells import (
    BLANKS,
    MOST_CELLS,
    SPELT_BLANKS,
    RawTable,
    decimal_marks,
    is_number,
    is_numeric,
    map_distinct,
    spell,
)
from climbma.data.readers.tables.dates import looks_like_date
from climbma.data.readers.tables.files import (
    COMMENT,
    HEAD_ROWS,
    Row,
    excel_rows,
    find_delimiter,
    refuse_large,
    text_rows,
)
from climbma.data.readers.tables.headers import date_part, label_role
from climbma.data.source_options import Reading

_SAMPLE_ROWS = 40
_FOOTER_ROWS = 200
_SEPARATOR = "\x1f"  # between the cells that pandas is given, so that none needs quotes
_SUMMARY = re.compile(
    r"(?:grand )?totals?|sum|means?|averages?|avg|min(?:imum)?|max(?:imum)?|median|std\w*|sd|count", re.IGNORECASE
)


def _is_value(text: str) -> bool:
    return is_number(text) or looks_like_date(text)


def _filled(cells: list[str]) -> list[str]:
    return [cell for cell in cells if cell]


def _stripped(cells: list[str]) -> list[str]:
    return [cell.strip() for cell in cells]


def _tidy(text: str) -> str:
    """One spelling for text that looks the same."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def _is_data(cells: list[str]) -> bool:
    """Whether a row has values, or blanks alone. Titles and notes have words."""
    filled = _filled(cells)
    has_values = any(map(_is_value, reversed(filled))) or all(cell.lower() in BLANKS for cell in filled)
    return bool(filled) and not filled[0].startswith(COMMENT) and has_values


def _pattern(cells: list[str]) -> set[int]:
    return {i for i, cell in enumerate(cells) if _is_value(cell)}


def _body_start(rows: list[list[str]]) -> int:
    """The first row that has values, and no words, where the table's typical rows have values."""
    data = list(filter(_is_data, rows))
    if not data:
        raise InputError("it holds no rows of numbers. Check that it is a table, and the right one.")
    later = data[len(data) // 2 :][:_SAMPLE_ROWS]
    counts = Counter(i for cells in later for i in _pattern(cells))
    valued = {i for i, count in counts.items() if count > len(later) / 2} or set(counts)
    width = Counter(map(len, later)).most_common(1)[0][0]
    for at, cells in enumerate(rows):
        words = [i for i in valued if i < len(cells) and cells[i].lower() not in BLANKS and not _is_value(cells[i])]
        lone = len(_filled(cells)) == 1 < len(valued) and at + 1 < len(rows) and not _is_data(rows[at + 1])
        numbered = all(cell.isdecimal() for cell in cells if is_number(cell))  # as of months or stations
        is_header = words and ((min(valued) in words and numbered) or len(words) > len(valued) / 2)
        if _is_data(cells) and not is_header and not lone and (_pattern(cells) & valued or width == 1):
            return at
    raise InputError("it has no header followed by rows of numbers. Check that it is a table.")


def _header(above: list[list[str]], width: int) -> tuple[list[str], list[str], list[list[str]]]:
    """The columns' names, their units if a row of them follows, and the rows above."""
    above = [cells for cells in above if not re.fullmatch(r"[-=_+:|]*", "".join(cells))]
    if not above:
        return [], [], []
    last = [cell.strip("()[]") for cell in above[-1]]
    units = []
    said = set(_filled(last[1:]))
    under_header = len(above) > 1 and len(_filled(above[-2])) >= width - 1
    if under_header and 1 <= len(said) <= 2 and all(is_units(cell) and not is_number(cell) for cell in said):
        units, above = last, above[:-1]
    names = above[-1]
    if names[0].startswith(COMMENT):
        names = [names[0].lstrip("#% "), *names[1:]] if names[0].lstrip("#% ") or len(names) <= width else names[1:]
    if len(_filled(names)) <= 1 < width - 1:
        return [], [], above
    return names, units, above[:-1]


def _sideways_header(rows: list[list[str]]) -> int | None:
    """Where the header is, if the table has a column for each year or date, and a named row for each model."""
    at, header = next(((i, cells) for i, cells in enumerate(rows) if len(_filled(cells)) > 3), (0, []))
    times = _filled(header[1:])
    years = all(re.fullmatch(r"\d{3,4}", time) for time in times) and set(np.diff(np.array(times, int))) == {1}
    named = not any(_is_value(cells[0]) for cells in rows[at:] if len(_filled(cells)) > 1)
    return at if times and (years or all(map(looks_like_date, times))) and named else None


def _turned(rows: list[Row], spaced: bool) -> Iterator[Row]:
    table = [_stripped(cells) for _, cells in rows if len(_filled(cells)) > 1]
    if spaced and len(set(map(len, table))) > 1:
        raise InputError("its rows differ in length. Check for names with spaces, and write NA for missing values.")
    table[0][0] = "date"
    return ((rows[0][0], list(cells)) for cells in zip_longest(*table, fillvalue="") if any(cells))


def _is_footer(cells: list[str], typical: list[str]) -> bool:
    """Whether a row at the end is a comment, a note or a total."""
    first = _filled(cells)[0]
    if _is_value(first) or first.lower() in BLANKS or cells == typical:
        return False
    is_total = _SUMMARY.fullmatch(first.rstrip(":")) and _is_value(typical[0])
    return bool(is_total) or not _is_data(cells) or len(_filled(cells)) < len(_filled(typical)) / 2


def _without_footer(rows: Iterator[Row], typical: list[str], remarks: list[str]) -> Iterator[Row]:
    last = deque(islice(rows, _FOOTER_ROWS))
    for row in rows:
        last.append(row)
        yield last.popleft()
    while last and _is_footer(_stripped(last[-1][1]), typical):
        remarks.append(f"Line {last.pop()[0]}, under the table, was ignored.")
    yield from last


def _refuse_cells(count: int) -> None:
    if count > MOST_CELLS:
        raise InputError(f"it has over {MOST_CELLS:,} cells. Save data of that size as NetCDF.")


def _body(rows: Iterator[Row], header: list[str], width: int, spaced: bool) -> tuple[io.BytesIO, np.ndarray]:
    """The rows as text of one width, without comments and repeated headers; and their lines in the file."""
    text, lines = io.BytesIO(), array("i")
    for number, cells in rows:
        first = cells[0].strip()
        if first.startswith(COMMENT) or (header and first == header[0] and _stripped(cells) == header):
            continue
        if len(cells) != width:
            if any(_stripped(cells[width:])) or spaced:  # between spaces, a short row could lack any of its values
                raise InputError(
                    f"line {number} has {len(cells)} fields, but the {'header has' if header else 'first rows have'} "
                    f"{width}. Check for decimal commas, names with spaces, and missing values left blank (write NA)."
                )
            cells = (cells + [""] * width)[:width]
        text.write(_SEPARATOR.join(cells).replace("\n", " ").replace("\0", " ").encode() + b"\n")
        lines.append(number)
        _refuse_cells(len(lines) * width)
    text.seek(0)
    return text, np.array(lines)


def _plain_body(
    path: Path, delimiter: str, line: int, header: list[str], typical: list[str], width: int
) -> tuple[io.BytesIO, np.ndarray] | None:
    """What `_body` gives, but at once, if every line from `line` on is a full row without quotes."""
    with path.open(encoding="utf-8-sig") as file:
        above = len("".join(islice(file, line - 1)).encode())
        file.seek(0)
        text = b"".join(map(str.encode, iter(lambda: file.read(2**20), "")))[above:].rstrip(b"\n")
    outline = text.translate(None, bytes({*range(256)} - {*f'{delimiter}\n"\0'.encode()})) + b"\n"
    count, last = outline.count(b"\n"), text[text.rfind(b"\n") + 1 :].decode().split(delimiter)
    repeated = b"|" + re.escape(header[0].encode()) if header and header[0] else b""
    if outline != f"{delimiter * (width - 1)}\n".encode() * count or re.search(rb"\n(?:[^\w-]%b)" % repeated, text):
        return None
    if _is_footer(_stripped(last), typical):
        return None
    _refuse_cells(count * width)
    return io.BytesIO(text), np.arange(line, line + count)


def _columns(text: io.BytesIO, separator: str, width: int, texts: set[int], decimal: str) -> list[np.ndarray]:
    """The columns, as floats where all their cells are plain numbers and they are not `texts`."""
    with text, warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):  # text among numbers
        frame = pd.read_csv(
            text,
            sep=separator,
            lineterminator="\n",
            quoting=csv.QUOTE_NONE,
            skip_blank_lines=False,
            names=range(width),
            dtype=dict.fromkeys(texts, object),
            na_values={i: SPELT_BLANKS for i in range(width) if i not in texts},
            keep_default_na=False,
            skipinitialspace=b" " in text.getvalue(),  # which slows the parser by a third
            decimal=decimal,
        )

    def tidied(column: np.ndarray, is_text: bool) -> np.ndarray:
        if column.dtype.kind in "fiu":
            return column.astype(float, copy=False)
        if is_text and re.fullmatch(r"[!-~]*", "".join(column)):
            return column
        return map_distinct(
            lambda cell: _tidy(str(cell)) if isinstance(cell, str | bool) else spell(cell, decimal),
            column.astype(object, copy=False),
        )

    return [tidied(own.to_numpy(), i in texts) for i, own in frame.items()]


def _kinds(sample: list[list[str]], names: list[str], width: int, decimal: str | None) -> tuple[set[int], str]:
    """The columns to keep as text, so that station 007 keeps its zeros; and the decimal mark of the others."""
    columns = [np.array(own, object) for own in zip_longest(*sample[:_SAMPLE_ROWS], fillvalue="")][:width]
    texts = {i for i, name in enumerate(names) if date_part(name) or label_role(name)}
    texts |= {i for i, own in enumerate(columns) if not is_numeric(own)}
    numbers = [cell for i, own in enumerate(columns) if i not in texts for cell in own]
    if decimal or not any("," in cell for cell in numbers):
        return texts, decimal or "."
    marks = decimal_marks(numbers)
    return (texts, next(iter(marks))) if len(marks) == 1 else ({*range(width)}, ".")


def _parse(rows: Iterator[Row], decimal: str | None, path: Path, delimiter: str = "") -> RawTable:
    """The table in some rows. They have a `delimiter` if they are the lines of the file at `path`."""
    head, size = [], 0
    for row in islice(rows, HEAD_ROWS):
        head.append(row)
        if (size := size + len(row[1])) > 400_000 and len(head) > 3:  # enough of a very wide table
            break
    top = [_stripped(cells) for _, cells in head]
    if (at := _sideways_header(top)) is not None:
        return _parse(chain(head[:at], _turned([*head[at:], *rows], delimiter == " ")), decimal, path)
    start = _body_start(top)
    sample = [cells for cells in top[start:] if not cells[0].startswith(COMMENT)]
    sample = sample[: len(sample) // 2 + 1]
    width = max(len(cells) - [*map(bool, reversed(cells))].index(True) for cells in sample)
    header, units, above = _header(top[:start], width)
    names = list(map(_tidy, header))
    has_row_names = all(cells[0] == str(i) for i, cells in enumerate(sample, 1)) or looks_like_date(sample[0][0])
    if names and len(names) == len(sample[0]) - 1 and sample[0][-1] and has_row_names:
        names = ["", *names]  # R writes no header over its row names
    width, remarks = len(names) or width, list[str]()
    plain = _plain_body(path, delimiter, head[start][0], header, sample[0], width) if delimiter.strip(" ") else None
    rows = _without_footer(chain(head[start:], rows), sample[0], remarks)
    text, lines = plain or _body(rows, header, width, spaced=delimiter == " ")
    texts, decimal = _kinds(sample, names, width, decimal)

    said = (re.fullmatch(r"[#%\s]*([\w ]+?)\s*[:=]\s*(.+)", " ".join(_filled(cells))) for cells in above)
    metadata = {match[1].lower(): match[2] for match in said if match}
    table = RawTable({}, lines, metadata, {}, decimal, bool(names), remarks)
    for i, (column, name, unit) in enumerate(
        zip_longest(_columns(text, delimiter if plain else _SEPARATOR, width, texts, decimal), names, units[:width]), 1
    ):
        if name in table.columns:
            raise InputError(f"two columns are called {name!r}. Rename one.")
        if name or (any(column) if column.dtype == object else not np.isnan(column).all()):
            table.columns[name or f"column{i}"] = column
            table.units[name or f"column{i}"] = unit or ""
    return table


def read_sheet(path: Path, reading: Reading) -> RawTable:
    refuse_large(path.stat().st_size)
    try:
        if path.suffix.lower() in (".xlsx", ".xlsm", ".xls"):
            with closing(excel_rows(path, reading.sheet)) as rows:
                return _parse(rows, reading.decimal, path)
        with path.open(encoding="utf-8-sig") as file:
            delimiter = find_delimiter(file)
            return _parse(text_rows(file, delimiter), reading.decimal, path, delimiter)
    except UnicodeError as error:
        raise InputError(f"it is not UTF-8 text ({error}). Save it as CSV UTF-8.") from error
    except (csv.Error, pd.errors.ParserError) as error:
        raise InputError(f"it cannot be read as a table ({error}). Check for an unclosed quote.") from error
