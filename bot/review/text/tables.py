"""Rows as aligned text, CSV and JSON. Text from outside stays text in each."""

import csv
import io
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from bot.review.views.rows import Rows, plain
from bot.review.wording import MONEY

Formats = Mapping[str, str]  # a format spec by column, such as ".1%"

# Control characters, and those that reverse the direction of what follows.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]+")
_FORMULA = re.compile(r"\s*[=+\-@]")


class Column(NamedTuple):
    """A column of a table, with its values already written out."""

    name: str
    cells: list[str]
    is_numeric: bool


def printable(text: str) -> str:
    """The text on one line, without the control characters that could steer a terminal."""
    return text if text.isprintable() else _UNPRINTABLE.sub(" ", text)


def _by_column(rows: Rows) -> dict[str, list[Any]]:
    """Plain values by column name, with None where a row lacks a column that another has."""
    layouts = dict.fromkeys(map(tuple, rows))  # each distinct list of names; mostly there is just one
    names = dict.fromkeys(name for layout in layouts for name in layout)
    return {name: [plain(row.get(name)) for row in rows] for name in names}


def formatted(rows: Rows, formats: Formats | None = None) -> list[Column]:
    """Cells for a person to read. A column of floats without a format gets decimals that suit its size."""
    columns = []
    for name, values in _by_column(rows).items():
        numbers = [value for value in values if type(value) in (int, float)]
        spec = (formats or {}).get(name) or _default_format(numbers)
        cells = [format(value, spec) if type(value) in (int, float) else _words(value) for value in values]
        if spec.startswith("+"):  # zero is shown without a sign
            cells = [cell if cell.strip("+0.%") else cell[1:] for cell in cells]
        columns.append(Column(printable(name), cells, bool(numbers)))
    return columns


def _default_format(numbers: Sequence[float]) -> str:
    """Small integers may be years, so they get no comma. Floats get more decimals the smaller they are."""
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
    """A value made safe for CSV. Text that starts like a formula gets an apostrophe, or a spreadsheet would run it."""
    if isinstance(value, list | dict):
        return json.dumps(value, default=str)
    if isinstance(value, str):
        text = printable(value)
        return f"'{text}" if _FORMULA.match(text) else text
    return value


def csv_lines(rows: Iterable[Iterable[Any]]) -> str:
    """CSV from values that have been through `csv_cell`."""
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(rows)
    return buffer.getvalue()


def to_csv(rows: Rows, heading: Sequence[str] = ()) -> str:
    """`heading` names the columns of a table that has no rows."""
    columns = _by_column(rows) or {name: [] for name in heading}
    cells = (map(csv_cell, [name, *values]) for name, values in columns.items())
    return csv_lines(zip(*cells, strict=True))
