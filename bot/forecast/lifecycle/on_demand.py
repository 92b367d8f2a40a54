"""The work of `paperbot train` and `paperbot predict`. Neither changes the models in service."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from operator import itemgetter
from typing import Any

import numpy as np

from bot.core.arrays import Floats
from bot.core.errors import BadInput
from bot.core.progress import Progress
from bot.core.workspace import Workspace
from bot.forecast.forecasts import BAND_HIGH, BAND_LOW, Forecasts
from bot.forecast.inputs.series import has_bar
from bot.forecast.lifecycle.fit_store import Fit
from bot.forecast.lifecycle.manager import ModelManager
from bot.forecast.lifecycle.served_model import ServedModel, source_digest
from bot.forecast.lifecycle.train_log import TrainLog
from bot.forecast.scoring.scorecard import realised_returns
from bot.market.bars import Bars
from bot.market.market import Market

Row = dict[str, Any]
ERROR_DAYS = 250  # the most days that past errors are measured on
MIN_UNSEEN_DAYS = 40  # with this many days since training, errors are measured on those alone


@dataclass(frozen=True)
class OnDemandModels:
    """Each command is a method, which fetches the bars that it needs and returns the rows to print."""

    workspace: Workspace
    market: Market
    models: ModelManager
    advance: Progress
    notes: list[str]  # collects what the user should be told

    def train(
        self, names: Sequence[str], symbols: Sequence[str], first: date | None, last: date | None, refresh: bool
    ) -> list[Row]:
        """Train on the days from `first` to `last`, or load from the cache. A row for each model."""
        if first and last and first > last:
            raise BadInput(f"--from {first} is after --to {last}. Swap them.")
        stored = self._fresh_bars(names, symbols)
        bars = stored.since(first or date.min).until(last or date.max)
        fitted = self.models.fit(names, bars, symbols, self.advance, refresh)
        self.notes.extend(self.models.notes)
        for name, (model, _) in fitted.items():
            TrainLog(self.workspace, name).add(replace(model, trained_on=stored.last_day))
        return [
            {
                "model": name,
                "model_id": model.model_id,
                "symbols": sum(len(fit.symbols) for fit in result.fits),
                "from": bars.dates[0].item(),
                "trained_until": model.trained_until,
                "status": "cached" if result.cached else "trained",
            }
            for name, (model, result) in fitted.items()
        ]

    def predict(self, name: str, symbol: str, days: int | None, in_service: Mapping[str, ServedModel]) -> list[Row]:
        """A row for each day ahead of the symbol's last bar: the forecast prices, and the model's past errors."""
        members = self.models.catalog.trainable([name])
        max_horizon = max(self.models.spec(member, symbol).horizon for member in members)
        if days and days > max_horizon:
            raise BadInput(
                f"{name} forecasts no further than day {max_horizon}. "
                f"Ask for --days {max_horizon}, or raise its horizon."
            )
        bars = self._fresh_bars([name], [symbol])  # `symbol` is column 0, here and below
        fits = self._find_or_train(members, symbol, bars, in_service)
        bars = self._with_pooled_symbols(bars, fits.values())
        last = len(bars.dates) - 1

        def forecast(start: int) -> Forecasts:
            made = {member: self.models.forecast([fit], bars, [symbol], start) for member, fit in fits.items()}
            return self.models.with_ensembles([name], made)[name]

        trained_until = max(fit.trained_until for fit in fits.values())
        last_trained = bars.row(trained_until)
        on_unseen_days = last - last_trained >= MIN_UNSEEN_DAYS
        errors_from = max(last - ERROR_DAYS, last_trained if on_unseen_days else 0, _first_safe_row(bars, fits))
        today, past = forecast(last), forecast(errors_from)
        horizons = (np.flatnonzero(today.answered[0, 0, :days]) + 1).tolist()
        if not horizons:
            raise BadInput(
                f"{name} has no forecast for {symbol} on {bars.last_day}. See `paperbot data show {symbol}`."
            )
        return [
            {"symbol": symbol, "model": name, "made_on": bars.last_day, "horizon": horizon}
            | {"target_date": self.market.calendar.shift(bars.last_day, horizon)}
            | _forecast_prices(today, float(bars.close[-1, 0]), horizon)
            | _past_errors(past, bars.adj_close[errors_from:, 0], horizon)
            | {"error_on": "unseen days" if on_unseen_days else "training days", "trained_until": trained_until}
            for horizon in horizons
        ]

    def _fresh_bars(self, names: Sequence[str], symbols: Sequence[str]) -> Bars:
        """Up-to-date bars of `symbols`, and after them of the symbols that the models read as inputs."""
        extra = self.models.extra_symbols(names)
        bars, problems = self.market.refresh_and_load(symbols, extra, required=[*symbols, *extra])
        self.notes.extend(f"{symbol}: {why}" for symbol, why in problems.items())
        return bars

    def _with_pooled_symbols(self, bars: Bars, fits: Iterable[Fit]) -> Bars:
        """`bars`, and after them the other symbols of `fits`: a pooled network reads all of its symbols as a market."""
        symbols = tuple(dict.fromkeys([*bars.symbols, *(symbol for fit in fits for symbol in fit.symbols)]))
        self.market.refresh(symbols[len(bars.symbols) :])
        return self.market.load(symbols, until=bars.last_day)

    def _find_or_train(
        self, names: Sequence[str], symbol: str, bars: Bars, in_service: Mapping[str, ServedModel]
    ) -> dict[str, Fit]:
        """For each model, a fit that covers `symbol`."""
        fits = {name: self._newest_fit(name, symbol, bars.last_day, in_service.get(name)) for name in names}
        if untrained := [name for name, fit in fits.items() if fit is None]:
            fits |= self._train_for(untrained, symbol, bars)
        return {name: fit for name, fit in fits.items() if fit}

    def _newest_fit(self, name: str, symbol: str, day: date, serving: ServedModel | None) -> Fit | None:
        """The newest fit, by `train` or the service, that covers `symbol`, is not too old, and has today's settings."""
        candidates = TrainLog(self.workspace, name).entries()
        if serving:
            candidates.append((self.models.saved_at(serving), serving))
        day_number = self.market.calendar.number
        oldest = day_number(day) - self.models.workers.config.forecast.max_age_days
        spec = self.models.spec(name, symbol)
        for _, model in sorted(candidates, key=itemgetter(0), reverse=True):
            if model.source_digest == source_digest(spec) and day_number(model.trained_on) >= oldest:
                for fit in self.models.load(name, model):
                    if symbol in fit.symbols and fit.spec == spec and fit.trained_until <= day:
                        return fit
        return None

    def _train_for(self, names: Sequence[str], symbol: str, bars: Bars) -> dict[str, Fit]:
        """Train each model for `symbol` as `train` would: together with the configured symbols that share its fit."""
        self.models.check_history(names, bars, [symbol])
        configured = (*self.market.symbols(), symbol)
        names_by_group: dict[tuple[str, ...], list[str]] = {}
        for name in names:
            group = next(group for _, group in self.models.catalog.fit_groups(name, configured) if symbol in group)
            names_by_group.setdefault(group, []).append(name)
        fits: dict[str, Fit] = {}
        for group, group_names in names_by_group.items():
            group_bars = self._fresh_bars(group_names, group).until(bars.last_day)
            fitted = self.models.fit(group_names, group_bars, group, self.advance)
            fits |= {name: result.fits[0] for name, (_, result) in fitted.items()}
        return fits


