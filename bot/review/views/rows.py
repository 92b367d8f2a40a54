"""The plain data that views return: rows, and sections of rows and sentences."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

Row = dict[str, Any]  # a value by column name
Rows = Sequence[Mapping[str, Any]]


@dataclass(frozen=True)
class Section:
    """A table with the sentences around it. One with nothing but a title is false, and is not shown."""

    title: str
    lead: str = ""
    rows: Sequence[Row] = ()
    notes: Sequence[str] = ()

    def __bool__(self) -> bool:
        return bool(self.lead or self.rows or self.notes)


@dataclass(frozen=True)
class Digest:
    """A day for its reader: the short answers by question, and then the detail."""

    title: str
    answers: dict[str, str]
    sections: list[Section]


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


def without_empty(rows: Sequence[Row], rare: Sequence[str] = ()) -> list[Row]:
    """Drop the columns that are blank in every row, and those of `rare` that are zero in every row."""

    def is_empty(name: str) -> bool:
        nothing = (0,) if name in rare else (None, "")
        return all(plain(row[name]) in nothing for row in rows)

    return without_columns(rows, [name for name in rows[0] if is_empty(name)]) if rows else []


def without_columns(rows: Sequence[Row], names: Sequence[str]) -> list[Row]:
    return [{name: value for name, value in row.items() if name not in names} for row in rows]
