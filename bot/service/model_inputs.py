"""What the `train` and `forecast` steps both need: which models have work left tonight, and the bars for them."""

from collections.abc import Sequence

from bot.forecast.forecasts import BASELINE
from bot.market.bars import Bars
from bot.service.cycle import Cycle


class ModelInputs:
    def __init__(self, cycle: Cycle, models: Sequence[str]) -> None:
        """The baseline is always run too, since the others are scored against it. Raises BadInput for a bad model."""
        self._cycle, self._market, ledger = cycle, cycle.context.market, cycle.context.ledger
        self.names = cycle.models.with_members([*models, BASELINE])
        self.symbols = cycle.symbols
        self.extra_symbols = cycle.models.extra_symbols(self.names)
        self._all_symbols = tuple(dict.fromkeys([*self.symbols, *self.extra_symbols]))
        self.in_service = {name: model for name, model in ledger.models_in_service().items() if name in self.names}
        self.recorded: dict[str, set[str]] = {name: set() for name in self.names}  # symbols already forecast tonight
        for batch in ledger.forecasts.batches(cycle.day, cycle.day):
            self.recorded.setdefault(batch.model, set()).update(batch.symbols)

    def has_work_left(self) -> bool:
        """Whether a symbol with tonight's bar lacks a forecast of one of the models. None is ever made twice."""
        closes = self._cycle.bars.rows(-1, None).select(self.symbols).close[0]
        fresh = {symbol for symbol, close in zip(self.symbols, closes, strict=True) if close > 0}
        return not all(fresh <= self.recorded[name] for name in self.names)

    def recent_bars(self) -> Bars:
        """As far back as the models in service read."""
        loaded, since = self._cycle.bars, self._cycle.models.first_day_needed(self.in_service)
        if since and since >= loaded.dates[0].item() and set(self._all_symbols) <= set(loaded.symbols):
            return loaded.since(since).select(self._all_symbols)
        return self._market.load(self._all_symbols, since, self._cycle.day)

    def all_bars(self) -> Bars:
        return self._market.load(self._all_symbols, until=self._cycle.day)
