"""What every source offers, and the back-off that the vendors share."""

from collections.abc import Callable, Iterator, Mapping
from datetime import date
from typing import Protocol, TypeVar

from bot.core.clock import Clock
from bot.core.secrets import redact
from bot.market.bar_file import Origin
from bot.market.symbol_history import SymbolHistory

T = TypeVar("T")
_OUTAGES_IN_A_ROW = 3


class FetchError(Exception):
    """One symbol's failure. The message has the cause and the cure."""

    def __init__(self, message: str) -> None:
        super().__init__(redact(message))


class UnknownSymbol(FetchError):
    """The source has no such symbol, so it is probably misspelt."""


class UnreadableFile(FetchError):
    """The symbol has a price file, but it gives no bars."""


class Outage(FetchError):
    """The vendor cannot be reached, whatever the symbol."""


class RateLimited(Outage):
    """The vendor has had too many requests. This is the one failure that is waited out."""


Answers = Iterator[tuple[str, SymbolHistory | FetchError]]


class Source(Protocol):
    def origin(self, symbol: str) -> Origin:
        """The origin to store with the symbol's bars.

        If it has a stamp, as a file's does, the symbol is fetched only when the stamp changes, and then whole.
        """

    def fetch(self, starts: Mapping[str, date | None], until: date) -> Answers:
        """Yield each symbol with its bars, or with the reason that it has none.

        `starts` gives each symbol's first day, or None for its whole history. The bars have been through `tidy`, and
        none of them is unfinished.
        """


class Backoff:
    """Retries after a rate limit, and stops calling a vendor that keeps failing (a circuit breaker).

    `waits` are the seconds to wait before each retry. Once it has stopped it stays so: make one for each refresh.
    """

    def __init__(self, clock: Clock, waits: tuple[float, ...]) -> None:
        self._clock, self._waits = clock, waits
        self._outages: list[Outage] = []

    def call(self, request: Callable[[], T]) -> T:
        from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_chain, wait_fixed

        self._clock.check_stop()
        if len(self._outages) >= _OUTAGES_IN_A_ROW:
            raise Outage(str(self._outages[-1]))
        try:
            answer = Retrying(
                retry=retry_if_exception_type(RateLimited),
                wait=wait_chain(*map(wait_fixed, self._waits)),
                stop=stop_after_attempt(len(self._waits) + 1),
                sleep=self._clock.sleep,
                reraise=True,
            )(request)
        except Outage as outage:
            self._outages.append(outage)
            raise
        self._outages.clear()
        return answer
