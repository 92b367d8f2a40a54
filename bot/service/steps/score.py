"""Compare the forecasts whose day has come with what the prices did."""

import numpy as np

from bot.forecast.forecasts import BASELINE
from bot.forecast.scoring.scorecard import day_sums
from bot.ledger.database import SqlRow
from bot.ledger.ledger import Ledger
from bot.ledger.queries.forecast_store import SNAPSHOT_DAYS, ForecastOutcome, by_model
from bot.ledger.queries.step_store import StepResult, Task
from bot.market.bars import Bars
from bot.service.cycle import Cycle

# For this many trading days, an outcome with a missing bar is scored again in case the bar comes.
OUTCOME_WAIT_DAYS = 5


def run(cycle: Cycle, task: Task) -> StepResult:
    ledger, bars = cycle.context.ledger, cycle.bars.until(task.through or task.day)
    for awaited in ledger.forecasts.outcomes_due(bars.last_day):
        _score(ledger, awaited, bars)
    return StepResult()


def _score(ledger: Ledger, awaited: SqlRow, bars: Bars) -> None:
    """Every model's forecasts of one day, at one horizon."""
    made_on, horizon, target_date = awaited
    batches = ledger.forecasts.batches(made_on, made_on)
    symbols = tuple(dict.fromkeys(symbol for batch in batches for symbol in batch.symbols))
    period = bars.rows(max(bars.row(made_on) - SNAPSHOT_DAYS, 0), bars.row(target_date) + 1).select(symbols)
    # The realised close is given in the shares of the day on which the forecast was made, so later splits are undone.
    splits = np.ones(len(symbols))
    for batch in {batch.symbols: batch for batch in batches}.values():
        splits = np.where(splits == 1, batch.price_snapshot.splits_since(period), splits)
    realised = np.log(period.adj_close[-1] / period.adj_close[period.row(made_on)])
    arrays = {"symbols": np.array(symbols), "realised_close": period.close[-1] * splits, "realised_return": realised}

    in_time = by_model([batch for batch in batches if not batch.late])
    made = {model: forecasts.select(symbols) for model, forecasts in in_time.items()}
    sums = {model: day_sums(each, made.get(BASELINE), horizon, realised[None])[0] for model, each in made.items()}
    is_final = not np.isnan(realised).any() or bars.row(target_date) + OUTCOME_WAIT_DAYS < len(bars.dates)
    with ledger.transaction():
        ledger.journal.mark_logs_stale(target_date)
        ledger.forecasts.record_outcome(ForecastOutcome(made_on, horizon, target_date, arrays), sums, is_final)
