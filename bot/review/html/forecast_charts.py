"""The report's two sections on forecasts: each symbol against its outcome, and the scorecards."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bot.core.arrays import Floats
from bot.forecast.scoring.scorecard import calibration, figure_rows
from bot.ledger.ledger import Ledger
from bot.market.calendar import Calendar
from bot.review.html import charts
from bot.review.html.charts import Band, Chart
from bot.review.views.day_review import DayReview
from bot.review.views.rows import Row
from bot.review.views.skill import read_score_sums, score_rows
from bot.review.views.symbol_forecasts import PastReturns, PricePath, symbol_forecasts
from bot.review.wording import grouped, plural, upper_first

_DAYS_SHOWN = 60
_MOST_SYMBOLS = 500
_FEWEST_IN_BIN = 20  # forecasts, below which a point of the calibration chart is mostly noise


class ForecastCharts(NamedTuple):
    note: str
    by_symbol: dict[str, list[Chart]]


class ScorecardPanel(NamedTuple):
    verdict: str
    figures: list[Row]
    calibration: Chart | None


class ScorecardPanels(NamedTuple):
    panels: dict[str, ScorecardPanel]  # by model and horizon
    verdicts: list[Row]


def forecast_charts(review: DayReview, calendar: Calendar, held: Sequence[str]) -> ForecastCharts:
    """The `held` symbols are listed first."""
    view = symbol_forecasts(review, calendar, held, most_days=_DAYS_SHOWN, most_symbols=_MOST_SYMBOLS)
    if view is None:
        return ForecastCharts("No model has forecast a price lately.", {})
    past_days, days_ahead = list(map(str, view.past_days)), list(map(str, view.days_ahead))
    by_symbol = {}
    for symbol, path in view.ahead.items():
        by_symbol[symbol] = [_path_chart(symbol, days_ahead, path)]
        if past_days:
            by_symbol[symbol].insert(0, _outcome_chart(symbol, past_days, view.past[symbol]))
    note = f"From {view.model}. Four outcomes in five should land in the band."
    if view.symbols_forecast > len(by_symbol):
        note += f" Of {grouped(view.symbols_forecast)} symbols, {len(by_symbol)} are here:"
        note += " `paperbot why SYMBOL` has any other."
    return ForecastCharts(note, by_symbol)


def _outcome_chart(symbol: str, days: list[str], returns: PastReturns) -> Chart:
    expected, low, high, outcome = returns
    title, bands = f"{symbol}: next-day returns", []
    if judged := np.isfinite(low + outcome).sum():
        title += f", {((low <= outcome) & (outcome <= high)).sum()} of {judged} in the band"
        bands = [Band("80% band", low, high)]
    return charts.lines(title, days, {"forecast": expected}, points={"outcome": outcome}, bands=bands, y_format=".2~%")


def _path_chart(symbol: str, days: list[str], path: PricePath) -> Chart:
    bands = [Band("80% band", path.low, path.high)] if path.has_band else []
    return charts.lines(f"{symbol}: the price from {days[0]} on", days, {"forecast": path.expected}, bands=bands)


def scorecard_panels(ledger: Ledger) -> ScorecardPanels:
    sums = read_score_sums(ledger)
    panels, verdicts = {}, []
    for card in score_rows(sums):
        model, horizon, verdict = card["model"], card["horizon"], card["verdict"]
        panels[f"{model}, {plural(horizon, 'day')}"] = ScorecardPanel(
            f"{upper_first(verdict)}.", figure_rows(card), _calibration_chart(model, sums[model, horizon])
        )
        verdicts.append({"model": model, "horizon": horizon, "verdict": verdict})
    return ScorecardPanels(panels, verdicts)


def _calibration_chart(model: str, sums: Floats) -> Chart | None:
    """A reliability diagram: how often prices rose, against the chance that the model gave."""
    if not (bins := [each for each in calibration(sums) if each["forecasts"] >= _FEWEST_IN_BIN]):
        return None
    return charts.scatter(
        "Calibration: best on the dotted line",
        {model: ([each["p_up"] for each in bins], [each["rose"] for each in bins])},
        x_title="forecast chance of a rise",
        y_title="share that rose",
        x_format=".1~%",
        y_format=".1~%",
        diagonal=True,
        connected=True,
        height=250,
    )
