"""When the model in service is replaced, and by what. The service and backtests share these rules."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from datetime import date

from bot.core.errors import BotError
from bot.forecast.forecasts import Forecasts
from bot.forecast.lifecycle import tasks
from bot.forecast.lifecycle.fit_store import Fit, digest
from bot.forecast.lifecycle.fitting import METHOD, FitRequest, FitResult, HistoryCheck, Workers
from bot.forecast.models.catalog import Catalog, ModelSpec
from bot.forecast.scoring.losses import daily_losses
from bot.market.bars import Bars
from bot.market.calendar import Calendar

TRIAL_DAYS = 10  # a replacement leaves out the newest days, to be judged on them; the next one learns from them
LEAST_TRIAL_DAYS = 5
CLEARLY_WORSE = 1.1  # times the loss of the model in service, in all
MOST_DAYS = 0.8  # and worse on this share of the days


@dataclass(frozen=True)
class ServedModel:
    model_id: str
    trained_until: date  # the last day that it learnt from
    trained_on: date
    reviewed_on: date  # when it was trained, or a replacement was last refused
    reads_from: date  # the first bar that its forecasts need
    recipe: str  # stands for the settings and the symbols asked for
    waiting: tuple[str, ...]  # symbols that had too little history
    keys: tuple[str, ...]  # its fits in the store
    code: str = ""  # stands for the text of the user's forecaster that trained it

    def to_json(self) -> str:
        return json.dumps(asdict(self), default=str)

    @classmethod
    def from_json(cls, text: str) -> "ServedModel":
        fields = json.loads(text)
        for name in ("trained_until", "trained_on", "reviewed_on", "reads_from"):
            fields[name] = date.fromisoformat(fields[name])
        return cls(**fields | {name: tuple(fields[name]) for name in ("waiting", "keys")})


def code_of(spec: ModelSpec) -> str:
    return spec.source and digest(spec.source)


class Retrainer:
    """One model's place in service, followed along the rows of `bars`."""

    def __init__(
        self, name: str, symbols: Sequence[str], bars: Bars, catalog: Catalog, calendar: Calendar, workers: Workers
    ) -> None:
        self.name = name
        self.serving: ServedModel | None = None
        self.fits: tuple[Fit, ...] = ()
        self.readiness = HistoryCheck(catalog, name, bars, symbols)
        self.recipe = digest(METHOD, [(asdict(spec), team) for spec, team in catalog.fit_groups(name, symbols)])
        self._code = code_of(catalog.spec(name))
        self._bars = bars
        self._calendar = calendar
        self._workers = workers
        self.max_age = workers.config.forecast.max_age_days

    def _day(self, row: int) -> date:
        day: date = self._bars.dates[row].item()
        return day

    def _age(self, day: date, row: int) -> int:
        return self._calendar.number(self._day(row)) - self._calendar.number(day)

    def expired(self, row: int) -> bool:
        return self.serving is not None and self._age(self.serving.trained_on, row) > self.max_age

    def due(self, row: int, retrain_days: int) -> FitRequest | None:
        """The training that this day calls for. A replacement that must prove itself stops short of the day."""
        serving, until = self.serving, self._day(row)
        if (
            serving
            and serving.recipe == self.recipe
            and not self.expired(row)
            and not any(self.readiness.is_ready(symbol, row) for symbol in serving.waiting)
        ):
            if len({self._calendar.number(day) // retrain_days for day in (serving.reviewed_on, until)}) == 1:
                return None
            until = self._calendar.shift(until, -TRIAL_DAYS)
        ready = self.readiness.ready(row)
        return FitRequest(self.name, ready, until) if ready else None

    def appoint(self, request: FitRequest, fits: Sequence[Fit], row: int) -> None:
        starts = [tasks.first_row_read(fit.spec.warm_up, self._bars, fit.trained_until, row) for fit in fits]
        keys = tuple(fit.key for fit in fits)
        self.fits = tuple(fits)
        self.serving = ServedModel(
            model_id=f"{self.name}-{digest(keys)[:10]}",
            trained_until=max((fit.trained_until for fit in fits), default=request.until),
            trained_on=self._day(row),
            reviewed_on=self._day(row),
            reads_from=self._day(min(starts, default=0)),
            recipe=self.recipe,
            waiting=tuple(sorted(self.readiness.needs.keys() - set(request.symbols))),
            keys=keys,
            code=self._code,
        )

    def consider(self, request: FitRequest, outcome: FitResult, row: int) -> list[str]:
        """Put the new model in service unless it failed or is clearly worse. Returns what went wrong."""
        notes = list(outcome.problems)
        if not outcome.fits:
            return notes
        if self.serving and request.until < self._day(row):
            start = self._bars.row(max(request.until, self.serving.trained_until))
            if row - start >= LEAST_TRIAL_DAYS and (objection := self._objection(outcome.fits, start, row)):
                self.serving = replace(self.serving, reviewed_on=self._day(row))
                return [*notes, f"{self.name}: the new model of {self._day(row)} was refused: {objection}"]
        failed = set(request.symbols).difference(*(fit.symbols for fit in outcome.fits))
        young = [fit for fit in self.fits if self._age(fit.trained_until, row) <= self.max_age // 2]
        self.appoint(request, [*outcome.fits, *(fit for fit in young if failed.issuperset(fit.symbols))], row)
        return notes

    def _objection(self, candidate: Sequence[Fit], start: int, stop: int) -> str | None:
        try:
            challenge = self._forecasts(candidate, start, stop)
        except BotError as error:
            return f"it cannot forecast: {error}"
        try:
            defence = self._forecasts(self.fits, start, stop)
        except BotError:
            return None
        new, old = daily_losses(self._bars, challenge, defence)
        if len(new) < LEAST_TRIAL_DAYS <= len(daily_losses(self._bars, defence, defence)[0]):
            return "it gives no forecasts where the one in service does"
        if len(new) < LEAST_TRIAL_DAYS or new.sum() <= CLEARLY_WORSE * old.sum() or (new > old).mean() < MOST_DAYS:
            return None
        times = new.sum() / max(old.sum(), 1e-30)
        return f"on {len(new)} days that neither trained on, its loss was {times:.3g} times that of the one in service"

    def _forecasts(self, fits: Sequence[Fit], start: int, stop: int) -> Forecasts:
        pieces = self._workers.forecast(self._bars, [(fit, start, stop) for fit in fits])
        return Forecasts.joined(self._bars.dates[start:stop], tuple(self.readiness.needs), pieces)
