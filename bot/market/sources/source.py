"""What every source offers, and the back-off that the vendors share."""

from collections.abc import Callable, Iterator, Mapping
from datetime import date
from typing import Protocol, TypeVar

from bot.core.clock import Clock
from bot.core.secrets import redact
from bot.market.bar_store import Origin
from bot.market.symbol_history import SymbolHistory

T = TypeVar("T")
_OUTAGES_IN_A_ROW = 3


class FetchError(Exception):
    """One symbol's failure. The message has the cause and the cure."""

    def __init__(self, message: str) -> None:
        super().__init__(redact(message))


class UnknownSymbol(FetchError):
    pass


class UnreadableFile(FetchError):
    pass


class Outage(FetchError):
    """The vendor cannot be reached, whatever the symbol."""


class RateLimited(Outage):
    pass


Answers = Iterator[tuple[str, SymbolHistory | FetchError]]


class Source(Protocol):
    def origin(self, symbol: str) -> Origin:
        """What would be stored with the symbol's bars. One with a stamp is read whole, and only when that changes."""

    def fetch(self, starts: Mapping[str, date | None], until: date) -> Answers:
        """Each symbol's tidied bars from its start (None for all), without any that is unfinished."""


class Backoff:
    """Waits out a rate limit, and stops calling a vendor that keeps failing. One serves one refresh."""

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
