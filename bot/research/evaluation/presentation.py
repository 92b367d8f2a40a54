"""How an evaluation is shown: tables with the models side by side, and the charts of its HTML page."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from bot.core.arrays import Floats
from bot.core.files import write_atomically
from bot.forecast.forecasts import BAND_HIGH, BAND_LOW
from bot.forecast.scoring.scorecard import FIGURES, MATCHED_BY_CONSTANT, Scorecard, realised_returns
from bot.research.evaluation.evaluate import Evaluation
from bot.research.evaluation.study import BINS, Study, adjusted, capped
from bot.review.html import charts
from bot.review.html.charts import Band, Chart
from bot.review.html.page import render_page
from bot.review.views.rows import Row
from bot.review.wording import plural

FORMATS = {
    **dict.fromkeys(("relative_mse", "scaled_mse", "mse", "mae", "no_change_mae"), ",.3f"),
    **dict.fromkeys(("best", "median", "worst", "from", "to", "first_error", "second_error", "difference"), ",.3f"),
    **dict.fromkeys(("change", "median_change", "p_up", "rose"), ".1%"),
    "mae_share": ".2%",
}
ERRORS_NOTE = (
    "Errors in price for the median stock, over every day from 1 up to the horizon. "
    'A relative MSE under 1 beats "no change".'
)
_MOST_PLOTTED_SYMBOLS = 20
_MOST_POINTS = 1500  # in one series of a chart
_PERCENT_FIGURES = ("hit_rate", "cover80")


class _PriceSections(NamedTuple):
    """What the page shows of the models that forecast prices."""

    errors: list[Row]
    errors_by_stock: list[Row]
    price_charts: dict[str, list[Chart]]  # by symbol and horizon
    symbol_limit: int | None  # how many symbols have those, if not all do
    return_charts: list[Chart]


class _MarketSection(NamedTuple):
    """What the page shows of how the errors are spread over the stocks."""

    counts: list[Row]
    error_charts: list[Chart]
    comparisons: list[Row]
    change_charts: list[Chart]
    differences: list[Row]


def summary(evaluation: Evaluation) -> str:
    """A sentence on what the models were trained and tested on."""
    dataset = evaluation.dataset
    return (
        f"{plural(len(dataset.symbols), 'symbol')}, trained from {dataset.bars.dates[0]} to {dataset.train_until}, "
        f"tested on the {plural(len(evaluation.bars.dates), 'day')} to {dataset.bars.last_day}."
    )


def side_by_side(evaluation: Evaluation) -> dict[str, tuple[list[Row], list[str]]]:
    """For each horizon: a row per figure with a column per model, and the models' verdicts."""
    tables = {}
    for horizon in sorted({horizon for _, horizon in evaluation.cards}):
        cards = {name: card for (name, each), card in evaluation.cards.items() if each == horizon}
        tables[f"{plural(horizon, 'day')} ahead"] = _figure_rows(cards), _verdicts(cards)
    return tables


def _figure_rows(cards: dict[str, Scorecard]) -> list[Row]:
    """From the scorecards by model. A figure that no model has gets no row."""
    rows: list[Row] = []
    for figure in FIGURES:
        spec = ".1%" if figure.key in _PERCENT_FIGURES else ".3f"
        baselines = [card[f"{figure.key}_baseline"] for card in cards.values() if card[figure.key] is not None]
        if baselines:
            distinct = dict.fromkeys(format(baseline, spec) for baseline in baselines)
            by_model = {name: _with_interval(card, figure.key, spec) for name, card in cards.items()}
            rows.append({"figure": figure.label, "baseline": " / ".join(distinct), **by_model})
    return rows


def _verdicts(cards: dict[str, Scorecard]) -> list[str]:
    verdicts = [f"{name}: {card['verdict']}." for name, card in cards.items()]
    caveats = [
        f"{name} passes {figure.rival}, but is {MATCHED_BY_CONSTANT}."
        for name, card in cards.items()
        for figure in FIGURES
        if card[f"{figure.key}_reading"] == MATCHED_BY_CONSTANT
    ]
    return verdicts + caveats


def _with_interval(card: Scorecard, key: str, spec: str) -> str | None:
    value, low, high = card[key], card[f"{key}_low"], card[f"{key}_high"]
    if value is None:
        return None
    return f"{value:{spec}}" if low is None else f"{value:{spec}} ({low:{spec}} to {high:{spec}})"


def write_page(path: Path, study: Study) -> None:
    evaluation = study.evaluation
    page = render_page(
        "evaluation.html",
        title="Evaluation",
        subtitle=summary(evaluation),
        formats=FORMATS,
        errors_note=ERRORS_NOTE,
        scorecards=side_by_side(evaluation),
        calibration_chart=_calibration_chart(evaluation),
        prices=_price_sections(study),
        market=_market_section(study),
        notes=evaluation.notes,
    )
    write_atomically(path, page, durable=False)


