"""The dates of a table's rows."""

import re
import unicodedata

import numpy as np

from climbma.common.errors import InputError
from climbma.data.dates import looks_like_date, parse_dates
from climbma.data.reading import Reading
from climbma.data.seasons import month_number
from climbma.data.sheets import BLANKS, Sheet, to_numbers

_PARTS = {
    "date": r"(?:valid|target)? ?(?:date|time|date ?time|timestamp)s?|period|datum|fecha|year ?month|yyyy ?mm(?: ?dd)?",
    "year": r"(?:water|hydro\w*|season)? ?years?|yr|yyyy|jahr|ann[eé]e|a[nñ]o",
    "month": r"months?|mon|mo|mm|mth|monat|mois|mes",
    "day": r"days?|dd|dy|tag|jour|d[ií]a",
    "hour": r"hours?|hr|hh",
    "doy": r"doy|day of year|j(?:ulian)? ?day",
}
_TWO_YEARS = re.compile(r"(\d{4}) ?[-/\u2013] ?(\d\d|\d{4})")
_ROW_NUMBERS = re.compile(r"column1|unnamed: 0|index|id|row|no\.?|n|#|x|t|step")


def bare(name: str) -> str:
    """A header in plain lower-case letters, without brackets and separators."""
    name = unicodedata.normalize("NFKC", name)
    return re.sub(r"[-_. ]+", " ", re.sub(r"\s*[(\[].*[)\]]$", "", name)).strip().lower()


def _texts(column: np.ndarray) -> list[str]:
    return column.tolist() if column.dtype == object else [f"{value:.12g}" for value in column]


def has_fractions(column: np.ndarray) -> bool:
    return any(re.fullmatch(r"[-+]?\d*[.,]\d*[1-9]\d*", text) for text in _texts(column[:1000]))


def _is_years(texts: list[str]) -> bool:
    if not all(re.fullmatch(r"(?:1[5-9]|2[0-3])\d\d(?:\.0)?", text) for text in texts):
        return False
    return len(texts) > 2 and set(np.diff(np.array(texts, float))) in ({1}, {-1}, {0, 1})


def _find_parts(sheet: Sheet) -> dict[str, str]:
    """Which columns give the date, or its parts."""
    found: dict[str, str] = {}
    for name in sheet.columns:
        part = next((part for part, pattern in _PARTS.items() if re.fullmatch(pattern, bare(name))), None)
        if part == "date" and ":" in str(sheet.columns[name][0])[:3]:
            part = "clock"
        if part not in (None, "date", "clock", "year") and has_fractions(sheet.columns[name]):
            continue  # rain, in a column called "mm"
        if part and part not in found:
            found[part] = name
    if "date" in found or "year" in found:
        return found
    names = list(sheet.columns)
    for i, name in enumerate(names):
        texts = _texts(sheet.columns[name])
        if not found and bare(name) == "season" and all(re.fullmatch(r"\d{4}", _first_year(text)) for text in texts):
            return {"year": name}
        if sum(map(looks_like_date, texts[:20])) > len(texts[:20]) / 2:
            return {"date": name}
        if i == 0 and _is_years(list(map(_first_year, texts))):
            found = {"year": name}
            for part, other, most in zip(("month", "day"), names[1:], (12, 31), strict=False):
                if (
                    len({*zip(*(sheet.columns[own] for own in found.values()), strict=True)}) < len(texts)
                    and not sheet.headed
                ) and all(text.isdecimal() and 1 <= int(text) <= most for text in _texts(sheet.columns[other])):
                    found[part] = other
            return found
    if (found and not {"month", "day"} >= set(found)) or any(
        sheet.columns[name].dtype == object and month_number(sheet.columns[name][0]) for name in found.values()
    ):
        return dict(found.items()) | {"yearless": ""}
    return {"date": next(iter(found.values()))} if found else {}


