"""One day as the ledger has it. The daily log, the alert, the report and `pnl` all speak from this."""

from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property

from sqlalchemy import select

from bot.core.config import ACCOUNT, Config
from bot.core.errors import BadInput, some, suggest
from bot.ledger.ledger import Ledger
from bot.ledger.queries.decision_store import StoredDecision
from bot.ledger.queries.journal import EVERYTHING, Fact
from bot.ledger.schema import events
from bot.review.text.tables import Row
from bot.review.views.pnl_history import PnlHistory, read_histories, symbol_rows
from bot.review.views.skill import NextDayScores


@dataclass(frozen=True)
class LedgerSummary:
    """What is read once, however many days are reviewed."""

    ledger: Ledger
    config: Config
    histories: list[PnlHistory]

    @classmethod
    def read(cls, ledger: Ledger) -> "LedgerSummary":
        return cls(ledger, ledger.config() or Config(), read_histories(ledger))

    @cached_property
    def scores(self) -> NextDayScores:
        return NextDayScores.read(self.ledger)

    @property
    def active(self) -> list[PnlHistory]:
        return sorted((book for book in self.histories if book.status == "active"), key=_account_first)

    @cached_property
    def days(self) -> list[date]:
        return sorted({day for book in self.histories for day in book.days.tolist()})

    def of_day(self, day: date) -> "DayReview":
        """With the books that had a line that day, whatever has become of them."""
        books = [part for book in self.histories if len(part := book.between(last=day)) and part.day(-1) == day]
        if len({book.name for book in books}) < len(books):
            # After a reset or a change of broker, a name stands for the book that was trading that day.
            books.sort(key=lambda book: len(book) == 1 or not self.ledger.decisions.latest(book.id, book.day(-2)))
        return DayReview(self, day, sorted(books, key=_account_first), is_latest=day == self.days[-1])

    def book(self, name: str | None) -> PnlHistory | None:
        """By name, the account by default; an old one also by `archive_name`. None before the first evening."""
        by_age = sorted(self.histories, key=lambda book: (book.status == "active", book.id))
        known = {book.name: book for book in by_age}
        known |= {book.archive_name: book for book in by_age if book.status != "active"}
        if name and known and name not in known:
            raise BadInput(f"There is no book named {name!r}. {suggest(name, known)}")
        return known.get(name or ACCOUNT)

    def led_by(self, first: PnlHistory) -> list[PnlHistory]:
        """A book, then the active ones that it can be ranked against."""
        return [first, *(book for book in self.active if book is not first and book.name != first.name)]

    def now(self, first: PnlHistory) -> "DayReview":
        day = first.day(-1)
        books = [part for book in self.led_by(first) if len(part := book.between(last=day))]
        return DayReview(self, day, books, is_latest=first.status == "active" or first is self.book(None))

    def problems(self) -> list[str]:
        """What is wrong, or stopped, at this moment."""
        journal = self.ledger.journal
        leads = {Fact.PROBLEM: "", Fact.BROKEN_EDIT: "Broken edit; the last good version goes on trading. "}
        found = [lead + fact for name, lead in leads.items() if (fact := journal.fact(name))]
        if halted := journal.halted():
            what = "All trading is" if EVERYTHING in halted else f"Trading in {some(sorted(halted))} is"
            found.append(f"{what} halted until `paperbot resume`.")
        return found


def _account_first(book: PnlHistory) -> bool:
    return book.name != ACCOUNT


@dataclass(frozen=True)
class DayReview:
    record: LedgerSummary
    day: date
    books: list[PnlHistory]  # through `day`; the first is the one that the review is about
    is_latest: bool  # only then does it speak of the present

    @property
    def ledger(self) -> Ledger:
        return self.record.ledger

    @property
    def book(self) -> PnlHistory:
        return self.books[0]

    @property
    def today(self) -> PnlHistory:
        return self.book.rows(slice(-1, None))

    @property
    def rivals(self) -> list[PnlHistory]:
        """Those that have traded, one of each name."""
        traded = [book for book in self.books if len(book) > 1]
        return [book for book in traded if book is next(each for each in traded if each.name == book.name)]

    @cached_property
    def previous_day(self) -> date | None:
        return max((book.day(-2) for book in self.books if len(book) > 1), default=None)

    @cached_property
    def by_symbol(self) -> list[Row]:
        return symbol_rows(self.ledger, self.today)

    @cached_property
    def plan(self) -> StoredDecision | None:
        """The decision made from this close, by the book's successor if it was reset that evening."""
        made = (self.ledger.decisions.latest(book.id, self.day) for book in self.books if book.name == self.book.name)
        return max(filter(None, made), key=lambda each: each.id, default=None)

    @cached_property
    def events(self) -> dict[str, str]:
        """The level of each, by its text. Those of closed days count with the next trading day."""
        first = self.previous_day + timedelta(days=1) if self.previous_day else self.day
        last = date.max if self.is_latest else self.day
        rows = self.ledger.database.run(select(events).where(events.c.day.between(first, last)).order_by("id"))
        return {row.text + f" ({row.book})" * (row.book not in ("", self.book.name)): row.level for row in rows}

    @cached_property
    def problems(self) -> list[str]:
        found = self.record.problems() if self.is_latest else []
        if not found and not self.ledger.journal.finished(self.day, "evening"):
            late = "has not finished" if self.is_latest else "did not finish on time, and the P&L was caught up later"
            found.append(f"The evening step of {self.day} {late}.")
        return found

    @property
    def warnings(self) -> list[str]:
        """Errors first."""
        noticed = [text for text, level in self.events.items() if level != "info" and text not in self.problems]
        return sorted(noticed, key=lambda text: self.events[text] != "error")

    @property
    def broker(self) -> str:
        """As it is now, unless the day's account was at another."""
        then, now = next((book for book in self.books if book.name == ACCOUNT), None), self.record.book(None)
        words = self.ledger.journal.fact(Fact.BROKER)
        if then and now and (then.venue != now.venue or not words):
            words = "simulator" if then.is_simulated else "Alpaca paper"
        return f"Broker: {words}."
