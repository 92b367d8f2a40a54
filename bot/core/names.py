"""One spelling for symbols, and names that are safe as file names."""

import re

_SYMBOL = re.compile(r"\^?[A-Z0-9][A-Z0-9.&=_-]{0,23}")
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,63}")


def canonical_symbol(text: str) -> str:
    """Upper case, with a share class after a dot: `brk-b` is `BRK.B`. Raises ValueError if it is not a symbol."""
    symbol = re.sub(r"[-/]([A-Z])$", r".\1", text.strip().upper())
    if not _SYMBOL.fullmatch(symbol):
        raise ValueError(f"{text!r} is not a symbol. Write each one like AAPL, BRK.B or PTT.BK.")
    return symbol


def plain_name(text: str) -> str:
    """The name of a strategy, book or model. Raises ValueError for one that could not be a file's name."""
    if not _NAME.fullmatch(text):
        raise ValueError(f"{text!r} is not a name. Start with a letter, and use letters, digits, '_' and '-'.")
    return text
