"""Walk-forward forecasts: one model's forecasts over past days, retrained on the way by the service's rules.

Unlike the service, which keeps its last good model, a walk raises BotError if every fit of a retraining fails.
"""

from collections.abc import Sequence
from copy import copy

from bot.core.formats import Format
from bot.forecast.forecasts import ARRAYS, Forecasts
from bot.forecast.lifecycle.array_store import ArrayStore
from bot.forecast.lifecycle.fitting import FitRequest, Fitter
from bot.forecast.lifecycle.model_workers import ForecastSpan, ModelWorkers
from bot.forecast.lifecycle.retraining import Retrainer
from bot.forecast.models.estimator import Fitted
from bot.market.bars import Bars

# The description is the list of notes. The arrays are those of `Forecasts`, with its `columns` beside them.
WALK_FORMAT = Format("A file of cached forecasts")


class WalkForward:
    """One walk over `rows`. Its result is cached in `store` under `key`, so that the next backtest costs little."""

    def __init__(self, retrainer: Retrainer, rows: range, retrain_days: int, store: ArrayStore, key: str) -> None:
        self._retrainer = retrainer
        self._rows = rows
        self._retrain_days = retrain_days
        self._store, self._key = store, key
        self.notes: list[str] = []  # on skipped symbols, failures and refused models
        self._cached_arrays: Fitted = {}
        if stored := store.read(key):
            self.notes, self._cached_arrays = stored

    def expected_requests(self) -> list[FitRequest]:
        """The fits that the walk will probably ask for, so that they can all be trained in parallel beforehand.

        They come from a dry run in which every new model is accepted. The schedule hardly depends on that.
        """
        if self._cached_arrays:
            return []
        dry_run, requests = copy(self._retrainer), []
        for row in self._rows:
            if request := dry_run.training_due(row, self._retrain_days):
                requests.append(request)
                dry_run.put_in_service(request, (), row)
        return requests

    def forecasts(self, fitter: Fitter, workers: ModelWorkers, bars: Bars, symbols: Sequence[str]) -> Forecasts:
        dates = bars.dates[self._rows.start :]
        if cached := self._cached_arrays:
            columns = {name: values for name, values in cached.items() if name not in ARRAYS}
            return Forecasts(dates, tuple(symbols), **{name: cached[name] for name in ARRAYS}, columns=columns)
        spans, any_failed = self._walk(fitter)
        forecasts = Forecasts.joined(dates, symbols, workers.forecast(bars, spans))
        self.notes += self._retrainer.readiness.notes_on_skipped(symbols, self._rows.stop - 1)
        if not any_failed:  # a failure, such as running out of time, may not happen again
            arrays = {name: getattr(forecasts, name) for name in ARRAYS}
            self._store.write(self._key, self.notes, {**arrays, **forecasts.columns})
        return forecasts

    def _walk(self, fitter: Fitter) -> tuple[list[ForecastSpan], bool]:
        """Retrain day by day. Returns the rows on which each fit was in service, and whether any fit failed."""
        starts, fits_in_service, any_failed = [], [], False
        for row in self._rows:
            if request := self._retrainer.training_due(row, self._retrain_days):
                result = fitter.fit([request])[0].require_fits()
                any_failed |= bool(result.problems)
                self.notes += self._retrainer.review(request, result, row)
                starts.append(row)
                fits_in_service.append(self._retrainer.fits)
        stops = [*starts[1:], self._rows.stop]
        periods = zip(fits_in_service, starts, stops, strict=False)
        return [ForecastSpan(fit, start, stop) for fits, start, stop in periods for fit in fits], any_failed
