import numpy as np
import pytest

from bot.core.config import Limits
from bot.portfolio.book import Book, Fills
from bot.portfolio.decision import decide
from bot.portfolio.reasons import Reason
from bot.strategy.strategy import StrategyResult
from tests.portfolio.helpers import bars_of, book_of, returning, run

ALL = np.ones(5, dtype=bool)


def decided(book, weights, has_bar=ALL, tradable=None, **limits):
    answer = StrategyResult(np.array(weights, dtype=float), has_bar if tradable is None else tradable)
    return decide(book, answer, has_bar, Limits(**limits))


def test_the_largest_weight_is_a_quarter_or_an_equal_share():
    decision = decided(book_of(10_000), [0.9, 0.1, 0, 0, 0])
    assert decision.buy.tolist() == [2500, 1000, 0, 0, 0]
    assert "largest weight" in decision.explain(0)
    assert decided(Book.open(("A", "B"), 1000), [1, 0], has_bar=ALL[:2]).buy.tolist() == [500, 0]


def test_weights_over_the_whole_book_are_scaled_down():
    decision = decided(book_of(1000), [1] * 5)
    assert decision.buy.tolist() == [200] * 5
    assert (decision.reasons == Reason.FITTED).all()


def test_the_capital_cap_bounds_what_is_invested():
    decision = decided(book_of(10_000), [0.2] * 5, capital=1000)
    assert decision.buy.sum() == pytest.approx(1000, abs=0.05)
    assert (decision.reasons == Reason.CAPITAL).all()


def test_small_changes_are_not_traded_but_a_full_exit_is():
    decision = decided(book_of(7999, AAA=20, BBB=0.01), [0.205, 0, 0.0003, 0.1, 0])
    assert decision.reasons.tolist() == [Reason.BAND, 0, Reason.MIN_ORDER, 0, 0]
    assert decision.sell.tolist() == [0, 0.01, 0, 0, 0]
    assert decision.buy.tolist() == [0, 0, 0, 1000, 0]


def test_the_defaults_let_500_symbols_be_bought():
    everything = np.ones(500, dtype=bool)
    book = Book.open([f"S{number}" for number in range(500)], 10_000)
    assert (decided(book, everything / 500, has_bar=everything).buy == 20).all()


def test_a_frozen_symbol_keeps_its_shares_and_the_others_fit_around_it():
    has_bar, tradable = np.array([0, 1, 1, 1, 1], bool), np.array([0, 0, 1, 1, 1], bool)
    decision = decided(book_of(6000, AAA=20, BBB=20), [0, 0, 0.25, 0.25, 0.25], has_bar, tradable)
    assert decision.target == pytest.approx([0.2] * 5)
    assert not decision.sell.any()
    assert decision.reasons[:2].tolist() == [Reason.NO_BAR, Reason.NO_FORECAST]


def test_a_symbol_taken_out_of_the_config_is_sold():
    book = book_of(0, AAA=5, EEE=5).with_symbols(["AAA"])
    decision = decided(book, [0.5], has_bar=ALL[:1])
    assert (decision.symbols, decision.sell.tolist()) == (("AAA", "EEE"), [0, 5])
    assert decision.reasons[1] == Reason.REMOVED


def test_a_failed_strategy_holds_its_book():
    decision = decide(book_of(500, AAA=50), StrategyResult(failure="boom"), ALL, Limits())
    assert not decision.sell.any()
    assert not decision.buy.any()


@pytest.mark.parametrize("brake", ["stop_loss", "max_drawdown"])
def test_a_brake_sells_after_the_close_that_trips_it_and_cools_off(brake):
    bars = bars_of([100, 100, 91, 89, 89, 89, 89, 89, 89])
    shares = run(returning("day.equal_weights()"), bars, **{brake: 0.1}, cool_off_days=3).holdings.shares[:, 0]
    assert (shares > 0).tolist() == [False, True, True, True, False, False, False, True, True]


@pytest.mark.parametrize("brake", ["stop_loss", "max_drawdown"])
def test_a_brake_sells_what_has_a_bar_but_no_forecast_and_is_judged_anew_after_an_edit(brake):
    book = book_of(0, AAA=10, BBB=10)
    has_bar = np.array([True, False, True, True, True])
    book.settle(Fills.none(5), np.zeros(5), np.where(has_bar, 50, np.nan))
    assert decided(book, [0] * 5, has_bar, ~ALL, **{brake: 0.1}).sell.tolist() == [10, 0, 0, 0, 0]
    assert not decided(book, [0] * 5, has_bar, ~ALL, **{brake: 0.9}).sell.any()
