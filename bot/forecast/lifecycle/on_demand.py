"""Models on request: train them on chosen bars, and give one symbol's price path."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import numpy as np

from bot.core.arrays import Floats
from bot.core.errors import BadInput, some
from bot.core.workspace import Workspace
from bot.forecast.forecasts import LEVELS, Forecasts
from bot.forecast.inputs.series import has_bar
from bot.forecast.lifecycle.fit_store import Fit
from bot.forecast.lifecycle.fitting import Progress
from bot.forecast.lifecycle.manager import ModelManager, ServedModel
from bot.forecast.lifecycle.retraining import code_of
from bot.forecast.lifecycle.train_log import TrainLog
from bot.forecast.scoring.scorecard import realised_returns
from bot.market.bars import Bars
from bot.market.market import Market

Row = dict[str, Any]
ERROR_DAYS = 250
LEAST_UNSEEN_DAYS = 40
BAND = {"low_80": 0.10, "high_80": 0.90}


@dataclass(frozen=True)
class OnDemandModels:
    workspace: Workspace
    market: Market
    models: ModelManager
    advance: Progress
    notes: list[str]  # collects what the user should be told

    def train(
        self, names: Sequence[str], symbols: Sequence[str], first: date | None, last: date | None, refresh: bool
    ) -> list[Row]:
        if first and last and first > last:
            raise BadInput(f"--from {first} is after --to {last}. Swap them.")
        stored = self._bars(names, symbols)
        bars = stored.since(first or date.min).until(last or date.max)
        fitted = self.models.fit(names, bars, symbols, self.advance, refresh)
        self.notes.extend(self.models.notes)
        for name, (model, _) in fitted.items():
            TrainLog(self.workspace, name).remember(replace(model, trained_on=stored.last_day))
        return [
            {
                "model": name,
                "model_id": model.model_id,
                "symbols": sum(len(fit.symbols) for fit in outcome.fits),
                "from": bars.dates[0].item(),
                "trained_until": model.trained_until,
                "status": "cached" if outcome.cached else "trained",
            }
            for name, (model, outcome) in fitted.items()
        ]

    def predict(self, name: str, symbol: str, days: int | None, in_service: Mapping[str, ServedModel]) -> list[Row]:
        members = self.models.catalog.trainable([name])
        reach = max(self.models.spec(member, symbol).horizon for member in members)
        if days and days > reach:
            raise BadInput(
                f"{name} forecasts no further than day {reach}. Ask for --days {reach}, or raise its horizon."
            )
        bars = self._bars([name], [symbol])
        last = int(has_bar(bars)[:, 0].nonzero()[0][-1])
        bars = bars.rows(None, last + 1)
        fits = {member: self._newest(member, symbol, bars.last_day, in_service.get(member)) for member in members}
        if untrained := [member for member, fit in fits.items() if fit is None]:
            fits |= self._fit_now(untrained, symbol, bars)
        found = {member: fit for member, fit in fits.items() if fit}
        # A pooled model reads all of its symbols, as a market.
        others = (each for fit in found.values() for each in fit.symbols)
        read = tuple(dict.fromkeys([*bars.symbols, *others]))
        self.market.refresh(read[len(bars.symbols) :])
        bars = self.market.load(read, until=bars.last_day)
        last = len(bars.dates) - 1

        def forecast(start: int) -> Forecasts:
            made = {member: self.models.forecast([fit], bars, [symbol], start) for member, fit in found.items()}
            return self.models.with_ensembles([name], made)[name]

        trained_until = max(fit.trained_until for fit in found.values())
        cut = bars.row(trained_until)
        unseen = last - cut >= LEAST_UNSEEN_DAYS
        # A user's forecaster may count on the bars that it needs to be trained, as it has them in service.
        needed = max((fit.spec.min_days for fit in found.values() if fit.spec.kind == "custom"), default=1)
        ready = int(has_bar(bars)[:, 0].nonzero()[0][:needed][-1])
        start = max(last - ERROR_DAYS, cut if unseen else 0, ready)
        today, past = forecast(last), forecast(start)
        said = today.answered[0, 0, :days]
        if not said.any():
            raise BadInput(
                f"{name} has no forecast for {symbol} on {bars.last_day}. See `paperbot data show {symbol}`."
            )
        return [
            {"symbol": symbol, "model": name, "made_on": bars.last_day, "horizon": horizon}
            | {"target_date": self.market.calendar.shift(bars.last_day, horizon)}
            | _prices(today, float(bars.close[-1, 0]), horizon)
            | _errors(past, bars.adj_close[start:, 0], horizon)
            | {"error_on": "unseen days" if unseen else "training days", "trained_until": trained_until}
            for horizon in (np.flatnonzero(said) + 1).tolist()
        ]

    def _bars(self, names: Sequence[str], symbols: Sequence[str]) -> Bars:
        """Refreshed, with `symbols` first."""
        needed = tuple(dict.fromkeys([*symbols, *self.models.extra_symbols(names)]))
        problems = self.market.refresh(needed, required=needed)
        self.notes.extend(f"{symbol}: {why}" for symbol, why in problems.items())
        bars = self.market.load(needed)
        if not has_bar(bars)[:, : len(symbols)].any():
            cause = next(iter(problems.values()), "See `paperbot data check`.")
            raise BadInput(f"There are no bars for {some(symbols)} up to {self.market.last_complete_day()}. {cause}")
        return bars

    def _newest(self, name: str, symbol: str, day: date, serving: ServedModel | None) -> Fit | None:
        """The latest young fit, by `train` or the service, that has today's settings and code and covers `symbol`."""
        dated = TrainLog(self.workspace, name).dated() + ([(self.models.saved_at(serving), serving)] if serving else [])
        oldest = self.market.calendar.number(day) - self.models.workers.config.forecast.max_age_days
        spec = self.models.spec(name, symbol)
        for _, model in sorted(dated, key=lambda pair: -pair[0]):
            if model.code == code_of(spec) and self.market.calendar.number(model.trained_on) >= oldest:
                for fit in self.models.load(name, model):
                    if symbol in fit.symbols and fit.spec == spec and fit.trained_until <= day:
                        return fit
        return None

    def _fit_now(self, names: Sequence[str], symbol: str, bars: Bars) -> dict[str, Fit]:
        """Fit `symbol` as `train` would, with the configured symbols that share its model."""
        self.models.check_history(names, bars, [symbol])
        configured = (*self.market.symbols(), symbol)
        teams: dict[tuple[str, ...], list[str]] = {}
        for name in names:
            team = next(team for _, team in self.models.catalog.fit_groups(name, configured) if symbol in team)
            teams.setdefault(team, []).append(name)
        fits: dict[str, Fit] = {}
        for team, sharing in teams.items():
            fitted = self.models.fit(sharing, self._bars(sharing, team).until(bars.last_day), team, self.advance)
            fits |= {name: outcome.fits[0] for name, (_, outcome) in fitted.items()}
        return fits


