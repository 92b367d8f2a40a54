"""Which symbols have enough history to train a model on."""

from collections.abc import Iterable, Sequence

import numpy as np

from bot.core.errors import short_list
from bot.forecast.inputs.series import has_bar
from bot.forecast.models.catalog import Catalog
from bot.market.bars import Bars

MOST_SYMBOLS_IN_NOTE = 20


def too_little_history_note(model: str, skipped: Iterable[str]) -> str:
    """The note that tells the user which symbols a model leaves out."""
    return f"{model} skips, for too little history: {short_list(skipped, MOST_SYMBOLS_IN_NOTE)}"


class HistoryCheck:
    """For one model, whether each symbol has enough bars to train on. A `row` of `bars` is the last day counted."""

    def __init__(self, catalog: Catalog, name: str, bars: Bars, symbols: Sequence[str]) -> None:
        self._name = name
        self.bars_needed = {
            symbol: spec.min_days for spec, group in catalog.fit_groups(name, symbols) for symbol in group
        }
        present = dict(zip(bars.symbols, has_bar(bars).T, strict=True))
        self._rows_with_bar = {symbol: present.get(symbol, np.empty(0)).nonzero()[0] for symbol in self.bars_needed}

    def bar_count(self, symbol: str, row: int) -> int:
        return int(self._rows_with_bar[symbol].searchsorted(row, side="right"))

    def is_ready(self, symbol: str, row: int) -> bool:
        rows, needed = self._rows_with_bar[symbol], self.bars_needed[symbol]
        return len(rows) >= needed and rows[needed - 1] <= row

    def ready_symbols(self, row: int) -> tuple[str, ...]:
        return tuple(symbol for symbol in self.bars_needed if self.is_ready(symbol, row))

    def notes_on_skipped(self, symbols: Sequence[str], row: int) -> list[str]:
        """One note that names those of `symbols` that are not ready, or no note if all are."""
        short = [each for each in symbols if not self.is_ready(each, row)]
        named = (f"{each} ({self.bar_count(each, row)} of the {self.bars_needed[each]} bars needed)" for each in short)
        return [too_little_history_note(self._name, named)] if short else []
