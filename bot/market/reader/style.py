"""What the user may have to say about a file, and how the reader asks for it."""

from dataclasses import dataclass
from zoneinfo import ZoneInfo


@dataclass(frozen=True)
class FileFormat:
    zone: ZoneInfo  # the exchange's, for time stamps
    dates: str | None = None  # day-first | month-first
    decimal: str | None = None  # point | comma


class Unreadable(Exception):
    """The cause and the cure, without the file's name. `line` counts from 1."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(f"line {line}: {message}" if line else message)


def how_to_choose(option: str, one: str, other: str) -> str:
    return f'Give `data import` --{option} {one} or --{option} {other}, or set {option} = "{one}" under [data].'
