"""Errors, sorted by the reaction that they call for."""

from collections.abc import Iterable
from difflib import get_close_matches


class BotError(Exception):
    """An expected failure. Its message names the cause and the cure, and is shown without a traceback."""

    exit_status = 1


class BadInput(BotError):
    """The user must change something: trying again will not help."""

    exit_status = 2


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest spelling, or else the choices."""
    known = sorted(choices)
    if nearest := get_close_matches(word, known, n=1):
        return f"Did you mean '{nearest[0]}'?"
    return f"Choose from: {short_list(known, 20)}." if known else ""


def short_list(names: Iterable[str], most: int = 5) -> str:
    """The first few names, for a message: "A, B, C, D, E and 495 more"."""
    listed = list(names)
    rest = f" and {len(listed) - most} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + rest
