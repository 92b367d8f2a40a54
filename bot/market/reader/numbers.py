"""Numbers from cells with currency signs, digit groups, decimal commas and suffixes such as 1.2M."""

import numpy as np
import pandas as pd

from bot.core.arrays import Floats
from bot.market.reader.file_format import Unreadable, how_to_choose

# What files write for "no value": dashes, null, N/A, a spreadsheet's #VALUE! and the like.
_EMPTY = "(?i)[-\u2013\u2014.?]*|null|nan|none|nil|n[/.]?[ad][.]?|<na>|#.*|[+-]?inf(inity)?"
_CURRENCY = (
    r"(?:US|CA|AU|HK|NZ|NT|MX|[ACRS])?[$¢£¥€฿₩₪₫₱₹₺₽円元]|USD|EUR|GB[PpX]|CHF|JPY|THB|CAD|AUD|INR|[SND][EOK]K|"
    r"BRL|CNY|CZK|HKD|HUF|IDR|ILS|KRW|MXN|MYR|NZD|PHP|PLN|RUB|SGD|TRY|TWD|VND|ZAR|RM|R[sp]\.?|kr\.?|zł|Kč|บาท|p$"
)
_SUFFIXES = {
    "k": 1e3,
    "tsd": 1e3,
    "m": 1e6,
    "mm": 1e6,
    "mn": 1e6,
    "mln": 1e6,
    "mio": 1e6,
    "b": 1e9,
    "bn": 1e9,
    "mrd": 1e9,
    "万": 1e4,
    "亿": 1e8,
}
_SUFFIX = rf"(?i)({'|'.join(_SUFFIXES)})\.?$"
_MARKS = {"point": (r"\.", ","), "comma": (",", r"\.")}  # patterns of the decimal mark and the thousands mark


def parse_numbers(columns: dict[int, "pd.Series[str]"], decimal: str | None, separator: str) -> dict[int, Floats]:
    """Each column's numbers, NaN where a cell is empty. The cells' index is their line in the file.

    A column's decimal mark is the user's `decimal`, or else the one that its own cells prove, or else the file's.
    """
    stripped = {column: _strip_units(cells) for column, cells in columns.items()}
    proven = {column: _proven_marks(digits) for column, (digits, _) in stripped.items()}
    in_file = {mark for marks in proven.values() for mark in marks}
    if not in_file and (separator != ";" or any(digits.str.match(r"\d{4}").any() for digits, _ in stripped.values())):
        # No cell settles it. Assume a point, unless a comma appears or semicolons suggest that 1.234 is a thousand.
        has_commas = any(digits.str.contains(",").any() for digits, _ in stripped.values())
        in_file = set() if has_commas else {"point"}
    numbers: dict[int, Floats] = {}
    for column, (digits, scale) in stripped.items():
        marks = [decimal] if decimal else proven[column] or list(in_file)
        if len(marks) > 1 and proven[column]:
            marks = marks[:1]  # the cells that use the rarer mark are reported below
        if len(marks) != 1 and (marked := digits.str.contains(r"[.,]")).any():
            line = int(marked.index[marked][0])
            raise Unreadable(
                f"{columns[column][line]!r} is ambiguous: no number shows whether that mark is decimal or for "
                f"thousands. {how_to_choose('decimal', 'point', 'comma')}",
                line,
            )
        numbers[column] = _to_floats(columns[column], digits, marks[0] if marks else "point") * scale
    return numbers


def refuse_lost_decimal_points(closes: list["pd.Series[str]"]) -> None:
    """A spreadsheet that expects a decimal comma opens 183.630005 as a whole number, and saves 183.630.005."""
    for cells in closes:
        if (regrouped := cells.str.fullmatch(r"\d{1,3}(\.\d{3}){2,}")).any():
            line = int(regrouped.index[regrouped][0])
            raise Unreadable(
                f"the close {cells[line]!r} looks like a number whose decimal point a spreadsheet has lost. Use the "
                'original download. If the close is right, give --decimal comma, or set decimal = "comma" in [data].',
                line,
            )


def splits_as_numbers(cells: "pd.Series[str]") -> "pd.Series[str]":
    """Splits written 4:1, 4/1 or 4-for-1, as plain numbers."""
    parts = cells.str.extract(r"^(\d+(?:\.\d+)?)\s*(?::|/|-?\s*for\s*-?)\s*(\d+(?:\.\d+)?)$").astype(float)
    return cells.mask(parts[0].notna(), (parts[0] / parts[1]).map("{:.12f}".format))


def _strip_units(cells: "pd.Series[str]") -> tuple["pd.Series[str]", Floats]:
    """Each cell without its currency, spaces and suffix, and what the suffix multiplies it by."""
    scale: Floats = np.ones(len(cells))
    if not cells.str.contains(r"[^0-9.,]|^\.+$").any():  # nothing to strip
        return cells, scale
    digits = cells.str.replace("\u2212", "-").str.replace(f"{_CURRENCY}|[ '\u2019]|^[+]", "", regex=True)
    digits = digits.mask(digits.str.fullmatch(_EMPTY), "")
    if digits.str.contains(_SUFFIX.replace("(?i)(", "(?i)(?:")).any():  # pandas warns of a capturing group here
        scale = digits.str.extract(_SUFFIX)[0].str.lower().map(_SUFFIXES).fillna(1).to_numpy(float)
        digits = digits.str.replace(_SUFFIX, "", regex=True)
    return digits, scale


def _proven_marks(digits: "pd.Series[str]") -> list[str]:
    """The decimal marks that some cell proves, the commoner first. 1,234 proves nothing; 1,23 and 1.234.567 do."""
    counts = {}
    for name, (mark, group) in _MARKS.items():
        proofs = (  # with examples for a decimal point
            rf"\d*{mark}(\d{{1,2}}|\d{{4,}})",  # 1.23 or 1.2345: a group has three digits
            rf"(0?|\d{{4,}}){mark}\d+",  # 0.123 or 1234.567: no first group looks so
            rf"\d*{mark}\d+[eE][+-]?\d+",  # 1.234e5
            rf"\d+({group}\d+)+{mark}\d+",  # 1,234.567: both marks
            rf"\d+({group}\d+)+{group}\d{{3}}",  # 1,234,567: the other mark comes twice
        )
        counts[name] = int(digits.str.fullmatch(f"-?({'|'.join(proofs)})").sum())
    return sorted((name for name in counts if counts[name]), key=lambda name: -counts[name])


def _to_floats(cells: "pd.Series[str]", digits: "pd.Series[str]", decimal: str) -> Floats:
    mark, group = _MARKS[decimal]
    whole = rf"\d+|\d{{1,3}}({group}\d{{2,3}})*{group}\d{{3}}"  # India groups by two: 12,34,567
    valid = digits.str.fullmatch(rf"(-?(({whole})({mark}\d*)?|{mark}\d+)([eE][+-]?\d+)?)?")
    if not valid.all():
        line = int(valid.index[~valid][0])
        raise Unreadable(f"{cells[line][:40]!r} is not a number with a decimal {decimal}. Correct or empty it.", line)
    plain = digits.str.replace(group.removeprefix("\\"), "").str.replace(",", ".")
    return plain.mask(plain == "", "nan").astype("float64[pyarrow]").to_numpy(float, na_value=np.nan)
