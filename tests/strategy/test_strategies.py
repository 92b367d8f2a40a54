from dataclasses import replace

import numpy as np
import pytest

from bot.core.errors import BadInput
from bot.core.workspace import starter_files
from bot.ledger.ledger import Ledger
from bot.portfolio.book import Book
from bot.strategy.day import Day, MarketView
from bot.strategy.loader import StrategySpec
from bot.strategy.strategy import ask
from tests.portfolio.helpers import SYMBOLS, bars_of, book_of, built_in, forecasts_of, last_day, returning, run
from tests.support import random_bars, strategy_source

BARS = random_bars(SYMBOLS, last="2021-06-30")
MODELS = ("lstm", "gru", "naive_bayes", "ensemble")
NAMES = sorted(path.stem for path in (starter_files() / "strategies").glob("*.py"))


def weights(name, book=None, forecasts=None, **settings):
    answer = ask(built_in(name, **settings).build(), last_day(BARS, book, is_first=book is None, **forecasts or {}))
    assert not answer.failure
    return answer.weights


def all_models(**forecast):
    return dict.fromkeys(MODELS, forecasts_of(BARS, **forecast))


def test_consensus_rises_with_return_falls_with_risk_and_drops_an_agreed_fall():
    forecasts = all_models(expected=[0.004, 0.008, 0.004, -0.002, 0.004], risk=[0.05, 0.05, 0.08, 0.05, 0.05])
    base, better, riskier, falling, _ = weights("consensus", forecasts=forecasts)
    assert better > base > riskier > falling == 0
    assert weights("consensus", book_of(0, DDD=10), forecasts)[3] == 0


def test_risk_weighted_ignores_return_and_holds_cash_when_risk_is_high():
    calm = weights(
        "risk_weighted", forecasts=all_models(expected=[-1, 1, 0, 0, 0], risk=[0.02, 0.02, 0.04, 0.02, 0.02])
    )
    assert calm[0] == pytest.approx(calm[1])
    assert calm[2] < calm[0]
    assert weights("risk_weighted", forecasts=all_models(risk=0.2)).sum() < calm.sum() / 2


def test_a_symbol_with_half_a_forecast_is_frozen_and_spares_the_others():
    chosen = weights("risk_weighted", forecasts=all_models(risk=[np.nan, 0.02, 0.02, 0.02, 0.02]))
    assert (chosen > 0).tolist() == [False, True, True, True, True]


def test_threshold_holds_what_clears_it():
    forecasts = all_models(expected=[0.003, 0.001, np.nan, -0.01, 0.02])
    assert weights("threshold", forecasts=forecasts).tolist() == [0.5, 0, 0, 0, 0.5]


def test_direction_buys_above_the_usual_share_sells_below_and_waits_inside_the_margin():
    forecasts = all_models(p_up=[0.51, 0.52, 0.52, 0.53, 0.51])
    assert weights("direction", book_of(0, AAA=1, BBB=1), forecasts, margin=0.005).tolist() == [0, 0.5, 0, 0.5, 0]


def test_top_k_replaces_only_a_few_a_day():
    forecasts = all_models(expected=[1, 2, 3, 4, 5])
    assert weights("top_k", forecasts=forecasts, top=2).tolist() == [0, 0, 0, 0.5, 0.5]
    assert weights("top_k", book_of(0, AAA=1, BBB=1), forecasts, top=2, replace=1).tolist() == [0, 0.5, 0, 0, 0.5]


def test_momentum_holds_the_largest_rises():
    best = np.argsort(BARS.adj_close[-1] / BARS.adj_close[-21])[-2:]
    assert np.flatnonzero(weights("momentum", lookback=20, top=2)).tolist() == sorted(best)


def test_buy_and_hold_never_rebalances_however_far_it_drifts():
    holdings = run(built_in("buy_and_hold"), bars_of([[10, 10], [10, 10], [50, 5], [90, 1], [90, 1]])).holdings
    assert holdings.shares[-1] == pytest.approx([5000, 5000], abs=0.01)
    assert not holdings.sold.any()


@pytest.mark.parametrize("late_row", [2, 3])
def test_buy_and_hold_buys_a_symbol_whose_bar_was_late_at_the_start(late_row):
    close = np.full((7, 2), 10.0)
    close[late_row, 1] = np.nan
    holdings = run(built_in("buy_and_hold"), bars_of(close), first=2).holdings
    assert holdings.shares[-1] == pytest.approx([5000, 5000], abs=0.01)
    assert not holdings.sold.any()


