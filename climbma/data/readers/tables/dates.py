"""Dates as people and spreadsheets spell them."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import cache

import numpy as np
import pandas as pd

from climbma.common.errors import InputError

_CLOCK = re.compile(r"[ t_](\d\d?):(\d\d)(?::\d\d(?:[.,]\d+)?)? ?([ap]m)? ?(?:z|utc|gmt|[+-]\d\d(?::?\d\d)?)?$")
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_FIELD = re.compile(r"(\d+)(?:st|nd|rd|th)?|([a-z]{1,3})[a-z]*")
_FILLERS = {"y", "m", "d", "t", "z", "r", "of", "de"}  # as in 1990M01; other letters may mean weeks or half years
_QUARTER = re.compile(r"(\d{4})\W*q([1-4])|q([1-4])\W*(\d{4})")
_MONTH = "(?:0?[1-9]|1[0-2]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_YEAR, _DAY = r"(?:\d{4}|\d\d)", r"[0-3]?\d"
_DATE = re.compile(rf"\d{{4}} {_MONTH}(?: {_DAY})?|(?:{_DAY} {_MONTH}|{_MONTH}(?: {_DAY})?) {_YEAR}")
_EXCEL_DAYS = (10_000, 80_000)  # 1927 to 2119; lower numbers are years
_DATENUMS = (600_000, 850_000)


def _fields(text: str) -> tuple[str, int]:
    """A date's numbers and month name with single spaces between them, and its seconds into the day."""
    text, seconds = _WEEKDAY.sub("", unicodedata.normalize("NFKC", text).strip().lower()), 0
    if quarter := _QUARTER.fullmatch(text.replace("_", " ")):
        return f"{quarter[1] or quarter[4]} {3 * int(quarter[2] or quarter[3]) - 2}", 0
    if clock := _CLOCK.search(text):
        hour = int(clock[1]) % 12 + 12 * (clock[3] == "pm") if clock[3] else int(clock[1])
        text, seconds = text[: clock.start()], hour * 3600 + int(clock[2]) * 60
    text = re.sub(r"^(\d{4})(\d\d)(\d\d)?(?:\.0)?$", r"\1 \2 \3", text).removesuffix(".0")
    fields = [number or word for number, word in _FIELD.findall(text) if word not in _FILLERS]
    return " ".join(own.zfill(4) if len(own) == 3 and own.isdecimal() else own for own in fields), seconds


def looks_like_date(text: str) -> bool:
    """Whether text is a date of any spelling, other than a plain number."""
    is_number = re.fullmatch(r"[-+]?[\d,]*\.?[\d,]*(?:e[-+]?\d+)?", text, re.IGNORECASE)
    return not is_number and len(text) < 50 and _DATE.fullmatch(_fields(text)[0]) is not None


def _is_regular(dates: np.ndarray) -> bool:
    """Whether over twelve dates follow day by day or month by month, which the other reading of them cannot."""
    days = pd.DatetimeIndex(dates).dropna().unique().sort_values()
    monthly = days.day.nunique() == 1 and days.month.nunique() == 12
    return days.size > 12 and bool(monthly or np.all(np.diff(days) == np.timedelta64(1, "D")))


def from_serials(numbers: np.ndarray) -> np.ndarray | None:
    """Dates from the day counts of Excel or MATLAB, if the numbers are in their range."""
    for (low, high), origin, first in ((_EXCEL_DAYS, "1899-12-30", 0), (_DATENUMS, "1970-01-01", 719_529)):
        if low <= numbers.min() and numbers.max() <= high:
            return np.datetime64(origin, "s") + np.rint((numbers - first) * 1440).astype("m8[m]")
    return None


def _read(text: str, spelling: str) -> datetime | None:
    try:
        date = datetime.strptime(text, spelling)
    except ValueError as error:
        if "directive" in str(error) or "stray %" in str(error):
            raise
        return None
    return date.astimezone(UTC).replace(tzinfo=None) if date.tzinfo else date


