"""The report's sections on forecasts: each symbol against its outcome, and the scorecard."""

from datetime import date

import numpy as np

from bot.core.arrays import Floats
from bot.forecast.forecasts import MAX_HORIZON, Forecasts
from bot.forecast.scoring.scorecard import calibration, figure_rows
from bot.ledger.ledger import Ledger
from bot.ledger.queries.forecast_store import ForecastBatch, joined
from bot.market.calendar import Calendar
from bot.review.html import charts, page
from bot.review.html.charts import Band
from bot.review.text.tables import plural
from bot.review.views.day_review import DayReview
from bot.review.views.predictions import outcome_of
from bot.review.views.skill import SCORE_FORMATS, chosen_sums, main_first, score_rows

_DAYS_SHOWN = 60
_MOST_SYMBOLS = 500
_FEWEST_IN_BIN = 20
_LOW, _HIGH = 1, -2  # the 10% and 90% quantiles


def forecasts_section(review: DayReview, calendar: Calendar, held: list[str]) -> page.Part:
    """`held` symbols are listed first."""
    ledger, days = review.ledger, [day for day in review.record.days if day <= review.day][-_DAYS_SHOWN:]
    latest = next((found for day in reversed(days) if (found := ledger.forecasts.batches(day, day))), [])
    banded = [batch.model for batch in latest if np.isfinite(batch.arrays["quantiles"]).any()]
    priced = [batch.model for batch in latest if np.isfinite(batch.arrays["expected_return"]).any()]
    if not (models := main_first(banded) or main_first(priced)):
        return page.section("Forecasts", page.note("No model has forecast a price lately."))
    batches = [batch for batch in latest if batch.model == models[0]]
    ahead, last_close = joined(batches), np.concatenate([batch.arrays["last_close"] for batch in batches])
    column = {symbol: index for index, symbol in enumerate(ahead.symbols) if np.isfinite(last_close[index])}
    symbols = [symbol for symbol in dict.fromkeys([*held, *sorted(column)]) if symbol in column][:_MOST_SYMBOLS]
    past = _past(ledger, models[0], days[0], batches[0].day, symbols)
    future = [str(calendar.shift(batches[0].day, horizon)) for horizon in range(MAX_HORIZON + 1)]
    choices = {}
    for place, symbol in enumerate(symbols):
        parts = [_against_outcome(symbol, past[0], past[1][:, :, place])] if past[0] else []
        parts.append(_path(symbol, future, float(last_close[column[symbol]]), ahead, column[symbol]))
        choices[symbol] = page.side_by_side(*parts)
    cut = f" Of {len(column):,} symbols, {len(symbols)} are here: `paperbot why SYMBOL` has any other."
    lead = f"From {models[0]}. Four outcomes in five should land in the band.{cut * (len(column) > len(symbols))}"
    return page.section("Forecasts", page.note(lead), page.picker("Symbol", choices))


def _past(ledger: Ledger, model: str, first: date, last: date, symbols: list[str]) -> tuple[list[str], Floats]:
    """Target dates, and next-day returns shaped (forecast | low | high | outcome, day, symbol)."""
    made: dict[date, list[ForecastBatch]] = {}
    for batch in ledger.forecasts.batches(first, last, model):
        made.setdefault(batch.day, []).append(batch)
    dates, days = [], []
    for outcome in ledger.forecasts.outcomes(first, last):
        if outcome.horizon == 1 and outcome.arrays and outcome.made_on in made:
            said = joined(made[outcome.made_on]).select(symbols)
            edges = said.quantiles[0, :, 0, _LOW], said.quantiles[0, :, 0, _HIGH]
            days.append([said.expected_return[0, :, 0], *edges, outcome_of(outcome, "realised_return", symbols)])
            dates.append(str(outcome.target_date))
    return dates, np.expm1(np.reshape(days, (len(days), 4, len(symbols)))).round(5).swapaxes(0, 1)


def _against_outcome(symbol: str, dates: list[str], returns: Floats) -> page.Part:
    expected, low, high, outcome = returns
    judged = np.isfinite(low + outcome)
    inside = f", {((low <= outcome) & (outcome <= high)).sum()} of {judged.sum()} in the band" * bool(judged.any())
    return charts.lines(
        f"{symbol}: next-day returns{inside}",
        dates,
        {"forecast": expected},
        points={"outcome": outcome},
        bands=[Band("80% band", low, high)] * bool(judged.any()),
        y_format=".2~%",
    )


def _path(symbol: str, dates: list[str], close: float, ahead: Forecasts, column: int) -> page.Part:
    quantiles = ahead.quantiles[0, column]
    returns = np.array([ahead.expected_return[0, column], quantiles[:, _LOW], quantiles[:, _HIGH]], float)
    expected, low, high = close * np.exp(np.hstack([np.zeros((3, 1)), returns]))
    bands = [Band("80% band", low, high)] * bool(np.isfinite(quantiles).any())
    return charts.lines(f"{symbol}: the price from {dates[0]} on", dates, {"forecast": expected}, bands=bands)


def scorecard_section(ledger: Ledger) -> page.Part:
    title, sums = "Is it skill?", chosen_sums(ledger, (), None, date.min, date.max)
    if not (cards := score_rows(sums)):
        return page.section(title, page.note("No forecast has come due yet. The first is scored at the next close."))
    choices: dict[str, list[page.Part]] = {}
    for card in cards:
        model, horizon = card["model"], card["horizon"]
        parts = [page.table(figure_rows(card), SCORE_FORMATS)]
        if bins := [each for each in calibration(sums[model, horizon]) if each["forecasts"] >= _FEWEST_IN_BIN]:
            points = {model: ([each["p_up"] for each in bins], [each["rose"] for each in bins])}
            axes = {"x_title": "forecast chance of a rise", "y_title": "share that rose"}
            shares = dict.fromkeys(("x_format", "y_format"), ".1~%")
            parts.append(
                charts.scatter(
                    "Calibration: best on the dotted line",
                    points,
                    diagonal=True,
                    connected=True,
                    height=250,
                    **axes,
                    **shares,
                )
            )
        verdict = page.text(f"{card['verdict'][0].upper()}{card['verdict'][1:]}.")
        choices[f"{model}, {plural(horizon, 'day')}"] = [verdict, page.side_by_side(*parts)]
    verdicts = [{name: card[name] for name in ("model", "horizon", "verdict")} for card in cards]
    return page.section(
        title,
        page.note("Each forecast was recorded before its outcome, and is scored beside a baseline."),
        page.picker("Model", {label: page.joined(parts) for label, parts in choices.items()}),
        page.folded("Every verdict", page.table(verdicts)),
    )
