"""The scorecard: each figure beside its baseline, with an interval and a verdict.

It is worked out from a few sums per day, so the ledger need not read old forecasts to show it.
"""

from dataclasses import dataclass

import numpy as np

from bot.core.arrays import Flags, Floats
from bot.forecast.forecasts import LEVELS, Forecasts
from bot.forecast.scoring.intervals import Estimate, days_needed, loss_ratio, ratio

BAND_SHARE = 0.8
CONSTANT = "matched by a constant forecast"
BIN_EDGES = (0.0, 0.40, 0.45, 0.50, 0.55, 0.60, 1.0)
_BINS = range(len(BIN_EDGES) - 1)

# Stored in the ledger by position: add columns only at the end, with a migration.
SUMS = (
    *("forecasts", "returns", "squared_error", "no_change_error", "realised"),
    *("directions", "hits", "rises", "brier", "base_brier"),
    *("bands", "covered", "quantiles", "pinball", "garch_pinball"),
    *("ranked", "rank_ic"),
    *(f"bin{each}_{part}" for each in _BINS for part in ("forecasts", "p_up", "rises")),
)

Scorecard = dict[str, float | int | str | None]


@dataclass(frozen=True)
class Figure:
    """A scorecard holds `key`, and beside it `key_baseline`, `key_low`, `key_high` and `key_reading`."""

    key: str
    label: str
    rival: str


FIGURES = (
    Figure("mse_vs_no_change", "squared error / no change", '"no change"'),
    Figure("hit_rate", "hit rate, against always up", '"always up"'),
    Figure("brier_vs_base", "Brier score / base rate", "the base rate"),
    Figure("rank_ic", "rank IC", "a random ranking"),
    Figure("pinball_vs_garch", "quantile loss / GARCH", "GARCH"),
    Figure("cover80", "80% band covers", "80%"),
)
_DIRECTION = FIGURES[:4]


def realised_returns(prices: Floats, horizon: int) -> Floats:
    """The log return from each row to `horizon` rows later; NaN where that day has not come."""
    realised = np.full(prices.shape, np.nan)
    realised[:-horizon] = np.log(prices[horizon:]) - np.log(prices[:-horizon])
    return realised


def pinball(realised: Floats, quantiles: Floats) -> Floats:
    error = realised[..., None] - quantiles
    loss: Floats = np.maximum(LEVELS * error, (LEVELS - 1) * error).mean(axis=-1)
    return loss


def day_sums(model: Forecasts, baseline: Forecasts | None, horizon: int, realised: Floats) -> Floats:
    """A row of SUMS for each of the model's days. A figure and its baseline are summed over the same forecasts.

    `realised` is shaped (day, symbol) like the model. `baseline` has the same days, and any symbols.
    """
    realised = realised.astype(float)
    expected, p_up, base_rate, quantiles = (
        values[:, :, horizon - 1].astype(float)
        for values in (model.expected_return, model.p_up, model.base_rate, model.quantiles)
    )
    known, rose = np.isfinite(realised), realised > 0
    low, high = quantiles[..., 1], quantiles[..., -2]
    has_return = known & np.isfinite(expected)
    has_direction = known & np.isfinite(p_up + base_rate)
    has_band = known & np.isfinite(low + high)
    loss = pinball(realised, quantiles)
    garch_loss = np.full_like(loss, np.nan)
    if baseline is not None:
        garch_loss = pinball(realised, baseline.select(model.symbols).quantiles[:, :, horizon - 1])

    def totals(counted: Flags, *terms: Floats | Flags) -> list[Floats]:
        return [counted.sum(axis=1), *(np.where(counted, term, 0).sum(axis=1) for term in terms)]

    bins = np.digitize(p_up, BIN_EDGES[1:-1])
    columns = [
        *totals(has_return | has_direction | has_band),
        *totals(has_return, (realised - expected) ** 2, realised**2, realised),
        *totals(has_direction, (p_up > 0.5) == rose, rose, (p_up - rose) ** 2, (base_rate - rose) ** 2),
        *totals(has_band, (low <= realised) & (realised <= high)),
        *totals(np.isfinite(loss + garch_loss), loss, garch_loss),
        *_rank_correlations(expected, realised, has_return),
        *(column for each in _BINS for column in totals(has_direction & (bins == each), p_up, rose)),
    ]
    return np.column_stack(columns).astype(float)


def _rank_correlations(expected: Floats, realised: Floats, counted: Flags) -> tuple[Floats, Floats]:
    """For each day, whether the symbols can be ranked, and Spearman's correlation if so."""
    ranked, correlation = np.zeros((2, len(expected)))
    for day in np.flatnonzero(counted.sum(axis=1) > 1):
        said, was = (_centred_ranks(values[day, counted[day]]) for values in (expected, realised))
        if spread := np.sqrt((said @ said) * (was @ was)):
            ranked[day], correlation[day] = 1, said @ was / spread
    return ranked, correlation