def _spelling(fields: str, day_first: bool) -> str:
    """The format of a date's fields. Only numbers that end in the year leave the order to `day_first`."""
    known = ["%b" if field.isalpha() else "%Y" if len(field) == 4 else "" for field in fields.split()]
    if "%Y" not in known or len(known) not in (2, 3) or known.count("%Y") > 1 or known.count("%b") > 1:
        return "%Y %m %d"
    is_day_first = "%b" in known or (day_first and len(known) == 3 and known[0] != "%Y")
    others = iter(["%d", "%m"] if is_day_first else ["%m", "%d"])
    return " ".join(code or next(others) for code in known)


def parse_dates(
    texts: Sequence[str] | np.ndarray,
    places: Sequence[str] | Callable[[int], str],
    date_format: str | None = None,
    optional: np.ndarray | None = None,
) -> np.ndarray:
    """datetime64 values, or numbers if the texts are plain years or positions.

    `places` names each text in messages. Those marked as `optional` give NaT if they are no dates.
    """
    texts = np.asarray(texts, object)
    if not date_format and (dates := _iso_days(texts)) is not None:
        return dates
    codes, distinct = pd.factorize(texts)
    needed = np.bincount(codes if optional is None else codes[~optional], minlength=distinct.size) > 0

    def refuse(wrong: np.ndarray, why: str) -> InputError:
        row = int(wrong[codes].argmax())
        return InputError(f"{places(row) if callable(places) else places[row]}: the date {texts[row]!r} {why}")

    if not date_format:
        return _without_format(distinct, needed, refuse)[codes]
    try:
        dates = np.array([_read(text, date_format) for text in distinct], "M8[s]")
    except (ValueError, re.error) as error:
        raise InputError(f"date_format {date_format!r} is no format ({error}). Write it like %d/%m/%Y.") from error
    if np.any(wrong := np.isnat(dates) & needed):
        raise refuse(wrong, f"does not fit date_format {date_format!r}. Correct one or the other.")
    return dates[codes]


def _iso_days(texts: np.ndarray) -> np.ndarray | None:
    """The dates, if all are written as 1990-01-31."""
    try:
        dates = pd.to_datetime(texts, format="%Y-%m-%d", cache=False).to_numpy("M8[s]")
    except ValueError:
        return None
    today = dates >= np.datetime64("today") - 1
    return None if np.isnat(dates).any() or {"now", "today"} & {*texts[today]} else dates  # which fit any format


def _without_format(
    texts: np.ndarray, needed: np.ndarray, refuse: Callable[[np.ndarray, str], InputError]
) -> np.ndarray:
    if all(re.fullmatch(r"(?!\d\d\.\d{4}$)\d+(?:[.,]\d+)?", text) for text in texts):
        numbers = np.array([text.replace(",", ".") for text in texts], float)
        if (serials := from_serials(numbers)) is not None:
            return serials
        if numbers.max() < 10_000:
            return numbers
    days, seconds = np.array([_fields(text) for text in texts], object).T
    # Spellings that can mean only one date may be mixed with any other, as when a spreadsheet has converted some.
    read = cache(_read)
    ways = [np.array([read(day, _spelling(day, first)) for day in days], "M8[s]") for first in (True, False)]
    unread = min((np.isnat(way) & needed for way in ways), key=np.sum)
    if unread.any():
        day = days[unread.argmax()]
        if not _DATE.fullmatch(day):
            raise refuse(
                unread, "cannot be read. Write it as 1990-01-31, or give `date_format`, or `start` and `frequency`."
            )
        if re.search(r"\d{4}", day):
            raise refuse(unread, "does not exist, but has values. Correct it, or give them as `missing_value`.")
        raise refuse(unread, "has no century. Write years in full, or give `date_format` (%y means 1969 to 2068).")
    ways = [way for way in ways if not np.isnat(way[needed]).any()]
    if np.any(differs := (ways[0] != ways[-1]) & needed):
        ways = [way for way in ways if _is_regular(way)]
        if len(ways) != 1:
            raise refuse(differs, "could be day/month or month/day. Give `date_format`: %d/%m/%Y or %m/%d/%Y.")
    return ways[0] + seconds.astype(int).astype("m8[s]")
