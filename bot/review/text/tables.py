"""Rows as text, CSV and JSON. Text from outside stays text in each."""

import csv
import io
import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from typing import Any, NamedTuple

Row = dict[str, Any]
Rows = Sequence[Mapping[str, Any]]
Formats = Mapping[str, str]  # a format spec by column, such as ".1%"

MONEY = "z,.2f"
GAIN = "+z,.2f"
SHARE = "z.1%"
RETURN = "+z.2%"

# Control characters, and those that reverse the direction of what follows.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]+")
_FORMULA = re.compile(r"\s*[=+\-@]")


class Column(NamedTuple):
    name: str
    cells: list[str]
    is_numeric: bool


def printable(text: str) -> str:
    """One line that cannot steer a terminal."""
    return text if text.isprintable() else _UNPRINTABLE.sub(" ", text)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def heading_of(column: str) -> str:
    """A column's name as a document's heading."""
    return {"pnl": "P&L", "p_up": "P(up)", "about": "value, about"}.get(
        column, column.replace("_pct", " %").replace("_", " ")
    )


def plain(value: Any) -> Any:
    """A value as JSON has it: a Python number, None for NaN, and ISO text for a date."""
    if value is None or type(value) is str:
        return value
    if type(value) is not float and hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    if isinstance(value, dict):
        return {key: plain(each) for key, each in value.items()}
    return value.isoformat() if isinstance(value, date) else value


def _by_column(rows: Rows) -> dict[str, list[Any]]:
    names = dict.fromkeys(name for keys in dict.fromkeys(map(tuple, rows)) for name in keys)
    return {name: [plain(row.get(name)) for row in rows] for name in names}


def without_empty(rows: Sequence[Row], rare: Sequence[str] = ()) -> list[Row]:
    """Drop the columns that are blank in every row, and those of `rare` that are zero in every row."""
    names = [
        name
        for name in (rows[0] if rows else ())
        if any(plain(row[name]) not in ((0,) if name in rare else (None, "")) for row in rows)
    ]
    return [{name: row[name] for name in names} for row in rows]


def formatted(rows: Rows, formats: Formats | None = None) -> list[Column]:
    """Cells for a person to read. A column of floats without a format gets decimals that suit its size."""
    columns = []
    for name, values in _by_column(rows).items():
        numbers = [value for value in values if type(value) in (int, float)]
        spec = (formats or {}).get(name) or _default_format(numbers)
        cells = [format(value, spec) if type(value) in (int, float) else _words(value) for value in values]
        if spec.startswith("+"):
            cells = [cell if cell.strip("+0.%") else cell[1:] for cell in cells]
        columns.append(Column(printable(name), cells, bool(numbers)))
    return columns


def _default_format(numbers: Sequence[float]) -> str:
    sizes = [abs(number) for number in numbers if number]
    if all(type(number) is int for number in numbers):
        return "d" if max(sizes, default=0) < 10_000 else ",d"
    if min(sizes, default=1) >= 1:
        return MONEY
    return "z,.4f" if max(sizes) >= 0.01 else ".3g"


def _words(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return ", ".join(map(_words, value))
    return "" if value is None else printable(str(value))


def padded(columns: Sequence[Column]) -> list[list[str]]:
    """Each column's heading and cells at one width, with numbers to the right."""
    result = []
    for name, cells, is_numeric in columns:
        width, justify = max(map(len, [name, *cells])), str.rjust if is_numeric else str.ljust
        result.append([justify(cell, width) for cell in (name, *cells)])
    return result


def to_lines(rows: Rows, formats: Formats | None = None) -> list[str]:
    """A heading, then a line for each row, however long."""
    return ["  ".join(cells).rstrip() for cells in zip(*padded(formatted(rows, formats)), strict=True)]


def to_json(rows: Rows) -> str:
    columns = _by_column(rows)
    objects = [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
    return json.dumps(objects, default=str)


def csv_cell(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula, unless an apostrophe comes first."""
    if isinstance(value, list | dict):
        return json.dumps(value, default=str)
    if isinstance(value, str):
        return "'" * bool(_FORMULA.match(text := printable(value))) + text
    return value


def csv_lines(rows: Iterable[Iterable[Any]]) -> str:
    """From values that are already plain and safe."""
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(rows)
    return buffer.getvalue()


def to_csv(rows: Rows, heading: Sequence[str] = ()) -> str:
    """`heading` names the columns of a table that has no rows."""
    columns = _by_column(rows) or {name: [] for name in heading}
    cells = (map(csv_cell, [name, *values]) for name, values in columns.items())
    return csv_lines(zip(*cells, strict=True))
