"""An evaluation for people: its side-by-side tables, and its HTML page."""

from pathlib import Path

import numpy as np

from bot.core.arrays import Floats
from bot.forecast.scoring.scorecard import CONSTANT, FIGURES, Scorecard, realised_returns
from bot.research.evaluation.evaluate import Evaluation, Row
from bot.research.evaluation.study import BINS, Study, adjusted, capped
from bot.review.html import charts, page
from bot.review.html.page import Part
from bot.review.text.tables import plural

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
MOST_PLOTTED_SYMBOLS = 20
_MOST_POINTS = 1500


def summary(evaluation: Evaluation) -> str:
    history = evaluation.history
    return (
        f"{plural(len(history.symbols), 'symbol')}, trained from {history.bars.dates[0]} to {history.train_until}, "
        f"tested on the {plural(len(evaluation.bars.dates), 'day')} to {history.bars.last_day}."
    )


def side_by_side(evaluation: Evaluation) -> dict[str, tuple[list[Row], list[str]]]:
    """For each horizon: a row per figure with a column per model, and the models' verdicts."""
    tables = {}
    for horizon in sorted({horizon for _, horizon in evaluation.cards}):
        cards = {name: card for (name, each), card in evaluation.cards.items() if each == horizon}
        rows: list[Row] = []
        for figure in FIGURES:
            spec = ".1%" if figure.key in ("hit_rate", "cover80") else ".3f"
            if baselines := [card[f"{figure.key}_baseline"] for card in cards.values() if card[figure.key] is not None]:
                label = {
                    "figure": figure.label,
                    "baseline": " / ".join(dict.fromkeys(f"{b:{spec}}" for b in baselines)),
                }
                rows.append(label | {name: _with_interval(card, figure.key, spec) for name, card in cards.items()})
        verdicts = [f"{name}: {card['verdict']}." for name, card in cards.items()]
        verdicts += [
            f"{name} passes {figure.rival}, but is {CONSTANT}."
            for name, card in cards.items()
            for figure in FIGURES
            if card[f"{figure.key}_reading"] == CONSTANT
        ]
        tables[f"{plural(horizon, 'day')} ahead"] = rows, verdicts
    return tables


def _with_interval(card: Scorecard, key: str, spec: str) -> str | None:
    value, low, high = card[key], card[f"{key}_low"], card[f"{key}_high"]
    if value is None:
        return None
    return f"{value:{spec}}" if low is None else f"{value:{spec}} ({low:{spec}} to {high:{spec}})"


def write_page(path: Path, study: Study) -> None:
    evaluation = study.evaluation
    scores = [
        page.joined([page.subheading(title), page.table(rows), page.bullets(verdicts)])
        for title, (rows, verdicts) in side_by_side(evaluation).items()
    ]
    parts = [page.section("Scorecard", *scores, page.note("Intervals are in brackets."), _calibration(evaluation))]
    if errors := study.errors():
        stocks = page.folded("Every stock", page.table(study.stocks(), FORMATS))
        parts.append(page.section("Errors in price", page.note(ERRORS_NOTE), page.table(errors, FORMATS), stocks))
        parts.append(page.section("Forecast against outcome", *_against_outcome(evaluation)))
    if study.by_horizon and len(evaluation.history.symbols) > 1:
        parts.append(page.section("Market study", *_market(study)))
    if evaluation.notes:
        parts.append(page.section("Left out or suspect", page.bullets(evaluation.notes)))
    page.write_page(path, "Evaluation", summary(evaluation), *parts)


def _calibration(evaluation: Evaluation) -> Part:
    series: dict[str, tuple[list[float], list[float]]] = {}
    for row in evaluation.calibration():
        if row["horizon"] == 1:
            said, rose = series.setdefault(row["model"], ([], []))
            said.append(row["p_up"])
            rose.append(row["rose"])
    if not series:
        return Part()
    axes = {"x_title": "forecast P(up)", "y_title": "share that rose", "x_format": ".0%", "y_format": ".0%"}
    return charts.scatter("Calibration, 1 day ahead", series, diagonal=True, connected=True, height=320, **axes)


