"""The scorecard: each figure beside its baseline, with an interval and a verdict.

It is worked out from a few sums per day, so the ledger need not read old forecasts to show it.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bot.core.arrays import Flags, Floats
from bot.forecast.forecasts import BAND_HIGH, BAND_LOW, LEVELS, Forecasts
from bot.forecast.scoring.intervals import Estimate, days_needed, loss_ratio, ratio

BAND_SHARE = 0.8  # of outcomes should fall in the band from the 10% to the 90% quantile
# The reading of a figure that beats its baseline without showing skill.
MATCHED_BY_CONSTANT = "matched by a constant forecast"
BIN_EDGES = (0.0, 0.40, 0.45, 0.50, 0.55, 0.60, 1.0)  # of P(up), in the calibration table
_BINS = range(len(BIN_EDGES) - 1)

# The sums over one day's symbols. Each line starts with a count of forecasts, followed by sums over those forecasts.
# So "returns", "directions", "bands" and "quantiles" are counts, and hold no return or quantile.
# The ledger stores them by position: add columns only at the end, with a migration.
SUMS = (
    "forecasts",  # how many there are of any kind
    *("returns", "squared_error", "no_change_error", "realised"),  # how many have an expected return
    *("directions", "hits", "rises", "brier", "base_brier"),  # how many have a P(up)
    *("bands", "covered"),  # how many have an 80% band, and how many outcomes fell in it
    *("quantiles", "pinball", "garch_pinball"),  # how many have quantiles from both the model and GARCH
    *("ranked", "rank_ic"),  # 1 if the day's symbols could be ranked, and the rank correlation
    *(f"bin{each}_{part}" for each in _BINS for part in ("forecasts", "p_up", "rises")),  # with P(up) in that bin
)

Scorecard = dict[str, float | int | str | None]


@dataclass(frozen=True)
class Figure:
    """One measure of skill. A scorecard holds `key`, `key_baseline`, `key_low`, `key_high` and `key_reading`.

    The reading says in words how the interval lies against the baseline, such as "better" or "too early".
    """

    key: str
    label: str
    rival: str  # the baseline, as a sentence names it


FIGURES = (
    Figure("mse_vs_no_change", "squared error / no change", '"no change"'),
    Figure("hit_rate", "hit rate, against always up", '"always up"'),
    Figure("brier_vs_base", "Brier score / base rate", "the base rate"),
    Figure("rank_ic", "rank IC", "a random ranking"),
    Figure("pinball_vs_garch", "quantile loss / GARCH", "GARCH"),
    Figure("cover80", "80% band covers", "80%"),
)
_DIRECTION_FIGURES = FIGURES[:4]  # the others are about risk


def realised_returns(prices: Floats, horizon: int) -> Floats:
    """The log return from each row to `horizon` rows later; NaN where that day has not come."""
    realised = np.full(prices.shape, np.nan)
    realised[:-horizon] = np.log(prices[horizon:]) - np.log(prices[:-horizon])
    return realised


def pinball(realised: Floats, quantiles: Floats) -> Floats:
    """The pinball (quantile) loss of each outcome, averaged over LEVELS, which are the last axis of `quantiles`."""
    error = realised[..., None] - quantiles
    loss: Floats = np.maximum(LEVELS * error, (LEVELS - 1) * error).mean(axis=-1)
    return loss


def day_sums(model: Forecasts, garch: Forecasts | None, horizon: int, realised: Floats) -> Floats:
    """A row of SUMS for each of the model's days. A figure and its baseline are summed over the same forecasts.

    `realised` holds the log returns over `horizon`, shaped (day, symbol) like the model. `garch` is GARCH's
    forecasts for the same days, and any symbols.
    """
    realised = realised.astype(float)
    expected, p_up, base_rate, quantiles = (
        values[:, :, horizon - 1].astype(float)
        for values in (model.expected_return, model.p_up, model.base_rate, model.quantiles)
    )
    known, rose = np.isfinite(realised), realised > 0
    low, high = quantiles[..., BAND_LOW], quantiles[..., BAND_HIGH]
    has_return = known & np.isfinite(expected)
    has_direction = known & np.isfinite(p_up + base_rate)
    has_band = known & np.isfinite(low + high)
    loss = pinball(realised, quantiles)
    garch_loss = np.full_like(loss, np.nan)
    if garch is not None:
        garch_loss = pinball(realised, garch.select(model.symbols).quantiles[:, :, horizon - 1])

    def count_and_sums(counted: Flags, *summands: Floats | Flags) -> list[Floats]:
        return [counted.sum(axis=1), *(np.where(counted, each, 0).sum(axis=1) for each in summands)]

    bins = np.digitize(p_up, BIN_EDGES[1:-1])
    columns = [  # line for line as in SUMS
        *count_and_sums(has_return | has_direction | has_band),
        *count_and_sums(has_return, (realised - expected) ** 2, realised**2, realised),
        *count_and_sums(has_direction, (p_up > 0.5) == rose, rose, (p_up - rose) ** 2, (base_rate - rose) ** 2),
        *count_and_sums(has_band, (low <= realised) & (realised <= high)),
        *count_and_sums(np.isfinite(loss + garch_loss), loss, garch_loss),
        *_rank_correlations(expected, realised, has_return),
        *(column for each in _BINS for column in count_and_sums(has_direction & (bins == each), p_up, rose)),
    ]
    return np.column_stack(columns).astype(float)


def _rank_correlations(expected: Floats, realised: Floats, counted: Flags) -> tuple[Floats, Floats]:
    """For each day, 1 if the symbols can be ranked, and Spearman's correlation if so.

    `scipy.stats.spearmanr` is several times slower, and importing it would add to every evening's work.
    """
    ranked, correlation = np.zeros((2, len(expected)))
    for day in np.flatnonzero(counted.sum(axis=1) > 1):
        forecast_ranks = _centred_ranks(expected[day, counted[day]])
        outcome_ranks = _centred_ranks(realised[day, counted[day]])
        scale = np.sqrt((forecast_ranks @ forecast_ranks) * (outcome_ranks @ outcome_ranks))
        if scale:  # 0 if all forecasts, or all outcomes, are equal
            ranked[day], correlation[day] = 1, forecast_ranks @ outcome_ranks / scale
    return ranked, correlation


def _centred_ranks(values: Floats) -> Floats:
    """Ranks less their mean. Equal values share the mean of their ranks."""
    ordered = np.sort(values)
    return (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right") - len(values)) / 2


def scorecard(sums: Floats, horizon: int) -> Scorecard:
    """One model's scorecard, from its rows of `day_sums`, oldest first. What the model does not forecast is None."""
    scored = np.reshape(sums, (-1, len(SUMS)))
    scored = scored[scored[:, SUMS.index("forecasts")] > 0]
    daily = dict(zip(SUMS, scored.T, strict=True))
    card: Scorecard = {"days": len(scored), "forecasts": int(daily["forecasts"].sum())}

    directions, hits, rises = daily["directions"], daily["hits"], daily["rises"]
    always_up = float(rises.sum() / max(directions.sum(), 1))
    # The interval is that of the model's lead over "always up". A model that has said "up" every time leads by exactly
    # 0 each day, which would give an interval of no width. So the standard error has a floor of 1 / days, as if one
    # whole day's calls had gone the other way. `ratio` takes that floor as a variance per forecast.
    variance_floor = float(directions.sum()) / max(int(np.count_nonzero(directions)), 1) ** 2
    hit_rate = ratio(hits - rises, directions, horizon, min_variance=variance_floor).plus(always_up).clipped(0, 1)
    squared_error = loss_ratio(daily["squared_error"], daily["no_change_error"], horizon)
    brier = loss_ratio(daily["brier"], daily["base_brier"], horizon)
    rank_ic = ratio(daily["rank_ic"], daily["ranked"], horizon).clipped(-1, 1)
    quantile_loss = loss_ratio(daily["pinball"], daily["garch_pinball"], horizon)
    binomial_variance = BAND_SHARE * (1 - BAND_SHARE)
    coverage = ratio(daily["covered"], daily["bands"], horizon, min_variance=binomial_variance).clipped(0, 1)

    beats_constant = _beats_best_constant(daily, always_up, horizon)
    better = {key: "better" if beats else MATCHED_BY_CONSTANT for key, beats in beats_constant.items()}
    card |= _entries("mse_vs_no_change", squared_error, 1.0, if_above="worse", if_below=better["squared_error"])
    card |= _entries("hit_rate", hit_rate, always_up, if_above=better["hits"], if_below="worse")
    card |= _entries("brier_vs_base", brier, 1.0, if_above="worse", if_below=better["brier"])
    card |= _entries("rank_ic", rank_ic, 0.0, if_above="better", if_below="worse")
    card |= _entries("pinball_vs_garch", quantile_loss, 1.0, if_above="worse", if_below="better")
    card |= _entries("cover80", coverage, BAND_SHARE, if_above="too wide", if_below="too narrow")
    return card | {"verdict": _verdict(card, len(scored), horizon)}