def _prices(made: Forecasts, close: float, horizon: int) -> Row:
    def price(log_return: Any) -> float:
        return close * float(np.exp(float(log_return)))

    today = (0, 0, horizon - 1)
    return (
        {"last_close": close, "predicted_close": price(made.expected_return[today])}
        | {f"predicted_{column}": price(values[today]) for column, values in made.columns.items()}
        | {name: price(made.quantiles[today][LEVELS.searchsorted(level)]) for name, level in BAND.items()}
        | {"p_up": float(made.p_up[today])}
    )


def _errors(made: Forecasts, closes: Floats, horizon: int) -> Row:
    """Mean absolute errors as shares of the price, and hit rates, each beside its baseline on the same days."""
    realised = realised_returns(closes, horizon)
    expected, p_up = made.expected_return[:, 0, horizon - 1], made.p_up[:, 0, horizon - 1]
    priced, called = np.isfinite(realised + expected), np.isfinite(realised + p_up) & (realised != 0)
    figures = {
        "past_error": np.abs(np.expm1(expected - realised))[priced],
        "no_change_error": np.abs(np.expm1(-realised))[priced],
        "hit_rate": ((p_up > 0.5) == (realised > 0))[called],
        "always_up": (realised > 0)[called],
    }
    means = {name: float(values.mean()) if len(values) else None for name, values in figures.items()}
    return means | {"error_days": int((priced | called).sum())}
