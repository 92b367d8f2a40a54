"""The one way to bars: refresh them from the source, and load them cut at the clock's time."""

from collections.abc import Sequence
from datetime import date, timedelta

import numpy as np
import pyarrow.csv

from bot.core.clock import Clock
from bot.core.config import Config
from bot.core.errors import BadInput
from bot.core.workspace import Workspace
from bot.market.bars import FIELDS, Bars
from bot.market.calendar import load_calendar

SETTLE_TIME = timedelta(minutes=20)


class Market:
    def __init__(self, workspace: Workspace, config: Config, clock: Clock) -> None:
        self.calendar = load_calendar(config.data.calendar, workspace.cache)
        self._config, self._clock = config, clock
        self._folder = workspace.root / config.data.path

    def last_complete_day(self) -> date:
        return self.calendar.last_closed(self._clock.now() - SETTLE_TIME)

    def _files(self):
        return {path.name.removesuffix(".gz").removesuffix(".csv"): path for path in self._folder.glob("*.csv*")}

    def symbols(self) -> tuple[str, ...]:
        return self._config.symbols or tuple(sorted(self._files()))

    def refresh(self, symbols: Sequence[str], required: Sequence[str] = ()) -> dict[str, str]:
        files = self._files()
        if unknown := [symbol for symbol in required if symbol not in files]:
            raise BadInput(f"{self._folder} has no file for {unknown[0]}.")
        return {symbol: "no file" for symbol in symbols if symbol not in files}

    def load(self, symbols: Sequence[str], since: date | None = None, until: date | None = None) -> Bars:
        files = self._files()
        tables = {symbol: pyarrow.csv.read_csv(files[symbol]) for symbol in symbols if symbol in files}
        days = {symbol: table["Date"].to_numpy() for symbol, table in tables.items()}
        first = max(min((each[0].item() for each in days.values()), default=date.max), since or date.min)
        last = until or max((each[-1].item() for each in days.values()), default=date(2000, 1, 1))
        last = min(last, self.last_complete_day())
        dates = self.calendar.sessions(min(first, last + timedelta(days=1)), last)
        values = np.full((len(FIELDS), len(dates), len(symbols)), np.nan)
        for symbol, table in tables.items():
            _, rows, own = np.intersect1d(dates, days[symbol], return_indices=True)
            for field, name in enumerate(("Open", "High", "Low", "Close", "Adj Close", "Volume")):
                column = table[name if name in table.column_names else "Close"]
                values[field, rows, symbols.index(symbol)] = column.to_numpy()[own]
        return Bars(dates, tuple(symbols), *values)