def _against_outcome(evaluation: Evaluation) -> list[Part]:
    horizons = sorted({horizon for _, horizon in evaluation.cards if horizon < len(evaluation.bars.dates)})
    symbols = evaluation.history.symbols
    plots = {
        f"{symbol}, {plural(horizon, 'day')} ahead": _price_charts(evaluation, index, horizon)
        for index, symbol in enumerate(symbols[:MOST_PLOTTED_SYMBOLS])
        for horizon in horizons
    }
    note = "A line that hugs the price proves nothing, as yesterday's price does too. The returns show what was added."
    if len(symbols) > MOST_PLOTTED_SYMBOLS:
        note += f" Prices are drawn for the first {MOST_PLOTTED_SYMBOLS} symbols; name others with --symbols."
    returns = [_return_chart(evaluation, horizon) for horizon in horizons]
    return [page.note(note), page.picker("Show", plots), page.side_by_side(*returns)]


def _price_charts(evaluation: Evaluation, symbol: int, horizon: int) -> Part:
    """The close, and any other column that a model forecasts, by the day that was forecast."""
    bars = evaluation.bars.select(evaluation.bars.symbols[symbol : symbol + 1])
    days = slice(max(len(bars.dates) - horizon - _MOST_POINTS, 0), -horizon)

    def priced(returns: Floats) -> Floats:
        return (bars.adj_close[days, 0] * np.exp(returns[days, symbol, horizon - 1])).round(4)

    columns: dict[str, dict[str, Floats]] = {"close": {}}
    bands: list[charts.Band] = []
    for name, made in evaluation.forecasts.items():
        for column, returns in {"close": made.expected_return, **made.columns}.items():
            if np.isfinite(forecast := priced(returns)).any():
                columns.setdefault(column, {})[name] = forecast
        if not bands and np.isfinite(low := priced(made.quantiles[..., 1])).any():
            bands = [charts.Band(f"{name}, 80% band", low, priced(made.quantiles[..., -2]))]
    return page.joined(
        charts.lines(
            f"Adjusted {column}",
            bars.dates[days.start + horizon :],
            forecasts,
            reference={"outcome": adjusted(bars, column)[days.start + horizon :, 0].round(4)},
            bands=bands if column == "close" else (),
        )
        for column, forecasts in columns.items()
    )


def _return_chart(evaluation: Evaluation, horizon: int) -> Part:
    realised, series = realised_returns(evaluation.bars.adj_close, horizon), {}
    for name, made in evaluation.forecasts.items():
        expected = made.expected_return[..., horizon - 1]
        if len(known := np.flatnonzero(np.isfinite(expected + realised))):
            some = np.random.default_rng(0).permutation(known)[:_MOST_POINTS]
            series[name] = expected.flat[some].astype(float).round(5), realised.flat[some].round(5)
    title = f"Returns, {plural(horizon, 'day')} ahead (up to {_MOST_POINTS:,} at random)"
    return charts.scatter(
        title, series, x_title="forecast", y_title="outcome", x_format=".1%", y_format=".0%", diagonal=True
    )


def _market(study: Study) -> list[Part]:
    error = study.error.replace("_", " ")
    marks = [(1, "no change")] if study.error == "relative_mse" else []
    histograms = [
        charts.histogram(
            f"Stocks by error, {plural(horizon, 'day')}", capped(series), bins=BINS, x_title=error, marks=marks
        )
        for horizon, series in study.by_horizon.items()
    ]
    parts = [page.table(study.counts(), FORMATS), page.side_by_side(*histograms)]
    changes = [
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
    if changes:
        parts += [page.subheading("Differences between models"), page.table(study.comparisons(), FORMATS)]
        parts += [page.side_by_side(*changes), page.folded("Every stock", page.table(study.differences(), FORMATS))]
    return [*parts, page.note("The last bar of a histogram also holds every stock beyond it.")]