def _calibration_chart(evaluation: Evaluation) -> Chart | None:
    """A reliability diagram: how often prices rose, against the chance that each model gave."""
    series: dict[str, tuple[list[float], list[float]]] = {}
    for row in evaluation.calibration():
        if row["horizon"] == 1:
            p_up, rose = series.setdefault(row["model"], ([], []))
            p_up.append(row["p_up"])
            rose.append(row["rose"])
    if not series:
        return None
    axes = {"x_title": "forecast P(up)", "y_title": "share that rose", "x_format": ".0%", "y_format": ".0%"}
    return charts.scatter("Calibration, 1 day ahead", series, diagonal=True, connected=True, height=320, **axes)


def _price_sections(study: Study) -> _PriceSections | None:
    if not (errors := study.errors()):
        return None
    evaluation = study.evaluation
    horizons = sorted({horizon for _, horizon in evaluation.cards if horizon < len(evaluation.bars.dates)})
    symbols = evaluation.dataset.symbols
    return _PriceSections(
        errors=errors,
        errors_by_stock=study.stocks(),
        price_charts={
            f"{symbol}, {plural(horizon, 'day')} ahead": _price_charts(evaluation, index, horizon)
            for index, symbol in enumerate(symbols[:_MOST_PLOTTED_SYMBOLS])
            for horizon in horizons
        },
        symbol_limit=_MOST_PLOTTED_SYMBOLS if len(symbols) > _MOST_PLOTTED_SYMBOLS else None,
        return_charts=[_return_chart(evaluation, horizon) for horizon in horizons],
    )


def _price_charts(evaluation: Evaluation, symbol: int, horizon: int) -> list[Chart]:
    """A chart of the close, and one of any other column that a model forecasts, by the day that was forecast."""
    bars = evaluation.bars.select(evaluation.bars.symbols[symbol : symbol + 1])
    days = slice(max(len(bars.dates) - horizon - _MOST_POINTS, 0), -horizon)

    def as_prices(returns: Floats) -> Floats:
        return (bars.adj_close[days, 0] * np.exp(returns[days, symbol, horizon - 1])).round(4)

    columns: dict[str, dict[str, Floats]] = {"close": {}}
    bands: list[Band] = []
    for name, made in evaluation.forecasts.items():
        for column, returns in {"close": made.expected_return, **made.columns}.items():
            if np.isfinite(forecast := as_prices(returns)).any():
                columns.setdefault(column, {})[name] = forecast
        if not bands and np.isfinite(low := as_prices(made.quantiles[..., BAND_LOW])).any():
            bands = [Band(f"{name}, 80% band", low, as_prices(made.quantiles[..., BAND_HIGH]))]
    return [
        charts.lines(
            f"Adjusted {column}",
            bars.dates[days.start + horizon :],
            forecasts,
            reference={"outcome": adjusted(bars, column)[days.start + horizon :, 0].round(4)},
            bands=bands if column == "close" else (),
        )
        for column, forecasts in columns.items()
    ]


def _return_chart(evaluation: Evaluation, horizon: int) -> Chart:
    """Each model's expected returns against the outcomes, for a random sample of its forecasts."""
    realised, series = realised_returns(evaluation.bars.adj_close, horizon), {}
    for name, made in evaluation.forecasts.items():
        expected = made.expected_return[..., horizon - 1]
        if len(known := np.flatnonzero(np.isfinite(expected + realised))):
            sample = np.random.default_rng(0).permutation(known)[:_MOST_POINTS]
            series[name] = expected.flat[sample].astype(float).round(5), realised.flat[sample].round(5)
    title = f"Returns, {plural(horizon, 'day')} ahead (up to {_MOST_POINTS:,} at random)"
    return charts.scatter(
        title, series, x_title="forecast", y_title="outcome", x_format=".1%", y_format=".0%", diagonal=True
    )


def _market_section(study: Study) -> _MarketSection | None:
    if not study.by_horizon or len(study.evaluation.dataset.symbols) < 2:
        return None
    error = study.error.replace("_", " ")
    marks = [(1, "no change")] if study.error == "relative_mse" else []
    error_charts = [
        charts.histogram(
            f"Stocks by error, {plural(horizon, 'day')}", capped(series), bins=BINS, x_title=error, marks=marks
        )
        for horizon, series in study.by_horizon.items()
    ]
    change_charts = [
        charts.histogram(
            f"{label['second']} against {label['first']}, {plural(label['horizon'], 'day')}",
            capped({"stocks": (after / before - 1)[np.isfinite(before)]}),
            bins=BINS,
            x_title=f"change in {error}",
            x_format=".1%",
            marks=[(0, "the same")],
        )
        for label, before, after in study.paired()
    ]
    return _MarketSection(study.counts(), error_charts, study.comparisons(), change_charts, study.differences())