def _first_safe_row(bars: Bars, fits: Mapping[str, Fit]) -> int:
    """The first row to forecast from. A user's forecaster may count on `min_days` bars, as it has them in service."""
    needed = max((fit.spec.min_days for fit in fits.values() if fit.spec.kind == "custom"), default=1)
    rows_with_bar = np.flatnonzero(has_bar(bars)[:, 0])
    return int(rows_with_bar[:needed][-1])


def _forecast_prices(forecasts: Forecasts, close: float, horizon: int) -> Row:
    """The forecasts of one day and symbol, with log returns turned into prices."""

    def price(log_return: Any) -> float:
        return close * float(np.exp(float(log_return)))

    at = (0, 0, horizon - 1)
    quantiles = forecasts.quantiles[at]
    return (
        {"last_close": close, "predicted_close": price(forecasts.expected_return[at])}
        | {f"predicted_{column}": price(values[at]) for column, values in forecasts.columns.items()}
        | {"low_80": price(quantiles[BAND_LOW]), "high_80": price(quantiles[BAND_HIGH])}
        | {"p_up": float(forecasts.p_up[at])}
    )


def _past_errors(forecasts: Forecasts, closes: Floats, horizon: int) -> Row:
    """Mean absolute errors as shares of the price, and hit rates, each beside its baseline on the same days.

    These hit rates leave out the days on which the price did not change. The scorecard counts such a day as no rise.
    """
    realised = realised_returns(closes, horizon)
    expected, p_up = forecasts.expected_return[:, 0, horizon - 1], forecasts.p_up[:, 0, horizon - 1]
    has_return = np.isfinite(realised + expected)
    has_direction = np.isfinite(realised + p_up) & (realised != 0)
    daily = {
        "past_error": np.abs(np.expm1(expected - realised))[has_return],
        "no_change_error": np.abs(np.expm1(-realised))[has_return],
        "hit_rate": ((p_up > 0.5) == (realised > 0))[has_direction],
        "always_up": (realised > 0)[has_direction],
    }
    means = {name: float(values.mean()) if len(values) else None for name, values in daily.items()}
    return means | {"error_days": int((has_return | has_direction).sum())}
