"""logs/report.html."""

from datetime import timedelta
from itertools import pairwise

import numpy as np

from bot.market.calendar import Calendar
from bot.review.html import charts, page
from bot.review.html.forecast_charts import forecasts_section, scorecard_section
from bot.review.html.page import Part, Tile
from bot.review.html.pnl_calendar import pnl_calendar
from bot.review.text.tables import GAIN, MONEY, RETURN, Row, without_empty
from bot.review.views import answers, order_history, pnl_history, positions, sections
from bot.review.views.day_review import DayReview, LedgerSummary
from bot.review.views.pnl_history import PnlHistory, breakdown, drawdowns, periods, table_for_people, totals
from bot.review.views.sections import Section

_MOST_ROWS = 500
_RECENT_DAYS = 21
_NO_BREAK = "\N{NO-BREAK SPACE}"
# The evening step waits up to an hour for late data, and may then have to train.
_EVENING_ALLOWANCE = timedelta(hours=4)


def overview(record: LedgerSummary, calendar: Calendar) -> bytes:
    if not (account := record.book(None)):
        problems = (page.text(problem, "bad") for problem in record.problems())
        return page.render("paperbot", "Nothing is recorded yet. `paperbot run` starts the bot.", *problems)
    review = record.now(account)
    holdings = {book.name: _holdings(review, book) for book in review.books}
    held = [row["symbol"] for row in holdings[review.book.name][0]]
    said = answers.answers(review)
    if len(review.book) > 1:
        del said["P&L"]  # the tiles have it
    tone: page.Tone = "bad" if review.problems else "warning" if review.warnings else "good"
    return page.render(
        "paperbot",
        f"At the close of {review.day:%A} {review.day}",
        _overdue(review, calendar),
        page.text(said.pop("Health"), tone),
        _tiles(review) if len(review.book) > 1 else Part(),
        page.section("In short", page.side_by_side(page.definitions(said), *_movers(review))),
        _plain(sections.warnings(review)),
        *_performance(review),
        page.section("Holdings", page.picker("Book", {name: part for name, (_, part) in holdings.items()})),
        _plain(sections.plan(review, _MOST_ROWS)),
        page.section("Trades", page.picker("Book", {book.name: _trades(review, book) for book in review.books})),
        forecasts_section(review, calendar, held),
        scorecard_section(review.ledger),
        _plain(sections.notes(review)),
    )


def _overdue(review: DayReview, calendar: Calendar) -> Part:
    """A bot that has stopped cannot say so, but its last report can."""
    if review.ledger.clock().rehearsal:
        return Part()
    due = calendar.next(review.day)
    words = f"This report should have had {due} by now. Reload it; if that changes nothing, run `paperbot status`."
    return page.text_after(calendar.close(due) + _EVENING_ALLOWANCE, words)


def _parts(section: Section) -> list[Part]:
    lead, notes = [page.text(section.lead)] * bool(section.lead), [page.bullets(section.notes)] * bool(section.notes)
    return [*lead, page.table(section.rows, section.formats), *notes]


def _plain(section: Section) -> Part:
    return page.section(section.title, *_parts(section)) if section else Part()


def _tiles(review: DayReview) -> Part:
    book = review.book
    spans = {"The day": review.today, "This month": periods(book, "month")[-1], f"Since {book.day(0)}": book}
    tiles = [Tile("Equity", f"{book['equity'][-1]:{MONEY}}", f"{book['invested'][-1]:.0%} invested")]
    for label, part in spans.items():
        total = totals(part)
        market = (
            ""
            if total["benchmark"] is None
            else f" · {review.record.config.benchmark}{_NO_BREAK}{total['benchmark']:{RETURN}}"
        )
        detail = f"{total['return']:{RETURN}}{market}"
        tiles.append(Tile(label, f"{total['pnl']:{GAIN}}", detail, page.tone_of(total["pnl"])))
    return page.tiles(*tiles)


def _movers(review: DayReview) -> list[Part]:
    rows = review.by_symbol if len(review.by_symbol) <= 10 else review.by_symbol[:5] + review.by_symbol[-5:]
    title = "The day's P&L by symbol" if rows is review.by_symbol else "The day's best and worst"
    symbols, gains = ([row[name] for row in rows] for name in ("symbol", "pnl"))
    return [charts.bars(title, symbols, gains, y_format=",.2~f", height=170)] if len(rows) > 1 else []