def _centred_ranks(values: Floats) -> Floats:
    ordered = np.sort(values)
    return (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right") - len(values)) / 2


def scorecard(sums: Floats, horizon: int) -> Scorecard:
    """From one model's rows of `day_sums`, oldest first. What the model does not forecast is None."""
    scored = np.reshape(sums, (-1, len(SUMS)))
    scored = scored[scored[:, 0] > 0]
    daily = dict(zip(SUMS, scored.T, strict=True))
    card: Scorecard = {"days": len(scored), "forecasts": int(daily["forecasts"].sum())}

    def losses(own: str, rival: str) -> Estimate:
        return loss_ratio(daily[own], daily[rival], horizon)

    def add(key: str, figure: Estimate, baseline: float, above: str, below: str) -> None:
        reading = above if figure.above(baseline) else below if figure.below(baseline) else "not distinguishable"
        parts = {"": figure.value, "_baseline": baseline, "_low": figure.low, "_high": figure.high}
        for part, value in (parts | {"_reading": "too early" if figure.low is None else reading}).items():
            card[key + part] = None if figure.value is None else value

    directions, hits, rises = daily["directions"], daily["hits"], daily["rises"]
    always_up = float(rises.sum() / max(directions.sum(), 1))
    # A forecast that never changes can beat a baseline that has gone stale. To count as skill, it must also beat
    # the best such forecast, chosen with hindsight.
    constant_brier = rises * (1 - always_up) ** 2 + (directions - rises) * always_up**2
    drift = daily["realised"].sum() / max(daily["returns"].sum(), 1)
    constant_error = daily["no_change_error"] - 2 * drift * daily["realised"] + drift**2 * daily["returns"]
    lower_error = "better" if loss_ratio(daily["squared_error"], constant_error, horizon).below(1) else CONSTANT
    more_hits = "better" if ratio(hits - (directions - rises), directions, horizon).above(0) else CONSTANT
    lower_brier = "better" if loss_ratio(daily["brier"], constant_brier, horizon).below(1) else CONSTANT
    # A model that has said "up" every time so far is still uncertain by one day's calls.
    one_day = float(directions.sum()) / max(int(np.count_nonzero(directions)), 1) ** 2
    hit_rate = ratio(hits - rises, directions, horizon, least_variance=one_day).plus(always_up)
    coverage = ratio(daily["covered"], daily["bands"], horizon, least_variance=BAND_SHARE * (1 - BAND_SHARE))

    add("mse_vs_no_change", losses("squared_error", "no_change_error"), 1.0, "worse", lower_error)
    add("hit_rate", hit_rate.within(0, 1), always_up, more_hits, "worse")
    add("brier_vs_base", losses("brier", "base_brier"), 1.0, "worse", lower_brier)
    add("rank_ic", ratio(daily["rank_ic"], daily["ranked"], horizon).within(-1, 1), 0.0, "better", "worse")
    add("pinball_vs_garch", losses("pinball", "garch_pinball"), 1.0, "worse", "better")
    add("cover80", coverage.within(0, 1), BAND_SHARE, "too wide", "too narrow")
    return card | {"verdict": _verdict(card, len(scored), horizon)}


def _verdict(card: Scorecard, days: int, horizon: int) -> str:
    after = f"after {days:,} day{'s' * (days != 1)}"
    if not days:
        return "no forecast has come due yet"
    if days < days_needed(horizon):
        return f"too early to tell {after}; it takes at least {days_needed(horizon)}"
    findings = [
        f"{reading} than {' and '.join(rivals)}"
        for reading in ("better", "worse")
        if (rivals := [figure.rival for figure in _DIRECTION if card[f"{figure.key}_reading"] == reading])
    ]
    verdict = f"{', but '.join(findings) or 'not distinguishable from luck'} {after}"
    loss, coverage = card["pinball_vs_garch_reading"], card["cover80_reading"]
    bands = [f"{loss} than GARCH's"] * (loss in ("better", "worse"))
    bands += [str(coverage)] * (coverage in ("too wide", "too narrow"))
    joint = ", but " if loss == "better" else " and "
    return f"on direction, {verdict}; its bands are {joint.join(bands)}" if bands else verdict


def figure_rows(card: Scorecard) -> list[Scorecard]:
    """A scorecard for reading: a row for each figure that the model has."""
    parts = ("baseline", "low", "high", "reading")
    return [
        {"figure": figure.label, "value": card[figure.key]} | {part: card[f"{figure.key}_{part}"] for part in parts}
        for figure in FIGURES
        if card[figure.key] is not None
    ]


def calibration(sums: Floats) -> list[dict[str, float]]:
    """For each bin of P(up) that was used: the mean forecast, and the share that rose."""
    totals = np.reshape(sums, (-1, len(SUMS))).sum(axis=0)[SUMS.index("bin0_forecasts") :].reshape(-1, 3).tolist()
    return [
        {"from": low, "to": high, "forecasts": int(count), "p_up": p_up / count, "rose": rises / count}
        for low, high, (count, p_up, rises) in zip(BIN_EDGES, BIN_EDGES[1:], totals, strict=False)
        if count
    ]
