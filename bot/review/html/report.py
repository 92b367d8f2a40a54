"""logs/report.html: gathers the views and charts that templates/report.html lays out."""

from datetime import date, datetime, timedelta
from typing import NamedTuple

from bot.market.calendar import Calendar
from bot.review.html import charts
from bot.review.html.charts import Chart
from bot.review.html.forecast_charts import forecast_charts, scorecard_panels
from bot.review.html.page import Tone, render_page, tone_of
from bot.review.html.pnl_calendar import pnl_calendar
from bot.review.text.column_formats import COLUMN_FORMATS, RARE_POSITION_COLUMNS, SCORECARD_FORMATS
from bot.review.views import sections
from bot.review.views.answers import answers
from bot.review.views.day_review import DayReview, LedgerSummary
from bot.review.views.equity_curves import equity_curves
from bot.review.views.order_history import condensed_order, filled_value, order_rows
from bot.review.views.pnl_history import PnlHistory, breakdown, periods, totals
from bot.review.views.positions import current_positions
from bot.review.views.rows import Row, Section, without_columns, without_empty
from bot.review.views.whole_cents import rows_in_whole_cents
from bot.review.wording import gain, grouped, money, percent, signed_percent, with_weekday

_TITLE = "paperbot"
_MOST_ROWS = 500
_MOST_SHADOW_ORDERS = 100
_BARS_A_SIDE = 5  # how many of the day's best symbols are drawn, and how many of its worst
_RECENT_DAYS = 21
_SMALL_CHART_HEIGHT = 170
# The evening step waits up to an hour for late data, and may then have to train.
_EVENING_ALLOWANCE = timedelta(hours=4)


class Tile(NamedTuple):
    """A headline figure."""

    label: str
    value: str
    detail: str
    tone: Tone = ""


class NextReport(NamedTuple):
    day: date
    overdue_at: datetime


def report_page(summary: LedgerSummary, calendar: Calendar) -> list[bytes]:
    if not (account := summary.book(None)):
        subtitle = "Nothing is recorded yet. `paperbot run` starts the bot."
        return render_page("empty_report.html", title=_TITLE, subtitle=subtitle, problems=summary.problems())
    review = summary.latest_review(account)
    holdings = {book.name: _holdings(review, book) for book in review.books}
    held = [row["symbol"] for row in holdings[account.name].rows]
    answered = answers(review)
    health = answered.pop("Health")
    if account.has_pnl:
        del answered["P&L"]  # the tiles have it
    return render_page(
        "report.html",
        title=_TITLE,
        subtitle=f"At the close of {with_weekday(review.day)}",
        formats=COLUMN_FORMATS,
        scorecard_formats=SCORECARD_FORMATS,
        next_report=_next_report(review, calendar),
        health=health,
        health_tone=_health_tone(review),
        tiles=_tiles(review) if account.has_pnl else [],
        answers=answered,
        symbols_chart=_symbols_chart(review.by_symbol),
        warnings=sections.warnings(review),
        equity_charts=_equity_charts(review) if review.books_to_rank else [],
        ranking=sections.books(review),
        pnl=sections.pnl(review),
        calendar=pnl_calendar(account) if account.has_pnl else None,
        breakdowns=_breakdowns(review) if account.has_pnl else {},
        holdings=holdings,
        plan=sections.plan(review, _MOST_ROWS),
        trades={book.name: _trades(review, book) for book in review.books},
        forecasts=forecast_charts(review, calendar, held),
        scorecards=scorecard_panels(review.ledger),
        notes=sections.notes(review),
    )


def _next_report(review: DayReview, calendar: Calendar) -> NextReport | None:
    """When this page should have been replaced. None in a rehearsal, whose days are all in the past."""
    if review.ledger.clock().rehearsal:
        return None
    day = calendar.next(review.day)
    return NextReport(day, calendar.close(day) + _EVENING_ALLOWANCE)


def _health_tone(review: DayReview) -> Tone:
    if review.problems:
        return "bad"
    return "warning" if review.warnings else "good"


def _tiles(review: DayReview) -> list[Tile]:
    book = review.book
    tiles = [Tile("Equity", money(book["equity"][-1]), f"{percent(book['invested'][-1])} invested")]
    spans = {"The day": review.today, "This month": periods(book, "month")[-1], f"Since {book.day(0)}": book}
    for label, span in spans.items():
        total = totals(span)
        detail = signed_percent(total["return"])
        if total["benchmark"] is not None:
            detail += f" · {review.config.benchmark}\N{NO-BREAK SPACE}{signed_percent(total['benchmark'])}"
        tiles.append(Tile(label, gain(total["pnl"]), detail, tone_of(total["pnl"])))
    return tiles


def _symbols_chart(rows: list[Row]) -> Chart | None:
    """From the day's P&L by symbol, best first."""
    if len(rows) < 2:
        return None
    title = "The day's P&L by symbol"
    if len(rows) > 2 * _BARS_A_SIDE:
        title, rows = "The day's best and worst", rows[:_BARS_A_SIDE] + rows[-_BARS_A_SIDE:]
    symbols, gains = [row["symbol"] for row in rows], [row["pnl"] for row in rows]
    return charts.bars(title, symbols, gains, y_format=",.2~f", height=_SMALL_CHART_HEIGHT)


def _equity_charts(review: DayReview) -> list[Chart]:
    curves = equity_curves(review)
    equity = charts.lines(
        "Every book, from the same start",
        curves.days,
        curves.equity,
        reference=curves.benchmark_equity,
        marks=curves.strategy_changes,
        y_format=",.0f",
    )
    drawdown = charts.lines(
        "Drawdown",
        curves.days,
        curves.drawdown,
        reference=curves.benchmark_drawdown,
        y_format=".2~%",
        height=_SMALL_CHART_HEIGHT,
        legend=False,
    )
    return [equity, drawdown]


def _breakdowns(review: DayReview) -> dict[str, list[Row]]:
    """The P&L by period, newest first, and by symbol, without the columns that the page has no room for."""
    recent = review.book.latest(_RECENT_DAYS)
    tables = {by: breakdown(review.ledger, review.book, by)[::-1] for by in ("month", "week", "strategy")}
    tables[f"symbol, since {recent.day(0)}"] = breakdown(review.ledger, recent, "symbol")
    left_out = ("to", "realised", "unrealised", "version")
    return {name: without_columns(rows_in_whole_cents(rows), left_out) for name, rows in tables.items()}


def _holdings(review: DayReview, book: PnlHistory) -> Section:
    rows, lead = current_positions(review.ledger, book.id)
    if len(rows) > _MOST_ROWS:
        lead += f" The {_MOST_ROWS} largest of {grouped(len(rows))}:"
    return Section(book.name, lead, without_empty(rows[:_MOST_ROWS], RARE_POSITION_COLUMNS))


def _trades(review: DayReview, book: PnlHistory) -> Section:
    """The latest orders, newest first, and within a day largest first."""
    most = _MOST_ROWS if book is review.book else _MOST_SHADOW_ORDERS
    orders = order_rows(review.ledger, book.id, latest=most)
    if not orders:
        return Section(book.name, notes=["No orders yet."])
    orders.sort(key=lambda order: (order["date"], filled_value(order)), reverse=True)
    notes = [f"The latest {most}. The orders command has them all."] if len(orders) == most else []
    return Section(book.name, rows=[condensed_order(order) for order in orders], notes=notes)
