"""How the recorded forecasts turned out.

The ledger keeps a vector of sums (`scorecard.SUMS`) for each model, horizon and day. Any span of days is scored
from those, without reading its forecasts again.
"""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date

import numpy as np
from sqlalchemy import select

from bot.core.arrays import Dates, Floats
from bot.core.errors import BadInput, suggest
from bot.forecast.forecasts import BASELINE, SCORED_HORIZONS
from bot.forecast.scoring.scorecard import SUMS, scorecard
from bot.ledger.ledger import Ledger
from bot.ledger.schema import forecasts
from bot.review.views.predictions import outcome_of, predicted_closes
from bot.review.views.rows import Row

_MAIN_MODEL = "ensemble"
# Each rate, as the names of the sums that are its numerator and denominator.
_RATES = {"right": ("hits", "directions"), "always_up": ("rises", "directions"), "in_80%_band": ("covered", "bands")}


def main_model_first(models: Collection[str]) -> list[str]:
    """Without the baseline, and with the one that a summary should quote at the front."""
    return sorted(set(models) - {BASELINE}, key=lambda name: (name != _MAIN_MODEL, name))


@dataclass(frozen=True)
class NextDayScores:
    """The score sums at a horizon of one day, from which the verdict of any past day can be had."""

    days: dict[str, Dates]  # by model: the days on which its scored forecasts were made, in order
    sums: dict[str, Floats]  # by model, shaped (day, sum)

    @classmethod
    def read(cls, ledger: Ledger) -> "NextDayScores":
        stored = ledger.forecasts.dated_score_sums(horizon=1)
        days, sums = {}, {}
        for model in main_model_first(stored):
            made_on, sums[model] = stored[model]
            days[model] = np.array(made_on, "datetime64[D]")
        return cls(days, sums)

    def verdict(self, day: date) -> str:
        """A sentence on the forecasts made before `day`: those of the main model, unless another was scored later."""
        earlier = {model: days[: days.searchsorted(np.datetime64(day))] for model, days in self.days.items()}
        if not (scored := [model for model, days in earlier.items() if len(days)]):
            return "No forecast has come due yet."
        model = max(scored, key=lambda name: earlier[name][-1])
        card = scorecard(self.sums[model][: len(earlier[model])], 1)
        return f"Next-day forecasts of {model}: {card['verdict']}."

    def rows(self, made_on: date) -> list[Row]:
        """How each model's forecasts of one day did."""
        rows = []
        for model, days in self.days.items():
            of_day = self.sums[model][days == np.datetime64(made_on)]
            total = dict(zip(SUMS, of_day.sum(axis=0).tolist(), strict=True))
            if total["forecasts"]:
                row: Row = {"model": model, "forecasts": int(total["forecasts"])}
                for name, (numerator, denominator) in _RATES.items():
                    row[name] = total[numerator] / total[denominator] if total[denominator] else None
                rows.append(row)
        return rows


def outcome_rows(ledger: Ledger, model: str, made_on: date) -> list[Row]:
    """One model's next-day forecasts beside what happened, largest move first."""
    outcome = next((each for each in ledger.forecasts.outcomes(made_on, made_on) if each.horizon == 1), None)
    rows = []
    for batch in ledger.forecasts.batches(made_on, made_on, model):
        returns = outcome_of(outcome, "realised_return", batch.symbols)
        predicted, p_up = predicted_closes(batch)[:, 0], batch.arrays["p_up"][:, 0]
        columns = {
            "last_close": batch.arrays["last_close"],
            "forecast": predicted,
            "p_up": p_up,
            "outcome": outcome_of(outcome, "realised_close", batch.symbols),
            "move": np.expm1(returns),
        }
        for index in np.flatnonzero(np.isfinite(returns) & (np.isfinite(predicted) | np.isfinite(p_up))):
            rows.append({"symbol": batch.symbols[index]} | {name: each[index].item() for name, each in columns.items()})
    return sorted(rows, key=lambda row: -abs(row["move"]))


def read_score_sums(
    ledger: Ledger,
    models: Collection[str] = (),
    horizon: int | None = None,
    first: date = date.min,
    last: date = date.max,
) -> dict[tuple[str, int], Floats]:
    """Sums shaped (day, sum), by model and horizon. By default of every horizon, and every model but the baseline."""
    if horizon not in (None, *SCORED_HORIZONS):
        raise BadInput(f"Forecasts are scored at 1, 5 and 10 days, not {horizon}. Choose one of those.")
    known = {row.model for row in ledger.database.run(select(forecasts.c.model).distinct())} if models else set()
    for model in models:
        if known and model not in known:
            raise BadInput(f"The ledger has no forecasts from {model!r}. {suggest(model, known)}")
    return {
        (model, days): sums
        for (model, days), sums in ledger.forecasts.score_sums(first, last).items()
        if (model in models if models else model != BASELINE) and horizon in (None, days)
    }


def score_rows(sums: dict[tuple[str, int], Floats]) -> list[Row]:
    """A scorecard for each model and horizon, the main model's first."""
    return [
        {"model": model, "horizon": horizon} | scorecard(sums[model, horizon], horizon)
        for model, horizon in sorted(sums, key=lambda key: (key[0] != _MAIN_MODEL, key))
    ]
