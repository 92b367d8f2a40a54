"""Trading days from dates and time stamps, however they are spelt."""

import re
import unicodedata
from collections.abc import Mapping
from datetime import UTC, date, datetime, time, timedelta, timezone
from functools import lru_cache
from zoneinfo import ZoneInfo

from bot.market.reader.style import FileFormat, Unreadable, how_to_choose

_MONTHS = [  # how each month's name starts in the languages of western Europe, and in Polish, Russian and Thai
    re.compile(rf"(?<![^\W\d_])(?:{starts})")
    for starts in (
        "jan|ene|gen|sty|янв|ม[.]ค|มกรา",
        "feb|fev|lut|фев|ก[.]พ|กมภา",
        "mar|mrz|mrt|maa|мар|มี[.]ค|มีนา",
        "apr|abr|avr|kwi|апр|เม[.]ย|เมษา",
        "may|mai|mag|mei|maj|ма[ия]|พ[.]ค|พฤษภา",
        "jun|juin|giu|cze|июн|มิ[.]ย|มิถนา",
        "jul|juil|lug|lip|июл|ก[.]ค|กรกฎา",
        "aug|ago|aou|sie|авг|ส[.]ค|สิงหา",
        "sep|set|wrz|сен|ก[.]ย|กันยา",
        "oct|okt|out|ott|paz|окт|ต[.]ค|ตลา",
        "nov|lis|ноя|พ[.]ย|พฤศจิ",
        "dec|dez|dic|des|gru|дек|ธ[.]ค|ธันวา",
    )
]
_TIME = re.compile(
    r"[t\s,]*(?<![\d:+])(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::\d\d(?:[.,]\d+)?)?\s*(?P<half>[ap]m)?\s*"
    r"(?P<utc>z\b|utc|gmt)?\s*(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?"
)
_ORDERS = {"day-first": (2, 1, 0), "month-first": (2, 0, 1), "year-first": (0, 1, 2)}
_BUDDHIST_ERA = 543

_Numbers = tuple[int, ...]  # a month that was given by name is negative


def parse_dates(lines: Mapping[str, int], style: FileFormat) -> dict[str, date]:
    """The day of each text. `lines` says where each one first appears."""
    days: dict[str, date] = {}
    unordered: dict[str, _Numbers] = {}
    times: dict[str, time] = {}
    for text, line in lines.items():
        try:
            day, clock = _parse(text)
        except (ValueError, OverflowError, OSError):
            raise Unreadable(f"{text[:40]!r} is not a date. Write it like 2024-01-31.", line) from None
        if isinstance(day, date):
            days[text] = day
        else:
            unordered[text] = day
        if clock:
            times[text] = clock
    days |= _in_one_order(unordered, lines, style.dates)
    stamps = {text: datetime.combine(days[text], clock) for text, clock in times.items()}
    return days | _trading_days(stamps, style.zone)