def test_a_strategy_cannot_carry_state_from_day_to_day():
    source = strategy_source("self.seen.append(1)", "return {'AAA': len(self.seen) / 10}") + "    seen: list = []"
    shares = run(StrategySpec("mine", "mine", source, {}), bars_of([10] * 5)).holdings.shares
    assert shares[-1] == shares[1]


@pytest.mark.parametrize("name", NAMES)
def test_a_built_in_strategy_fits_on_a_screen_and_copes_with_gaps(name):
    assert len(built_in(name).source.splitlines()) <= 35
    bars = random_bars(SYMBOLS, last="2021-06-30")
    bars.close[:, 0] = bars.adj_close[:, 0] = np.nan
    forecasts = all_models(expected=[np.nan, np.nan, 0.01, 0.01, 0.02], p_up=[np.nan, np.nan, 0.6, 0.6, 0.6])
    answer = ask(built_in(name).build(), last_day(bars, **forecasts))
    assert answer.weights[0] == 0 < answer.weights.sum() <= 1 + 1e-9


@pytest.mark.parametrize(
    ("expression", "reason"),
    [
        ("1 / 0", "ZeroDivisionError: division by zero (strategies/mine.py, line 7)"),
        ("{'AAA': float('nan')}", "AAA = nan"),
        ("{'BBB': -0.1}", "BBB = -0.1"),
        ("{'ZZZ': 0.1}", "ZZZ: unknown"),
        ("np.ones(3)", "shape (3,) for 5 symbols"),
        ("None", "returned None"),
        ("exit()", "SystemExit"),
        ("day.close.fill(1)", "read-only"),
        ("day.history(5000)", "1260 trading days"),
        ("day.change(-1)", "look back"),
        ("day.forecast('gru', 11)", "from 1 to 10"),
    ],
)
def test_a_bad_answer_is_a_failure_with_its_reason(expression, reason):
    answer = ask(returning(expression).build(), last_day(BARS))
    assert answer.weights is None
    assert reason in answer.failure


@pytest.mark.parametrize(
    "expression", ["{'bbb': 0.5}", "day.pandas(np.array([0, 0.5, 0, 0, 0]))[::-1]", "[0, 0.5, 0, 0, 0]"]
)
def test_weights_can_be_a_dict_a_series_or_a_list(expression):
    assert ask(returning(expression).build(), last_day(BARS)).weights.tolist() == [0, 0.5, 0, 0, 0]


def test_nothing_that_a_day_shows_depends_on_later_bars_or_dividends():
    def view(bars):
        day = Day(MarketView(bars, {}), 100, Book.open(SYMBOLS, 1), True)
        return np.vstack([day.close, day.history(200), day.history(5, "high"), day.change(20), day.volatility(50)])

    later = random_bars(SYMBOLS, last="2021-06-30")
    later.adj_close[:150] *= 0.9
    later.close[101:] *= 3
    np.testing.assert_allclose(view(later), view(BARS.rows(None, 101)), rtol=1e-9)


def test_history_is_adjusted_and_ends_at_todays_close():
    day = last_day(bars_of([100, 90, 90], adj_close=[45, 45, 45]))
    assert day.history(3)[:, 0].tolist() == [90, 90, 90]
    assert day.pandas(day.history(9)).shape == (3, 1)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (built_in("momentum", lookbak=5), "Did you mean 'lookback'?"),
        (built_in("momentum", top="many"), "top: Input should be a valid integer"),
        (StrategySpec("mine", "mine", "def broken(:", {}), "strategies/mine.py cannot be loaded: SyntaxError"),
        (StrategySpec("mine", "mine", "x = 1", {}), "must define one Strategy class"),
    ],
)
def test_a_strategy_that_cannot_be_built_says_why(spec, message):
    with pytest.raises(BadInput) as error:
        spec.build()
    assert message in str(error.value)


def test_a_comment_is_no_new_version_but_a_setting_or_a_symbol_is():
    spec, identify = StrategySpec("mine", "mine", strategy_source("return {}"), {}), Ledger(None).versions.identify
    first = identify(spec, SYMBOLS)
    assert identify(replace(spec, source="# note\n" + spec.source), SYMBOLS[::-1]) == first
    assert len({first, identify(replace(spec, settings={"top": 1}), SYMBOLS), identify(spec, SYMBOLS[:1])}) == 3
