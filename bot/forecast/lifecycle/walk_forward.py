"""One model's forecasts over past days, as the service would have made them."""

from collections.abc import Sequence
from copy import copy

from bot.forecast.forecasts import ARRAYS, Forecasts
from bot.forecast.lifecycle.fit_store import Fit, FitStore
from bot.forecast.lifecycle.fitting import FitRequest, Fitter, Workers
from bot.forecast.lifecycle.retraining import Retrainer
from bot.market.bars import Bars


class WalkForward:
    """The result is kept in `store` under `key`, so that trying another strategy on the same days costs little."""

    def __init__(self, post: Retrainer, rows: range, retrain_days: int, store: FitStore, key: str) -> None:
        self._post = post
        self._rows = rows
        self._retrain_days = retrain_days
        self._store, self._key = store, key
        stored = store.read(key)
        self.notes: list[str] = stored[0] if stored else []
        self._arrays = stored[1] if stored else {}

    def requests(self) -> list[FitRequest]:
        """The schedule hardly depends on the outcomes, so a rehearsal of it lets all fits run side by side."""
        post, requests = copy(self._post), []
        for row in () if self._arrays else self._rows:
            if request := post.due(row, self._retrain_days):
                requests.append(request)
                post.appoint(request, (), row)
        return requests

    def forecasts(self, fitter: Fitter, workers: Workers, bars: Bars, symbols: Sequence[str]) -> Forecasts:
        dates = bars.dates[self._rows.start :]
        if self._arrays:
            columns = {name: values for name, values in self._arrays.items() if name not in ARRAYS}
            return Forecasts(dates, tuple(symbols), **{name: self._arrays[name] for name in ARRAYS}, columns=columns)
        terms, whole = self._terms(fitter)
        made = Forecasts.joined(dates, symbols, workers.forecast(bars, terms))
        self.notes += self._post.readiness.skipped(symbols, self._rows.stop - 1)
        if whole:
            self._store.write(self._key, self.notes, {**{name: getattr(made, name) for name in ARRAYS}, **made.columns})
        return made

    def _terms(self, fitter: Fitter) -> tuple[list[tuple[Fit, int, int]], bool]:
        """Each fit that serves, with the rows on which its term starts and stops; and whether no training failed."""
        starts, whole = [], True
        for row in self._rows:
            if request := self._post.due(row, self._retrain_days):
                outcome = fitter.fit([request])[0].usable()
                whole &= not outcome.problems
                self.notes += self._post.consider(request, outcome, row)
                starts.append((row, self._post.fits))
        stops = [*(row for row, _ in starts[1:]), self._rows.stop]
        return [(fit, start, stop) for (start, fits), stop in zip(starts, stops, strict=False) for fit in fits], whole
