"""When the model in service is retrained, and whether the new one replaces it. The service and backtests share this.

Scheduled retraining is a champion/challenger test. The model in service is the champion. The challenger trains on all
but the newest days, and both forecast those. A few days cannot show that one is better, so the fresher challenger takes
over unless it is clearly worse. When the champion is missing or out of date, there is no test.
"""

from collections.abc import Sequence
from dataclasses import asdict, replace
from datetime import date

from bot.core.errors import BotError
from bot.forecast.forecasts import Forecasts
from bot.forecast.lifecycle import tasks
from bot.forecast.lifecycle.fit_store import Fit, digest
from bot.forecast.lifecycle.fitting import METHOD_VERSION, FitRequest, FitResult
from bot.forecast.lifecycle.model_workers import ForecastSpan, ModelWorkers
from bot.forecast.lifecycle.readiness import HistoryCheck
from bot.forecast.lifecycle.served_model import ServedModel, source_digest
from bot.forecast.models.catalog import Catalog
from bot.forecast.scoring.losses import daily_losses
from bot.market.bars import Bars
from bot.market.calendar import Calendar

TEST_DAYS = 10  # the newest days, which a challenger leaves out to be tested on; the next one learns from them
MIN_TEST_DAYS = 5
# A challenger is clearly worse if its total loss is over this many times the champion's, and its loss is the higher on
# at least this share of the days.
WORSE_LOSS_RATIO = 1.1
WORSE_SHARE_OF_DAYS = 0.8


class Retrainer:
    """Holds one model's `serving` record and `fits`, and applies the rules of retraining to them.

    For each day, which is a `row` of `bars`: ask `training_due`, train what it requests, and hand that to `review`.
    """

    def __init__(
        self,
        name: str,
        symbols: Sequence[str],
        bars: Bars,
        catalog: Catalog,
        calendar: Calendar,
        workers: ModelWorkers,
    ) -> None:
        self.name = name
        self.serving: ServedModel | None = None
        self.fits: tuple[Fit, ...] = ()
        self.readiness = HistoryCheck(catalog, name, bars, symbols)
        groups = [(asdict(spec), group) for spec, group in catalog.fit_groups(name, symbols)]
        self.settings_digest = digest(METHOD_VERSION, groups)
        self.source_digest = source_digest(catalog.spec(name))
        self.max_age = workers.config.forecast.max_age_days
        self._bars = bars
        self._calendar = calendar
        self._workers = workers

    def expired(self, row: int) -> bool:
        """Whether the model in service is too old to forecast with."""
        return self.serving is not None and self._age(self.serving.trained_on, row) > self.max_age

    def training_due(self, row: int, retrain_days: int) -> FitRequest | None:
        """The training that this day calls for. A challenger's request ends TEST_DAYS before the day."""
        until = self._day(row)
        if self.serving and self._is_up_to_date(self.serving, row):
            # Periods are fixed blocks of the exchange's trading days, so the service and a backtest retrain together.
            period = self._calendar.number(until) // retrain_days
            if period == self._calendar.number(self.serving.reviewed_on) // retrain_days:
                return None
            until = self._calendar.shift(until, -TEST_DAYS)
        ready = self.readiness.ready_symbols(row)
        return FitRequest(self.name, ready, until) if ready else None

    def review(self, request: FitRequest, result: FitResult, row: int) -> list[str]:
        """Put the new model in service, unless it failed or is clearly worse. Returns notes on what went wrong."""
        notes = list(result.problems)
        if not result.fits:
            return notes
        is_challenger = request.until < self._day(row)
        if self.serving and is_challenger:
            first_unseen = self._bars.row(max(request.until, self.serving.trained_until))
            if reason := self._reason_to_refuse(result.fits, first_unseen, row):
                self.serving = replace(self.serving, reviewed_on=self._day(row))
                return [*notes, f"{self.name}: the new model of {self._day(row)} was refused: {reason}"]
        # Symbols whose training failed keep their old fit, if it is young enough.
        failed = set(request.symbols).difference(*(fit.symbols for fit in result.fits))
        young = [fit for fit in self.fits if self._age(fit.trained_until, row) <= self.max_age // 2]
        kept = [fit for fit in young if failed.issuperset(fit.symbols)]
        self.put_in_service(request, [*result.fits, *kept], row)
        return notes

    def put_in_service(self, request: FitRequest, fits: Sequence[Fit], row: int) -> None:
        """Make `fits` the champion, with no test."""
        first_rows = [tasks.first_row_read(fit.spec.warm_up, self._bars, fit.trained_until, row) for fit in fits]
        keys = tuple(fit.key for fit in fits)
        self.fits = tuple(fits)
        self.serving = ServedModel(
            model_id=model_id(self.name, keys),
            trained_until=max((fit.trained_until for fit in fits), default=request.until),
            trained_on=self._day(row),
            reviewed_on=self._day(row),
            reads_from=self._day(min(first_rows, default=0)),
            settings_digest=self.settings_digest,
            waiting_symbols=tuple(sorted(self.readiness.bars_needed.keys() - set(request.symbols))),
            fit_keys=keys,
            source_digest=self.source_digest,
        )

    def _is_up_to_date(self, serving: ServedModel, row: int) -> bool:
        """Whether it has today's settings and symbols, is not too old, and skips no symbol that could now join."""
        return (
            serving.settings_digest == self.settings_digest
            and not self.expired(row)
            and not any(self.readiness.is_ready(symbol, row) for symbol in serving.waiting_symbols)
        )

    def _reason_to_refuse(self, challenger: Sequence[Fit], start: int, stop: int) -> str | None:
        """Compare the challenger with the champion on the rows `start:stop`. None if it may take over."""
        if stop - start < MIN_TEST_DAYS:
            return None
        try:
            challenger_forecasts = self._forecasts(challenger, start, stop)
        except BotError as error:
            return f"it cannot forecast: {error}"
        try:
            champion_forecasts = self._forecasts(self.fits, start, stop)
        except BotError:
            return None
        new, old = daily_losses(self._bars, challenger_forecasts, champion_forecasts)
        if len(new) < MIN_TEST_DAYS:
            champion_alone, _ = daily_losses(self._bars, champion_forecasts, champion_forecasts)
            if len(champion_alone) >= MIN_TEST_DAYS:
                return "it gives no forecasts where the one in service does"
            return None
        if new.sum() <= WORSE_LOSS_RATIO * old.sum() or (new > old).mean() < WORSE_SHARE_OF_DAYS:
            return None
        times = new.sum() / max(old.sum(), 1e-30)
        return f"on {len(new)} days that neither trained on, its loss was {times:.3g} times that of the one in service"

    def _forecasts(self, fits: Sequence[Fit], start: int, stop: int) -> Forecasts:
        pieces = self._workers.forecast(self._bars, [ForecastSpan(fit, start, stop) for fit in fits])
        return Forecasts.joined(self._bars.dates[start:stop], tuple(self.readiness.bars_needed), pieces)

    def _day(self, row: int) -> date:
        day: date = self._bars.dates[row].item()
        return day

    def _age(self, day: date, row: int) -> int:
        """Trading days from `day` to `row`."""
        return self._calendar.number(self._day(row)) - self._calendar.number(day)


def model_id(name: str, parts: Sequence[str]) -> str:
    """Such as "lstm-3fa41c09be". `parts` are the keys of the model's fits, or the ids of an ensemble's members."""
    return f"{name}-{digest(parts)[:10]}"
