import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from bot.forecast.forecasts import LEVELS, MAX_HORIZON, Forecasts
from bot.forecast.scoring.intervals import days_needed, ratio
from bot.forecast.scoring.scorecard import (
    FIGURES,
    SUMS,
    calibration,
    day_sums,
    figure_rows,
    realised_returns,
    scorecard,
)

VOLATILITY = 0.02
DIRECTION = ("mse_vs_no_change", "hit_rate", "brier_vs_base", "rank_ic")


def normal_forecasts(mean, spread, base_rate=0.5):
    """The same normal distribution at every horizon. `mean` is shaped (day, symbol)."""
    mean = np.repeat(np.asarray(mean, float)[..., None], MAX_HORIZON, axis=-1)
    arrays = (
        mean,
        stats.norm.cdf(mean / spread),
        np.zeros_like(mean) + base_rate,
        mean[..., None] + spread * stats.norm.ppf(LEVELS),
    )
    dates = np.datetime64("2020-01-01") + np.arange(len(mean))
    return Forecasts(dates, tuple(f"S{n}" for n in range(mean.shape[1])), *(each.astype("f4") for each in arrays))


def random_walk(rng, days, symbols, horizon):
    """Returns over the horizon, of heavy-tailed symbols that share half their variance."""
    shocks = (rng.standard_t(5, (days + horizon, 1)) + rng.standard_t(5, (days + horizon, symbols))) / np.sqrt(10 / 3)
    return realised_returns(np.exp(VOLATILITY * shocks.cumsum(axis=0)), horizon)[:days]


def readings(card, keys=DIRECTION):
    return {card[f"{key}_reading"] for key in keys}


def test_figures_match_a_case_worked_on_paper():
    model = normal_forecasts([[0.01, -0.01, 0.02]], 0.01, base_rate=0.6)
    model = replace(model, p_up=np.zeros_like(model.p_up) + np.float32([[0.7], [0.3], [0.8]]))
    card = scorecard(day_sums(model, model, 1, np.array([[0.02, -0.01, -0.02]])), 1)
    assert card["mse_vs_no_change"] == pytest.approx((1 + 0 + 16) / (4 + 1 + 4))
    assert (card["hit_rate"], card["hit_rate_baseline"]) == pytest.approx((2 / 3, 1 / 3))
    assert card["brier_vs_base"] == pytest.approx((0.09 + 0.09 + 0.64) / (0.16 + 0.36 + 0.36))
    assert (card["cover80"], card["pinball_vs_garch"], card["rank_ic"]) == pytest.approx((2 / 3, 1, -0.5))


def test_always_saying_up_has_a_hit_rate_whose_interval_narrows_but_never_closes():
    def width(days):
        realised = random_walk(np.random.default_rng(0), days, 3, 1)
        card = scorecard(day_sums(normal_forecasts(np.full((days, 3), 0.001), 0.02), None, 1, realised), 1)
        assert card["hit_rate_low"] < card["hit_rate"] == card["hit_rate_baseline"] < card["hit_rate_high"]
        return card["hit_rate_high"] - card["hit_rate_low"]

    assert width(43) > width(1000) > 4 / 1000


def test_rank_ic_is_spearmans_with_ties_and_gaps():
    rng = np.random.default_rng(0)
    said, was = rng.integers(0, 4, (2, 1, 30)) / 64
    was[0, :5] = np.nan
    card = scorecard(day_sums(normal_forecasts(said, 0.01), None, 1, was), 1)
    assert card["rank_ic"] == pytest.approx(stats.spearmanr(said[0, 5:], was[0, 5:]).statistic)


@pytest.mark.parametrize(("days", "symbols", "horizon"), [(25, 2, 1), (43, 2, 5), (70, 10, 10), (250, 10, 10)])
def test_luck_on_random_walks_is_rarely_called_an_edge(days, symbols, horizon):
    rng = np.random.default_rng(days)
    claims = 0
    for _ in range(100):
        opinions = random_walk(rng, days, symbols, 20) / 200  # slow, shared between symbols, and worthless
        model = normal_forecasts(opinions, VOLATILITY * np.sqrt(horizon))
        card = scorecard(day_sums(model, None, horizon, random_walk(rng, days, symbols, horizon)), horizon)
        claims += "better" in card["verdict"]
    assert claims <= 2


@pytest.mark.parametrize("horizon", [1, 10])
def test_intervals_hold_the_truth_despite_overlap_and_shared_moves(horizon):
    rng = np.random.default_rng(1)
    estimates = [ratio(random_walk(rng, 120, 5, horizon).sum(axis=1), np.full(120, 5), horizon) for _ in range(1000)]
    assert sum(each.above(0) or each.below(0) for each in estimates) <= 10
    assert sum(abs(each.value) > (each.high - each.value) / 2 for each in estimates) >= 20, "needlessly wide"


def test_copies_of_one_symbol_do_not_narrow_the_interval():
    rng = np.random.default_rng(2)
    said, was = rng.normal(0, 0.005, (100, 1)), random_walk(rng, 100, 1, 1)
    one, many = (
        scorecard(day_sums(normal_forecasts(said.repeat(n, 1), 0.02), None, 1, was.repeat(n, 1)), 1) for n in (1, 50)
    )
    assert many["mse_vs_no_change_low"] == pytest.approx(one["mse_vs_no_change_low"])


