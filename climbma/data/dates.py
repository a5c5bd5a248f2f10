"""Dates as people and spreadsheets spell them."""

import re
from collections.abc import Sequence
from datetime import datetime

import numpy as np

from climbma.common.errors import InputError
from climbma.data.seasons import month_number

_CLOCK = re.compile(r"[ t_](\d\d?):(\d\d)(?::\d\d(?:[.,]\d+)?)? ?([ap]m)? ?(?:z|utc|gmt|[+-]\d\d(?::?\d\d)?)?$")
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_WORD = re.compile(r"(\d+)(?:st|nd|rd|th)?|([a-z]{3,})")
_ORDERS = {1: ["y"], 2: ["ym", "my"], 3: ["ymd", "dmy", "mdy"]}
_EXCEL_DAYS = (10_000, 80_000)  # 1927 to 2119; lower numbers are years
_DATENUMS = (600_000, 850_000)


def _fields(text: str) -> tuple[list[str], int]:
    """A date's numbers and month name, and its seconds into the day."""
    text, seconds = _WEEKDAY.sub("", text.strip().lower()), 0
    if clock := _CLOCK.search(text):
        hour = int(clock[1]) % 12 + 12 * (clock[3] == "pm") if clock[3] else int(clock[1])
        text, seconds = text[: clock.start()], hour * 3600 + int(clock[2]) * 60
    text = re.sub(r"^(\d{4})(\d\d)(\d\d)?(?:\.0)?$", r"\1 \2 \3", text).removesuffix(".0")
    return [word[1] or word[2] for word in _WORD.finditer(text)], seconds


def _date(fields: list[str], order: str) -> datetime | None:
    parts = dict(zip(order, fields, strict=False))
    month = month_number(parts.get("m", "1"))
    if len(fields) != len(order) or not re.fullmatch(r"\d{4}", parts["y"]) or not month:
        return None
    try:
        return datetime(int(parts["y"]), month, int(parts.get("d", 1)))
    except ValueError:
        return None


def looks_like_date(text: str) -> bool:
    """Whether text is a date of any spelling, other than a plain number."""
    if not re.search(r"\d[-/ ]|[-/ a-z]\d|\d\.\d+\.\d", text.lower().lstrip("-")) or re.fullmatch(
        r"[-+\d.,]+e[-+]?\d+", text.lower()
    ):
        return False
    fields = _fields(text)[0]
    longer = [[*fields[:-1], f"20{fields[-1]}"]] if fields else []
    return len(fields) > 1 and any(
        _date(own, order) for own in [fields, *longer] for order in _ORDERS.get(len(fields), [])
    )


def _is_regular(dates: list[datetime]) -> bool:
    """Whether over twelve dates follow day by day or month by month, which the other reading of them cannot."""
    days = np.unique(np.array(dates, "M8[D]"))
    monthly = len({date.day for date in dates}) == 1 and len({date.month for date in dates}) == 12
    return days.size > 12 and bool(monthly or np.all(np.diff(days) == np.timedelta64(1, "D")))


def from_serials(numbers: np.ndarray) -> np.ndarray | None:
    """Dates from the day counts of Excel or MATLAB, if the numbers are in their range."""
    for (low, high), origin, first in ((_EXCEL_DAYS, "1899-12-30", 0), (_DATENUMS, "1970-01-01", 719_529)):
        if low <= numbers.min() and numbers.max() <= high:
            return np.datetime64(origin, "s") + (np.rint((numbers - first) * 1440).astype(np.int64) * 60).astype(
                "m8[s]"
            )
    return None


def parse_dates(texts: Sequence[str], places: Sequence[str], date_format: str | None = None) -> np.ndarray:
    """datetime64 values, or numbers if the texts are plain years or positions. `places` names each text in messages."""
    where = dict(zip(reversed(texts), reversed(places), strict=True))
    distinct = list(dict.fromkeys(texts))
    index = {text: i for i, text in enumerate(distinct)}
    values = _parse_distinct(distinct, where, date_format)
    return values[[index[text] for text in texts]]


def _parse_distinct(texts: list[str], where: dict[str, str], date_format: str | None) -> np.ndarray:
    def refuse(text: str, why: str) -> InputError:
        return InputError(f"{where[text]}: the date {text!r} {why}")

    if date_format:
        dates = []
        for text in texts:
            try:
                dates.append(datetime.strptime(text, date_format))
            except (ValueError, re.error):
                raise refuse(text, f"does not fit date_format {date_format!r}. Correct one or the other.") from None
        return np.array(dates, "M8[s]")
    if all(re.fullmatch(r"\d{4}-\d\d-\d\d", text) for text in texts):
        try:
            return np.array(texts, "M8[s]")
        except ValueError:
            pass  # the slow way names the wrong date
    if all(re.fullmatch(r"\d+(?:[.,]\d+)?", text) and not re.fullmatch(r"\d\d\.\d{4}", text) for text in texts):
        numbers = np.array([text.replace(",", ".") for text in texts], float)
        if numbers.max() < 1e6 and (serials := from_serials(numbers)) is not None:
            return serials
        if numbers.max() < 10_000:
            return numbers
    fields, seconds = zip(*map(_fields, texts), strict=True)
    readings = {
        order: [_date(own, order) for own in fields] for n in {*map(len, fields)} for order in _ORDERS.get(n, [])
    }
    # Spellings that can mean only one date may be mixed with any other, as when a spreadsheet has converted some.
    plain = [
        next(
            (
                own[i]
                for order, own in readings.items()
                if own[i] and (len(order) < 3 or order == "ymd" or not "".join(fields[i]).isdecimal())
            ),
            None,
        )
        for i in range(len(texts))
    ]
    if all(len(own) > 1 for own in fields):
        ways = [
            [sure or date for sure, date in zip(plain, readings.get(order, plain), strict=True)]
            for order in ("dmy", "mdy")
        ]
    else:
        ways = [[date if len(own) > 1 else None for date, own in zip(plain, fields, strict=True)]]
        if np.median([*map(len, fields)]) <= 1:
            ways = [[date if len(own) == 1 else None for date, own in zip(plain, fields, strict=True)]]
    whole = [[date for date in way if date] for way in ways if all(way)]
    if not whole:
        text = texts[min(ways, key=lambda way: way.count(None)).index(None)]
        if looks_like_date(text) and not re.search(r"\d{4}", text):
            raise refuse(text, "has no century. Write years in full, or give `date_format` (%y means 1969 to 2068).")
        raise refuse(text, "cannot be read. Write dates as 1990-01-31, or give `date_format`, such as %d/%m/%Y.")
    if whole[0] != whole[-1]:
        regular = [way for way in whole if _is_regular(way)]
        if len(regular) != 1:
            text = next(text for text, a, b in zip(texts, *whole, strict=True) if a != b)
            raise refuse(text, "could be day/month or month/day. Say which with `date_format`: %d/%m/%Y or %m/%d/%Y.")
        whole = regular
    return np.array(whole[0], "M8[s]") + np.array(seconds, "m8[s]")
