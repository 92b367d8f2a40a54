"""What the user may have to say about a file, and how the reader asks for it."""

from dataclasses import dataclass
from zoneinfo import ZoneInfo


@dataclass(frozen=True)
class FileFormat:
    """What a file may not show by itself. None leaves it to be worked out from the file."""

    zone: ZoneInfo  # the exchange's, for timestamps
    dates: str | None = None  # day-first | month-first
    decimal: str | None = None  # point | comma


class Unreadable(Exception):
    """A file cannot be read. The message has the cause and the cure; `PriceFile` adds the name. Lines count from 1."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(f"line {line}: {message}" if line else message)


def how_to_choose(option: str, one: str, other: str) -> str:
    """The sentence that ends a message about an ambiguous file."""
    return f'Give `data import` --{option} {one} or --{option} {other}, or set {option} = "{one}" under [data].'
