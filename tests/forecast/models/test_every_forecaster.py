"""The promises that all forecasters keep, a user's own among them."""

from dataclasses import replace

import numpy as np
import pytest

from bot.forecast.models.catalog import PRESETS
from tests.forecast.helpers import ECHO, answered, figures, scaled, with_returns, without, write_forecaster
from tests.support import random_bars

INPUTS = ["open", "high", "low", "close", "volume", "ratio", "macd", "ema_7", "rsi", "rsi_5", "return_5", "symbol:OIL"]
TABLES = {
    "rich_prices": {"use": "classic_stacked", "inputs": INPUTS, "outputs": ["open", "high", "low"], "scope": "pooled"}
    | {"cell": "rnn", "layers": [4], "window": 5, "epochs": 1, "optimiser": "rmsprop", "loss": "huber"},
    "rich_returns": {"use": "lstm", "inputs": INPUTS, "outputs": ["high"], "layers": [4], "steps": 5, "batch": 8},
    "mean_returns": {"use": "lstm", "loss": "mae", "optimiser": "sgd", "layers": [4], "steps": 5, "batch": 8},
    "rich_bayes": {"use": "classic_bayes", "inputs": INPUTS, "window": 2},
}
NAMES = [*PRESETS, *TABLES, "echo"]
SYMBOLS = ("AAA", "BBB")
BARS = random_bars((*SYMBOLS, "OIL"), "2021-01-04", "2022-12-30")
CUT = 400
CUT_DAY = BARS.dates[CUT].item()


@pytest.fixture
def models(make_models, workspace):
    write_forecaster(workspace, "echo", ECHO)
    return make_models(TABLES)


def forecast(models, name, bars):
    return models.fit_and_forecast([name], bars, SYMBOLS, CUT_DAY)[name]


@pytest.mark.parametrize("name", NAMES)
def test_changing_every_later_bar_changes_no_forecast(models, name):
    factors = np.random.default_rng(1).uniform(0.5, 2, (6, *BARS.close.shape))
    factors[:, : CUT + 31] = 1
    fields = ("open", "high", "low", "close", "adj_close", "volume")
    other = replace(BARS, **{field: getattr(BARS, field) * each for field, each in zip(fields, factors, strict=True)})
    made, remade = forecast(models, name, BARS), forecast(models, name, without(other, slice(CUT + 40, CUT + 45), 0))
    assert answered(made).all()
    np.testing.assert_array_equal(figures(made)[:30], figures(remade)[:30])
    assert not np.array_equal(figures(made)[30], figures(remade)[30], equal_nan=True)


@pytest.mark.parametrize("name", NAMES)
def test_a_dividend_and_a_split_after_training_change_no_forecast(models, name):
    fitted = models.fit([name], BARS.until(CUT_DAY), SYMBOLS)
    rewritten = scaled(scaled(scaled(BARS, 0.25), 4, ["volume"]), 0.97, ["adj_close"])
    for _, outcome in fitted.values():
        before, after = (figures(models.forecast(outcome.fits, bars, SYMBOLS, CUT)) for bars in (BARS, rewritten))
        np.testing.assert_allclose(after, before, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("name", NAMES)
def test_dirty_bars_give_sound_forecasts_on_the_days_that_have_one(models, name):
    bars = without(without(without(BARS, slice(0, 150), 1), slice(300, 320), 0), CUT + 5, 0)
    bars.volume[200:260] = 0
    for field in ("open", "high", "low", "close", "adj_close"):
        getattr(bars, field)[200:260] = bars.close[200]
    bars.open[CUT + 9] = bars.high[CUT + 9] = bars.volume[CUT + 9] = np.nan
    made = forecast(models, name, bars)
    assert np.argwhere(~answered(made))[:1].tolist() == [[4, 0]]
    assert answered(made)[6:].all()
    assert not np.isinf(figures(made)).any()
    assert not (np.diff(made.quantiles) < 0).any()
    assert not (np.abs(made.p_up - 0.5) > 0.5).any()


@pytest.mark.parametrize("name", [name for name in NAMES if name != "echo"])
def test_one_seed_gives_one_result(make_models, name):
    first, second = (forecast(make_models(TABLES, fresh=True), name, BARS) for _ in range(2))
    np.testing.assert_array_equal(figures(first), figures(second))


@pytest.mark.parametrize("name", [name for name in PRESETS if name != "garch"] + ["echo"])
def test_a_planted_signal_is_found(make_models, workspace, name):
    write_forecaster(workspace, "echo", ECHO)
    longer = {each: {"epochs": 15, "learning_rate": 0.02} for each in PRESETS if PRESETS[each][1].get("epochs")}
    assert zigzag_hit_rate(make_models(longer), name) > 0.7


@pytest.mark.parametrize("name", ["lstm", "gru"])
def test_a_default_network_learns_a_planted_signal_without_the_shortcut(make_models, name):
    assert zigzag_hit_rate(make_models({name: {"shortcut": False, "steps": 150}}), name) > 0.7
    assert zigzag_hit_rate(make_models({name: {"shortcut": False, "steps": 1}}), name) < 0.6


def zigzag_hit_rate(models, name):
    """On prices whose every day undoes most of the last."""
    levels = np.random.default_rng(2).normal(0, 0.004, BARS.close.shape)
    for row in range(1, len(levels)):
        levels[row] -= 0.8 * levels[row - 1]
    bars = with_returns(BARS, np.diff(levels, axis=0, prepend=0))
    made = forecast(models, name, bars)
    rose = np.diff(bars.close[CUT + 1 :, :2], axis=0) > 0
    has_odds = np.isfinite(made.p_up[:-1, :, 0]).all()
    called = made.p_up[:-1, :, 0] > 0.5 if has_odds else made.expected_return[:-1, :, 0] > 0
    return (called == rose).mean()


@pytest.mark.parametrize("name", ["garch", "lstm", "gru"])
def test_bands_widen_when_the_market_turns_wild(make_models, name):
    wild = np.arange(len(BARS.dates)) // 50 % 2 == 1
    noise = np.random.default_rng(3).normal(size=BARS.close.shape)
    made = forecast(make_models(), name, with_returns(BARS, noise * np.where(wild, 0.04, 0.008)[:, None]))
    width = made.quantiles[:, :, 0, 5] - made.quantiles[:, :, 0, 1]
    assert width[80:98].mean() > 1.5 * width[30:48].mean()


def test_the_default_models_forecast_everything_for_ten_days(models):
    made = models.fit_and_forecast(["ensemble"], BARS, SYMBOLS, CUT_DAY)
    assert all(np.isfinite(figures(made[name])).all() for name in ("lstm", "gru", "ensemble"))
    members = [made[name].expected_return for name in ("lstm", "gru", "naive_bayes")]
    np.testing.assert_allclose(made["ensemble"].expected_return, np.mean(members, axis=0), atol=1e-8)


def test_naive_bayes_stays_near_the_base_rate_on_a_random_walk_and_leans_both_ways(models):
    made = forecast(models, "naive_bayes", BARS)
    edge = (made.p_up - made.base_rate)[:, :, 0]
    assert edge.std() < 0.025
    assert min((edge > 0.002).mean(), (edge < -0.002).mean()) > 0.15