def _whole(sheet: Sheet, name: str, low: int, high: int) -> np.ndarray:
    if bare(name).startswith("m"):
        numbers = np.array([month_number(text.removesuffix(".0")) or np.nan for text in _texts(sheet.columns[name])])
    else:
        numbers = to_numbers(sheet, name)
    wrong = ~((numbers >= low) & (numbers <= high) & (numbers == np.round(numbers)))
    if wrong.any():
        at = wrong.argmax()
        raise InputError(
            f"{sheet.lines[at]}, column {name!r}: {sheet.columns[name][at]!r} is not a whole number from {low} to "
            f"{high}. Correct it."
        )
    return numbers.astype(np.int64)


def row_times(sheet: Sheet, reading: Reading) -> tuple[np.ndarray | None, str, set[str]]:
    """Each row's date (or year, or position), a name for that axis, and the columns that are spent on it."""
    parts = _find_parts(sheet)
    first = next(iter(sheet.columns))
    counts = _texts(sheet.columns[first]) in ([str(i + base) for i in range(len(sheet.lines))] for base in (0, 1))
    spent = {*parts.values()} | ({first} if counts and _ROW_NUMBERS.fullmatch(first.lower()) else set())
    if not parts or (reading.start is not None and ("yearless" in parts or len(parts) == 1)):
        return None, "time", spent
    if "yearless" in parts:
        raise InputError("its rows have no year. Add a column `year`, or give `start` and `frequency`.")
    for name in parts.values():
        blank = [str(cell).lower() in BLANKS for cell in sheet.columns[name]]
        if any(blank):
            raise InputError(f"{sheet.lines[blank.index(True)]} has no {name!r}. Fill it in, or remove the row.")
    if "date" in parts or len(parts) == 1:
        name = parts.get("date") or parts["year"]
        texts = _texts(sheet.columns[name])
        if "clock" in parts:
            texts = [f"{text} {clock}" for text, clock in zip(texts, sheet.columns[parts["clock"]], strict=True)]
        if "date" not in parts or _is_years(list(map(_first_year, texts))):
            texts = list(map(_first_year, texts))
        times = parse_dates(texts, sheet.lines, reading.date_format)
        if times.dtype.kind == "M" or "month" not in parts:
            if "hour" in parts and times.dtype.kind == "M":
                times = times.astype("M8[D]").astype("M8[s]") + _whole(sheet, parts["hour"], 0, 24) * np.timedelta64(
                    1, "h"
                )
            return times, "time" if "date" in parts else "year", spent
    years = (_whole(sheet, parts.get("year") or parts["date"], 1, 9999) - 1970).astype("M8[Y]")
    if "month" not in parts:
        if "doy" not in parts and "day" not in parts:
            raise InputError(
                f"it has {' and '.join(parts.values())}, but no month or day. Add them, or one column of dates."
            )
        return (
            (years + (_whole(sheet, parts.get("doy") or parts["day"], 1, 366) - 1).astype("m8[D]")).astype("M8[s]"),
            "time",
            spent,
        )
    months = years + (_whole(sheet, parts["month"], 1, 12) - 1).astype("m8[M]")
    days = months + (_whole(sheet, parts["day"], 1, 31) - 1 if "day" in parts else 0) * np.timedelta64(1, "D")
    if np.any(unreal := days.astype("M8[M]") != months):
        raise InputError(f"{sheet.lines[unreal.argmax()]}: {months[unreal.argmax()]} has no such day. Remove the row.")
    hours = _whole(sheet, parts["hour"], 0, 24) if "hour" in parts else 0
    return days.astype("M8[s]") + hours * np.timedelta64(1, "h"), "time", spent


def _first_year(text: str) -> str:
    """A season such as 1990/91 belongs to the year in which it starts. Other text stays."""
    match = _TWO_YEARS.fullmatch(text)
    return match[1] if match and str(int(match[1]) + 1).endswith(match[2]) else text
