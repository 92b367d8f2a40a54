"""paperbot's public names, for strategy and forecaster files."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bot.market.bars import Bars

__all__ = ["Bars"]

# Loaded on first use, so that `paperbot --help` does not pay for NumPy and pydantic.
_HOMES = {
    "Bars": "bot.market.bars",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'bot' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
