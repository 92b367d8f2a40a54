"""How the forecasts on the record turned out."""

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
from bot.ledger.schema import forecasts, scores
from bot.review.text.tables import MONEY, RETURN, Row
from bot.review.views.predictions import outcome_of, predicted_closes

FORMATS = dict.fromkeys(("right", "always_up", "in_80%_band", "p_up"), ".0%") | {
    "last_close": MONEY,
    "forecast": MONEY,
    "outcome": MONEY,
    "move": RETURN,
}
SCORE_FORMATS = dict.fromkeys(("value", "baseline", "low", "high"), "z.4f")
_MAIN = "ensemble"
_SHARES = {"right": ("hits", "directions"), "always_up": ("rises", "directions"), "in_80%_band": ("covered", "bands")}


def main_first(models: Collection[str]) -> list[str]:
    """Without the baseline, and with the one that a summary should quote at the front."""
    return sorted(set(models) - {BASELINE}, key=lambda name: (name != _MAIN, name))


@dataclass(frozen=True)
class NextDayScores:
    """Each model's days and score sums at a horizon of one day, from which any past day's verdict can be had."""

    models: dict[str, tuple[Dates, Floats]]

    @classmethod
    def read(cls, ledger: Ledger) -> "NextDayScores":
        chosen = select(scores.c.model, scores.c.made_on, scores.c.sums).where(scores.c.horizon == 1)
        found: dict[str, dict[date, bytes]] = {}
        for row in ledger.database.run(chosen.order_by("model", "made_on")):
            found.setdefault(row.model, {})[row.made_on] = row.sums
        return cls(
            {
                model: (
                    np.array(list(found[model]), "datetime64[D]"),
                    np.frombuffer(b"".join(found[model].values()), "<f8").reshape(-1, len(SUMS)),
                )
                for model in main_first(found)
            }
        )

    def verdict(self, day: date) -> str:
        """On the main one of the models that were scored most lately before `day`."""
        counts = {model: int(days.searchsorted(np.datetime64(day))) for model, (days, _) in self.models.items()}
        if not (scored := [model for model, count in counts.items() if count]):
            return "No forecast has come due yet."
        model = max(scored, key=lambda name: self.models[name][0][counts[name] - 1])
        return f"Next-day forecasts of {model}: {scorecard(self.models[model][1][: counts[model]], 1)['verdict']}."

    def rows(self, made_on: date) -> list[Row]:
        rows = []
        for model, (days, sums) in self.models.items():
            total = dict(zip(SUMS, sums[days == np.datetime64(made_on)].sum(axis=0).tolist(), strict=True))
            if total["forecasts"]:
                row: Row = {"model": model, "forecasts": int(total["forecasts"])}
                for name, (top, bottom) in _SHARES.items():
                    row[name] = total[top] / total[bottom] if total[bottom] else None
                rows.append(row)
        return rows


def outcome_rows(ledger: Ledger, model: str, made_on: date) -> list[Row]:
    """One model's next-day forecasts beside what happened, largest move first."""
    outcome = next((each for each in ledger.forecasts.outcomes(made_on, made_on) if each.horizon == 1), None)
    rows = []
    for batch in ledger.forecasts.batches(made_on, made_on, model):
        closes, returns = (outcome_of(outcome, name, batch.symbols) for name in ("realised_close", "realised_return"))
        predicted, p_up = predicted_closes(batch)[:, 0], batch.arrays["p_up"][:, 0]
        columns = {"last_close": batch.arrays["last_close"], "forecast": predicted, "p_up": p_up}
        columns |= {"outcome": closes, "move": np.expm1(returns)}
        for index in np.flatnonzero(np.isfinite(returns) & (np.isfinite(predicted) | np.isfinite(p_up))):
            rows.append({"symbol": batch.symbols[index]} | {name: each[index].item() for name, each in columns.items()})
    return sorted(rows, key=lambda row: -abs(row["move"]))


def chosen_sums(
    ledger: Ledger, models: Collection[str], horizon: int | None, first: date, last: date
) -> dict[tuple[str, int], Floats]:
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
    """A scorecard for each model and horizon."""
    return [
        {"model": model, "horizon": horizon} | scorecard(sums[model, horizon], horizon)
        for model, horizon in sorted(sums, key=lambda key: (key[0] != _MAIN, key))
    ]