def _beats_best_constant(daily: Mapping[str, Floats], share_rose: float, horizon: int) -> dict[str, bool]:
    """For three of the sums, whether the model clearly beats the best constant forecast, chosen with hindsight.

    A baseline can go stale: in a falling market, "always down" beats "always up". That is not skill.
    """
    directions, rises = daily["directions"], daily["rises"]
    falls = directions - rises
    # The best constant P(up) is the share that rose, and the best constant return is the mean return.
    constant_brier = rises * (1 - share_rose) ** 2 + falls * share_rose**2
    mean = daily["realised"].sum() / max(daily["returns"].sum(), 1)
    # The sum of (realised - mean) ** 2, multiplied out so that the stored sums give it.
    constant_error = daily["no_change_error"] - 2 * mean * daily["realised"] + mean**2 * daily["returns"]
    return {
        "squared_error": loss_ratio(daily["squared_error"], constant_error, horizon).below(1),
        "hits": ratio(daily["hits"] - falls, directions, horizon).above(0),  # against "always down"
        "brier": loss_ratio(daily["brier"], constant_brier, horizon).below(1),
    }


def _entries(key: str, estimate: Estimate, baseline: float, *, if_above: str, if_below: str) -> Scorecard:
    """One figure's five entries. `if_above` is its reading when the whole interval is above `baseline`."""
    if estimate.low is None:
        reading = "too early"
    elif estimate.above(baseline):
        reading = if_above
    elif estimate.below(baseline):
        reading = if_below
    else:
        reading = "not distinguishable"
    entries: Scorecard = {
        key: estimate.value,
        f"{key}_baseline": baseline,
        f"{key}_low": estimate.low,
        f"{key}_high": estimate.high,
        f"{key}_reading": reading,
    }
    return dict.fromkeys(entries) if estimate.value is None else entries


