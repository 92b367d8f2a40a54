"""Alpaca's market data API, within the free plan's rules."""

from collections.abc import Mapping
from datetime import date, datetime, time
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np
import requests
from alpaca.common.exceptions import APIError
from alpaca.data.historical import StockHistoricalDataClient

from bot.core.clock import Clock
from bot.core.config import DataSettings
from bot.core.errors import BadInput
from bot.market.bar_store import Origin
from bot.market.calendar import Calendar
from bot.market.exchanges import foreign_exchange, is_share
from bot.market.sources.alpaca_sdk import restrain
from bot.market.sources.source import Answers, Backoff, FetchError, Outage, RateLimited, UnknownSymbol
from bot.market.symbol_history import ADJ_CLOSE, CLOSE, SPLIT, SymbolHistory, from_columns, joined, tidy

_WAITS = (2, 6, 18, 40)  # together longer than the minute over which requests are counted
_BATCH = 100
_KEYS = {"open": "o", "high": "h", "low": "l", "close": "c", "volume": "v"}
_SMALLEST_SPLIT = np.log(1.04)


class _Rejected(FetchError):
    """One bad symbol makes Alpaca refuse the whole request."""


class AlpacaSource:
    def __init__(self, settings: DataSettings, clock: Clock, calendar: Calendar, keys: tuple[str, str]) -> None:
        self._settings, self._calendar = settings, calendar
        self._patience = Backoff(clock, _WAITS)
        self._client = StockHistoricalDataClient(*keys, raw_data=True, url_override=settings.url)
        restrain(self._client, settings.timeout_seconds, is_stand_in=settings.url is not None)

    def origin(self, symbol: str) -> Origin:
        return Origin(f"alpaca ({self._settings.feed})", str(self._settings.start))

    def fetch(self, starts: Mapping[str, date | None], until: date) -> Answers:
        groups: dict[date, list[str]] = {}
        for symbol, start in starts.items():
            if foreign_exchange(symbol) or not is_share(symbol):
                yield symbol, UnknownSymbol(f"Alpaca has US stocks and funds only, not {symbol}.")
            else:
                groups.setdefault(start or self._settings.start, []).append(symbol)
        for start, symbols in groups.items():
            for first in range(0, len(symbols), _BATCH):
                yield from self._batch(symbols[first : first + _BATCH], start, until)

    def _batch(self, symbols: list[str], start: date, until: date) -> Answers:
        try:
            by_split, by_all, raw = (self._bars(symbols, start, until, kind) for kind in ("split", "all", "raw"))
        except FetchError as error:
            if isinstance(error, _Rejected) and len(symbols) > 1:
                yield from self._batch(symbols[: len(symbols) // 2], start, until)
                yield from self._batch(symbols[len(symbols) // 2 :], start, until)
            else:
                is_unknown = isinstance(error, _Rejected) and "symbol" in str(error)
                yield from ((symbol, _unknown(symbol) if is_unknown else error) for symbol in symbols)
            return
        for symbol in symbols:
            if symbol not in by_split:
                yield symbol, _unknown(symbol)
            elif all(
                symbol in each and np.array_equal(each[symbol].dates, by_split[symbol].dates) for each in (by_all, raw)
            ):
                yield symbol, _combined(by_split[symbol], by_all[symbol], raw[symbol]).until(until)
            else:
                yield symbol, FetchError("Alpaca's adjusted and raw bars cover different days. Try again later.")

    def _bars(self, symbols: list[str], start: date, until: date, adjustment: str) -> dict[str, SymbolHistory]:
        query = {
            "symbols": ",".join(symbols),
            "timeframe": "1Day",
            "start": datetime.combine(min(start, until), time(), self._calendar.zone).isoformat(),
            "end": self._calendar.close(until).isoformat(),  # over 15 minutes ago, as the free plan requires
            "adjustment": adjustment,
            "feed": self._settings.feed,
            "limit": 10_000,
        }
        pages: dict[str, list[SymbolHistory]] = {}
        tokens: list[str | None] = [None]
        while True:
            bars, token = self._patience.call(partial(self._page, query | {"page_token": tokens[-1]}))
            for symbol, page in bars.items():
                pages.setdefault(symbol, []).append(page)
            if not token:
                return {symbol: joined(*parts) for symbol, parts in pages.items()}
            if token in tokens:
                raise FetchError("Alpaca sent the same page twice. Try again later.")
            tokens.append(token)

    def _page(self, query: dict[str, Any]) -> tuple[dict[str, SymbolHistory], str | None]:
        try:
            answer = self._client.get("/stocks/bars", query)
            bars = {symbol: _history(rows) for symbol, rows in (answer["bars"] or {}).items() if rows}
            return bars, answer.get("next_page_token")
        except APIError as error:
            raise self._explain(error.status_code, str(error)[:200].strip()) from None
        except (ValueError, KeyError, TypeError, AttributeError):
            raise FetchError("Alpaca's answer could not be read. Try again later.") from None
        except requests.RequestException as error:
            raise Outage(f"Alpaca did not answer ({type(error).__name__}). Check the network, and try again.") from None

    def _explain(self, status: int, body: str) -> Exception:
        if status == 429:
            return RateLimited("Alpaca is limiting requests. Try again in a minute.")
        if status == 403 and "subscription" in body:
            return BadInput(f'Your Alpaca plan lacks the {self._settings.feed} feed. Set feed = "iex" under [data].')
        if status in (401, 403):
            return BadInput("Alpaca's data API refused the keys. Check APCA_API_KEY_ID and APCA_API_SECRET_KEY.")
        if status in (400, 422):
            return _Rejected(f"Alpaca refused the request: {body}")
        return Outage(f"Alpaca's data API failed with status {status}. Try again later.")


def _unknown(symbol: str) -> UnknownSymbol:
    return UnknownSymbol(f"Alpaca has no bars for {symbol}. Check the spelling.")


def _history(rows: list[dict[str, Any]]) -> SymbolHistory:
    """A bar is stamped with midnight in New York, which in UTC is the same day."""
    dates = np.array([row["t"][:10] for row in rows], dtype="datetime64[D]")
    return from_columns(dates, {field: np.array([row.get(key) for row in rows], float) for field, key in _KEYS.items()})


def _combined(by_split: SymbolHistory, by_all: SymbolHistory, raw: SymbolHistory) -> SymbolHistory:
    """Splits are read from where raw and adjusted closes part, so they always agree with the prices."""
    values = by_split.values
    values[ADJ_CLOSE] = by_all.values[CLOSE]
    with np.errstate(divide="ignore", invalid="ignore"):
        sizes = -np.diff(np.log(raw.values[CLOSE] / values[CLOSE]))
    for row in np.flatnonzero(np.isfinite(sizes) & (np.abs(sizes) > _SMALLEST_SPLIT)):
        ratio = np.exp(abs(sizes[row]))
        simple = Fraction(ratio).limit_denominator(1 if abs(ratio / round(ratio) - 1) < 0.01 else 20)
        values[SPLIT, row + 1] = float(simple if sizes[row] > 0 else 1 / simple)
    return tidy(by_split)