@pytest.mark.parametrize("horizon", [1, 5, 10])
def test_a_planted_signal_is_found(horizon):
    rng = np.random.default_rng(3)
    spread = VOLATILITY * np.sqrt(horizon)
    signal = rng.normal(0, 0.6 * spread, (500, 10))
    realised = signal + random_walk(rng, 500, 10, horizon)
    blind = normal_forecasts(0 * signal, realised.std())
    card = scorecard(day_sums(normal_forecasts(signal, spread), blind, horizon, realised), horizon)
    assert readings(card, (*DIRECTION, "pinball_vs_garch")) == {"better"}
    assert 'better than "no change"' in card["verdict"]
    assert "better than GARCH's" in card["verdict"]


def test_a_confident_wrong_model_is_called_worse_and_its_bands_too_narrow():
    rng = np.random.default_rng(4)
    model = normal_forecasts(rng.normal(0, 0.04, (300, 5)), 0.005)
    card = scorecard(day_sums(model, None, 1, random_walk(rng, 300, 5, 1)), 1)
    assert 'worse than "no change"' in card["verdict"]
    assert card["cover80_reading"] == "too narrow"


def test_a_model_that_drifts_far_from_the_price_is_called_worse_though_its_errors_persist():
    drift = np.linspace(0, 1, 340)[:, None] ** 3 * 0.5
    realised = random_walk(np.random.default_rng(9), 340, 1, 5)
    assert (
        scorecard(day_sums(normal_forecasts(drift, 0.04), None, 5, realised), 5)["mse_vs_no_change_reading"] == "worse"
    )


def test_beating_a_stale_baseline_with_a_constant_is_no_skill():
    rng = np.random.default_rng(5)
    model = normal_forecasts(np.full((1000, 20), -1e-4), 0.02, base_rate=0.7)
    card = scorecard(day_sums(model, None, 1, random_walk(rng, 1000, 20, 1) - 0.004), 1)
    assert card["brier_vs_base_high"] < 1
    assert card["hit_rate_low"] > card["hit_rate_baseline"]
    assert card["mse_vs_no_change_high"] < 1
    assert readings(card, ("mse_vs_no_change", "brier_vs_base", "hit_rate")) == {"matched by a constant forecast"}


@pytest.mark.parametrize("horizon", [1, 5, 10])
def test_even_a_perfect_model_waits_for_enough_days(horizon):
    days = days_needed(horizon)
    realised = random_walk(np.random.default_rng(6), days, 2, horizon)
    sums = day_sums(normal_forecasts(realised, 0.001), None, horizon, realised)
    assert scorecard(sums[:3], horizon)["verdict"].startswith("too early to tell after 3 days")
    assert readings(scorecard(sums[:-1], horizon)) == {"too early"}
    assert scorecard(sums, horizon)["mse_vs_no_change_reading"] == "better"


def test_a_baseline_scored_against_itself_is_not_distinguishable_from_luck():
    model = normal_forecasts(np.zeros((43, 2)), VOLATILITY)
    card = scorecard(day_sums(model, model, 1, random_walk(np.random.default_rng(7), 43, 2, 1)), 1)
    assert card["verdict"] == "not distinguishable from luck after 43 days"


def test_no_days_give_an_empty_card():
    card = scorecard(np.empty((0, len(SUMS))), 5)
    assert (card["days"], card["verdict"], figure_rows(card)) == (0, "no forecast has come due yet", [])


def test_the_baseline_is_matched_by_symbol_and_only_where_both_answer():
    rng = np.random.default_rng(8)
    model = normal_forecasts(rng.normal(0, 0.01, (30, 3)), VOLATILITY)
    card = scorecard(day_sums(model, model.select(["S2", "S0"]), 1, random_walk(rng, 30, 3, 1)), 1)
    assert card["pinball_vs_garch"] == pytest.approx(1)


def test_calibration_sets_each_bin_beside_the_share_that_rose():
    model = normal_forecasts([[-1, -1, 1, 1, 1, 1]], 1 / stats.norm.ppf(0.7))
    table = calibration(day_sums(model, None, 1, np.array([[-1.0, 1, 1, 1, 1, -1]])))
    assert [(row["forecasts"], round(row["p_up"], 3), row["rose"]) for row in table] == [(2, 0.3, 0.5), (4, 0.7, 0.75)]


@given(st.integers(0, 999), st.integers(1, 70), st.integers(1, 4), st.sampled_from([1, 5, 10]), st.floats(0, 1))
def test_any_gaps_give_strict_json_and_the_same_sums_day_by_day(seed, days, symbols, horizon, missing):
    rng = np.random.default_rng(seed)
    said, was = np.where(rng.random((2, days, symbols)) < missing, np.nan, rng.normal(0, 0.02, (2, days, symbols)))
    model = normal_forecasts(said, VOLATILITY)
    sums = day_sums(model, model, horizon, was)
    card = json.loads(json.dumps(scorecard(sums, horizon), allow_nan=False))
    assert card["forecasts"] == np.isfinite(said + was).sum()
    for key in [figure.key for figure in FIGURES if card[f"{figure.key}_low"] is not None]:
        assert card[f"{key}_low"] <= card[key] + 1e-12 <= card[f"{key}_high"] + 2e-12
    np.testing.assert_allclose(day_sums(model.rows(-1, None), model.rows(-1, None), horizon, was[-1:]), sums[-1:])