def _verdict(card: Scorecard, days: int, horizon: int) -> str:
    """The readings in one sentence."""
    if not days:
        return "no forecast has come due yet"
    after = "after 1 day" if days == 1 else f"after {days:,} days"
    if days < days_needed(horizon):
        return f"too early to tell {after}; it takes at least {days_needed(horizon)}"
    direction, bands = f"{_direction_verdict(card)} {after}", _bands_verdict(card)
    return f"on direction, {direction}; its bands are {bands}" if bands else direction


def _direction_verdict(card: Scorecard) -> str:
    findings = []
    for reading in ("better", "worse"):
        if baselines := [figure.rival for figure in _DIRECTION_FIGURES if card[f"{figure.key}_reading"] == reading]:
            findings.append(f"{reading} than {' and '.join(baselines)}")
    return ", but ".join(findings) or "not distinguishable from luck"


def _bands_verdict(card: Scorecard) -> str:
    """Empty if neither figure of risk is clear of its baseline."""
    loss, coverage = card["pinball_vs_garch_reading"], card["cover80_reading"]
    findings = []
    if loss in ("better", "worse"):
        findings.append(f"{loss} than GARCH's")
    if coverage in ("too wide", "too narrow"):
        findings.append(str(coverage))
    return (", but " if loss == "better" else " and ").join(findings)


def figure_rows(card: Scorecard) -> list[Scorecard]:
    """A scorecard as a table: a row for each figure that the model has."""
    parts = ("baseline", "low", "high", "reading")
    return [
        {"figure": figure.label, "value": card[figure.key]} | {part: card[f"{figure.key}_{part}"] for part in parts}
        for figure in FIGURES
        if card[figure.key] is not None
    ]


def calibration(sums: Floats) -> list[dict[str, float]]:
    """A reliability table. For each bin of P(up) that was used: the mean forecast, and the share that rose."""
    totals = np.reshape(sums, (-1, len(SUMS))).sum(axis=0)
    by_bin = totals[SUMS.index("bin0_forecasts") :].reshape(-1, 3).tolist()
    return [
        {"from": low, "to": high, "forecasts": int(count), "p_up": p_up / count, "rose": rises / count}
        for low, high, (count, p_up, rises) in zip(BIN_EDGES, BIN_EDGES[1:], by_bin, strict=False)
        if count
    ]