def _performance(review: DayReview) -> list[Part]:
    if not review.rivals:
        return []
    equity = page.section("Equity", *_curves(review), *_parts(sections.books(review)))
    if len(review.book) == 1:
        return [equity]
    splits = (*_parts(sections.pnl(review)), _breakdowns(review))
    explained = (
        "P&L = market + selection + dividends + costs. Market is what the invested part would have made in the "
        "benchmark, and selection is the rest of the price moves. Realised and unrealised split the same moves."
    )
    return [equity, page.section("P&L", pnl_calendar(review.book), *splits, page.note(explained))]


def _curves(review: DayReview) -> list[Part]:
    """On the account's days and scale. A book that joined later starts from the account's line."""
    account = review.book if len(review.book) > 1 else review.rivals[0]
    days = account.days
    growth = np.cumprod(1 + account["pnl_pct"])
    scale = growth * account["equity"][-1] / growth[-1]  # adopted shares raise equity, but are no gain
    equity, falls = {}, {}
    for book in review.books:
        if len(part := book.rows(np.isin(book.days, days))) > 1:
            rows, returns = days.searchsorted(part.days), np.r_[0, part["pnl_pct"][1:]]
            equity[book.name], falls[book.name] = np.full((2, len(days)), np.nan)
            equity[book.name][rows], falls[book.name][rows] = (
                scale[rows[0]] * np.cumprod(1 + returns),
                -drawdowns(returns),
            )
    benchmark, market = review.record.config.benchmark, account.benchmark_returns()
    curve, fall = {}, {}
    if market is not None:
        curve[benchmark], fall[benchmark] = scale[0] * np.cumprod(1 + market), -drawdowns(market)
    spells = periods(account, "strategy")
    swaps = [
        (new.days[0], f"{'edited' if new['strategy'][-1] == old['strategy'][-1] else 'to'} {new['strategy'][-1]}")
        for old, new in pairwise(spells)
    ]
    return [
        charts.lines("Every book, from the same start", days, equity, reference=curve, marks=swaps, y_format=",.0f"),
        charts.lines("Drawdown", days, falls, reference=fall, y_format=".2~%", height=170, legend=False),
    ]


def _breakdowns(review: DayReview) -> Part:
    book, recent = review.book, review.book.rows(slice(-_RECENT_DAYS, None))
    choices = {by: breakdown(review.ledger, book, by)[::-1] for by in ("month", "week", "strategy")}
    choices[f"symbol, since {recent.day(0)}"] = breakdown(review.ledger, recent, "symbol")
    tables = {name: [_narrow(row) for row in table_for_people(rows)] for name, rows in choices.items()}
    return page.picker("P&L by", {name: page.table(rows, pnl_history.FORMATS) for name, rows in tables.items()})


def _narrow(row: Row) -> Row:
    return {name: row[name] for name in row if name not in ("to", "realised", "unrealised", "version")}


def _holdings(review: DayReview, book: PnlHistory) -> tuple[list[Row], Part]:
    rows, words = positions.holdings(review.ledger, book.id)
    cut = f" The {_MOST_ROWS} largest of {len(rows):,}:" * (len(rows) > _MOST_ROWS)
    table = page.table(without_empty(rows[:_MOST_ROWS], positions.RARE_COLUMNS), positions.FORMATS)
    return rows, page.joined([page.text(words + cut), table])


def _trades(review: DayReview, book: PnlHistory) -> Part:
    most = _MOST_ROWS if book is review.book else _MOST_ROWS // 5
    latest = order_history.order_rows(review.ledger, book.id, latest=most)
    if not latest:
        return page.note("No orders yet.")
    latest.sort(key=lambda order: (order["date"], order_history.filled_value(order)), reverse=True)
    table = page.table(
        [{"date": order["date"]} | order_history.brief(order) for order in latest], order_history.FORMATS
    )
    return page.joined(
        [table, *[page.note(f"The latest {most}. The orders command has them all.")] * (len(latest) == most)]
    )