@lru_cache(maxsize=16_384)  # a folder's files share their dates
def _parse(text: str) -> tuple[date | _Numbers, time | None]:
    """A day, or three numbers whose order is unknown; and the time, if it has an offset and is not midnight."""
    text = "".join(c for c in unicodedata.normalize("NFKD", text.lower()) if not unicodedata.combining(c))
    clock = None
    if re.fullmatch(r"\d{5}([.,]\d+)?", text):  # a spreadsheet's serial number
        return date(1899, 12, 30) + timedelta(days=int(text[:5])), None
    if match := re.fullmatch(r"(-?\d{9,10})(?:\d{3}){0,3}(?:\.0+)?", text):  # seconds since 1970, or finer
        digits = text.partition(".")[0]
        stamp = datetime.fromtimestamp(int(digits) / 1000 ** ((len(digits.lstrip("-")) - 8) // 3), UTC)
        return stamp.date(), stamp.timetz() if stamp.time() != time() else None
    text = re.sub(r"(?<=^\d{4}-\d\d-\d\d)(z|[+-]\d\d:\d\d)$", "", text)
    if match := _TIME.search(text):
        text, clock = text[: match.start()] + " " + re.sub(r"\(.*\)|[a-z/_]+", "", text[match.end() :]), _clock(match)
    if match := re.fullmatch(r"(\d{4})(0\d|1[0-2])(\d\d)(?:\.0+|[t ]?\d{6}|[t ]\d{4})?\s*", text):
        return _date(*map(int, match.groups())), clock
    text = re.sub(r"^(\d\d?)(\d\d)((?:19|20)\d\d)\s*$", r"\1 \2 \3", text)
    words = re.findall(r"\d\d" if re.fullmatch(r"\d{6}", text) else r"\d+", text)
    numbers = tuple(map(int, words))
    named = [(found.start(), month) for month, name in enumerate(_MONTHS, 1) if (found := name.search(text))]
    if named and len(numbers) == 2:
        day, year = numbers[::-1] if len(words[0]) == 4 else numbers
        month = max(named)[1]  # the last name, since "mar" may be a Tuesday
        if year < 100 and re.search("[\u0e01-\u0e2e]", text):  # Thai, so of the Buddhist era
            year += 2500
        if re.fullmatch(r"\d\d[-/][a-z]+[-/]\d\d\s*", text):  # 24-Jan-16 may start with its day or its year
            return (day, -month, year), clock
        return _date(year, month, day), clock
    if len(numbers) != 3:
        raise ValueError(text)
    return _date(*numbers) if len(words[0]) == 4 else numbers, clock


def _clock(match: re.Match[str]) -> time | None:
    hour = int(match["hour"]) % 12 + 12 * (match["half"] == "pm") if match["half"] else int(match["hour"])
    if not (match["utc"] or match["sign"]) or hour == int(match["minute"]) == 0:
        return None
    offset = timedelta(hours=int(match["hours"] or 0), minutes=int(match["minutes"] or 0))
    return time(hour, int(match["minute"]), tzinfo=timezone(-offset if match["sign"] == "-" else offset))


def _date(year: int, month: int, day: int) -> date:
    if year < 100:
        year += 2000 if 2000 + year <= datetime.now(UTC).year + 1 else 1900
    if year > 2400:
        year -= _BUDDHIST_ERA
    if not 1800 <= year <= 2100:
        raise ValueError(year)
    return date(year, month, day)


def _in_one_order(texts: dict[str, _Numbers], lines: Mapping[str, int], chosen: str | None) -> dict[str, date]:
    """The one order that makes a date of every text."""
    readings: dict[str, dict[str, date]] = {}
    misfits: dict[str, str] = {}
    for order in [chosen] if chosen else _ORDERS:
        reading = {}
        for text, numbers in texts.items():
            try:
                places = _ORDERS["day-first" if order == "month-first" and numbers[1] < 0 else order]
                year, month, day = (numbers[place] for place in places)
                reading[text] = _date(year, abs(month), day)
            except (ValueError, OverflowError):
                misfits[order] = text
                break
        else:
            readings[order] = reading
    if not readings:
        order, text = max(misfits.items(), key=lambda misfit: lines[misfit[1]])
        cure = "" if chosen else ", as the dates above it are"
        raise Unreadable(f"{text!r} is not a {order} date{cure}. Write every date like 2024-01-31.", lines[text])
    if texts and "year-first" in readings:  # 19/01/02: read the wrong way, days scatter over decades
        spans = {order: max(days.values()) - min(days.values()) for order, days in readings.items()}
        year_first, span = readings.pop("year-first"), spans.pop("year-first")
        if all(span < other for other in spans.values()):
            return year_first
    one, other = readings.get("day-first"), readings.get("month-first")
    if one and other and one != other:
        text = next(text for text in texts if one[text] != other[text])
        cure = how_to_choose("dates", "day-first", "month-first")
        raise Unreadable(f"{text!r} is ambiguous: no date shows whether day or month comes first. {cure}", lines[text])
    return one or other or {}


def _trading_days(stamps: dict[str, datetime], zone: ZoneInfo) -> dict[str, date]:
    """A bar stamped in someone else's time zone may show the day before or after its own."""
    in_utc = {text: stamp.astimezone(UTC) for text, stamp in stamps.items()}
    at_exchange = {text: stamp.astimezone(zone) for text, stamp in stamps.items()}
    if all(stamp.time() == time() for stamp in in_utc.values()):
        stamps = in_utc
    elif all(not stamp.utcoffset() for stamp in stamps.values()) or all(
        stamp.time() == time() or time(9) <= stamp.time() <= time(17, 30) for stamp in at_exchange.values()
    ):
        stamps = at_exchange
    return {text: stamp.date() for text, stamp in stamps.items()}
