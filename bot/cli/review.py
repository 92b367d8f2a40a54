"""Commands that read the ledger."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from bot.cli.options import AsCsv, AsJson, date_option, parse_symbol, workspace_of
from bot.cli.output import print_table, progress, say
from bot.core.errors import BadInput
from bot.review.text.tables import plural, without_empty

if TYPE_CHECKING:
    from bot.core.workspace import Workspace
    from bot.review.views.day_review import LedgerSummary
    from bot.review.views.pnl_history import PnlHistory

app = typer.Typer()

BookName = Annotated[
    str | None,
    typer.Option("--book", metavar="NAME", help="A shadow book, or an old one by its file's name in logs/archive."),
]
First = Annotated[date | None, date_option("--from", "The first day to include.")]
Last = Annotated[date | None, date_option("--to", "The last day to include.")]
Symbol = Annotated[str | None, typer.Option("--symbol", parser=parse_symbol, metavar="SYMBOL", help="This one only.")]
Everything = Annotated[bool, typer.Option("--all", help="Show every row, as --json and --csv always do.")]

_SCREENFUL = 30


class Grouping(StrEnum):
    DAY = "day"
    WEEK = "week"
    MONTH = "month"
    SYMBOL = "symbol"
    STRATEGY = "strategy"
    BOOK = "book"


@contextmanager
def _reading(context: typer.Context) -> Iterator["LedgerSummary"]:
    """A steady view of the ledger, even while the service writes to it."""
    from bot.ledger.ledger import open_ledger
    from bot.review.views.day_review import LedgerSummary

    workspace = workspace_of(context)
    if not workspace.root.is_dir():
        raise BadInput(f"There is no folder {workspace.root}. Name a workspace with -C.")
    with open_ledger(workspace) as ledger, ledger.transaction(writing=False):
        record = LedgerSummary.read(ledger)
        if record.histories and not record.book(None):
            say("The account has no P&L yet: `paperbot status` says why. --book shows a shadow book.", aside=True)
        if not record.histories:
            here = "`paperbot run` starts the bot" if workspace.config_file.exists() else "Name a workspace with -C"
            say(f"Nothing is recorded in {workspace.root} yet. {here}, or try `paperbot demo`.", aside=True)
        yield record


def _span(first: date | None, last: date | None) -> tuple[date, date]:
    if first and last and first > last:
        raise BadInput(f"--from {first} is after --to {last}. Swap them.")
    return first or date.min, last or date.max


@app.command(epilog="Example: paperbot pnl --by month")
def pnl(
    context: typer.Context,
    by: Annotated[Grouping | None, typer.Option(help="Total the P&L this way. `book` ranks the books.")] = None,
    book: BookName = None,
    first: First = None,
    last: Last = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    """What the bot made or lost, why, and whether it is skill.

    With --json or --csv and no --by, the rows of logs/pnl.csv.
    """
    from bot.review.views import pnl_history, ranking

    span, for_people = _span(first, last), not (as_json or as_csv)
    with _reading(context) as record:
        chosen = record.book(book)
        books = [each.between(*span) for each in ([chosen] if book and chosen else record.active)]
        if by is None and not for_people:
            print_table(pnl_history.line_rows(books), as_json=as_json, as_csv=as_csv, heading=pnl_history.LINE_COLUMNS)
        elif chosen is None:
            print_table([], as_json=as_json, as_csv=as_csv)
        elif by is None and not (first or last):
            _print_overview(workspace_of(context), record, chosen)
        elif by is Grouping.BOOK:
            ranked = [each.between(*span) for each in record.led_by(chosen)]
            rows = ranking.ranking_rows([each for each in ranked if (~each["opening"]).any()], record.config.benchmark)
            print_table(rows, as_json=as_json, as_csv=as_csv, formats=ranking.FORMATS)
            if for_people:
                say(ranking.ranking_verdict(rows) if rows else "The books have no trading day in common.")
        else:
            rows = pnl_history.breakdown(record.ledger, chosen.between(*span), by or Grouping.DAY)
            if for_people:
                rows = pnl_history.table_for_people(rows)
            print_table(rows, as_json=as_json, as_csv=as_csv, formats=pnl_history.FORMATS)
            if for_people and not rows:
                say(f"No P&L on those days. {chosen.name} runs from {chosen.day(0)} to {chosen.day(-1)}.")


def _overdue(workspace: "Workspace", record: "LedgerSummary") -> list[str]:
    from bot.market.calendar import load_calendar
    from bot.market.timetable import last_due

    day, step = last_due(load_calendar(record.config.data.calendar, workspace.cache), record.ledger.clock().now())
    return (
        []
        if record.ledger.journal.finished(day, step)
        else [f"The {step} step of {day} is not done: see `paperbot status`."]
    )


def _print_overview(workspace: "Workspace", record: "LedgerSummary", book: "PnlHistory") -> None:
    from bot.review.views import sections
    from bot.review.views.answers import answers

    review = record.now(book)
    about = ", ".join([book["strategy"][-1], *[book.status] * (book.status != "active")])
    say(f"{book.name} ({about}) at the close of {review.day:%A} {review.day}", "")
    for question, answer in answers(review, _overdue(workspace, record)).items():
        if book.status == "active" or question not in ("Health", "Next"):
            say(answer, label=question)
    for section in filter(None, (sections.warnings(review), sections.pnl(review), sections.books(review))):
        say("")
        print_table(section.rows, formats=section.formats)
        for line in filter(None, (section.lead, *section.notes)):
            say(line)


@app.command(epilog="Example: paperbot positions --book buy_and_hold")
def positions(context: typer.Context, book: BookName = None, as_json: AsJson = False, as_csv: AsCsv = False) -> None:
    """What a book holds, with today's fills, and any shares of your own beside it."""
    from bot.review.views import positions as held

    with _reading(context) as record:
        chosen = record.book(book)
        rows, words = held.holdings(record.ledger, chosen.id) if chosen else ([], "")
    if as_json or as_csv:
        print_table(rows, as_json=as_json, as_csv=as_csv, heading=held.POSITION_COLUMNS)
    elif chosen:
        print_table(without_empty(rows, held.RARE_COLUMNS), formats=held.FORMATS)
        say(words)


@app.command(epilog="Example: paperbot orders --symbol AAPL --from 2024-03-01")
def orders(
    context: typer.Context,
    book: BookName = None,
    symbol: Symbol = None,
    first: First = None,
    last: Last = None,
    everything: Everything = False,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    """A book's orders, with their fills and reasons."""
    from bot.review.views.order_history import FORMATS, ORDER_COLUMNS, brief, order_rows

    latest = None if everything or first or as_json or as_csv else _SCREENFUL + 1
    with _reading(context) as record:
        chosen = record.book(book)
        rows = order_rows(record.ledger, chosen.id, *_span(first, last), symbol, latest) if chosen else []
    if as_json or as_csv:
        print_table(rows, as_json=as_json, as_csv=as_csv, heading=ORDER_COLUMNS)
        return
    is_cut = len(rows) == latest
    print_table([{"date": order["date"]} | brief(order) for order in rows[is_cut:]], formats=FORMATS)
    if is_cut or (chosen and not rows):
        say(f"The latest {_SCREENFUL}. Add --all or --from DATE for more." if rows else "No orders.")


@app.command(epilog="Example: paperbot trades --backtest --strategy momentum")
def trades(
    context: typer.Context,
    book: BookName = None,
    backtest: Annotated[bool, typer.Option("--backtest", help="Those of the last backtest.")] = False,
    strategy: Annotated[
        str | None, typer.Option(metavar="NAME", help="With --backtest: which of its strategies.")
    ] = None,
    symbol: Symbol = None,
    everything: Everything = False,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    """Round trips, from the first buy to the last sell, with the win rate and profit factor."""
    from bot.portfolio.round_trips import round_trips
    from bot.review.views.trades import FORMATS, TRIP_COLUMNS, highlights, in_a_sentence

    if (book and backtest) or (strategy and not backtest):
        raise BadInput("Choose a book with --book NAME, or a backtest's strategy with --backtest --strategy NAME.")
    if backtest:
        from bot.research.backtest import last_trips

        trips = last_trips(workspace_of(context), strategy)
    else:
        with _reading(context) as record:
            chosen = record.book(book)
            trips = round_trips(record.ledger.books.trading_history(chosen.id)) if chosen else []
    trips = [trip for trip in trips if symbol in (None, trip["symbol"])]
    if as_json or as_csv:
        print_table(trips, as_json=as_json, as_csv=as_csv, heading=TRIP_COLUMNS)
        return
    shown = trips if everything else highlights(trips, _SCREENFUL)
    print_table(shown, formats=FORMATS)
    if len(shown) < len(trips):
        say(f"{len(shown)} of {len(trips):,} are shown. Add --all for the rest.")
    say(in_a_sentence(trips))


@app.command(epilog="Example: paperbot score --model ensemble --horizon 5")
def score(
    context: typer.Context,
    model: Annotated[list[str] | None, typer.Option(metavar="NAME", help="This model only. Repeat for more.")] = None,
    horizon: Annotated[int | None, typer.Option(metavar="DAYS", help="1, 5 or 10.")] = None,
    first: First = None,
    last: Last = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    """How the recorded forecasts turned out, each figure beside its baseline."""
    from bot.forecast.scoring.scorecard import figure_rows
    from bot.review.views.skill import SCORE_FORMATS, chosen_sums, score_rows

    with _reading(context) as record:
        cards = score_rows(chosen_sums(record.ledger, model or (), horizon, *_span(first, last)))
    if as_json or as_csv:
        print_table(cards, as_json=as_json, as_csv=as_csv)
        return
    for card in cards:
        say(f"{card['model']}, {plural(card['horizon'], 'day')} ahead: {card['verdict']}.")
        if model or card["model"] == cards[0]["model"]:
            print_table(without_empty(figure_rows(card)), formats=SCORE_FORMATS)
            say("")
    if not cards:
        say("No forecast has come due yet." if not (first or last) else "No forecast of those days has come due.")
    elif not model and cards[-1]["model"] != cards[0]["model"]:
        say("", "Add --model NAME for another model's figures.")


@app.command(epilog="Example: paperbot why AAPL --date 2024-03-05")
def why(
    context: typer.Context,
    symbol: Annotated[str, typer.Argument(parser=parse_symbol, metavar="SYMBOL")],
    day: Annotated[date | None, date_option("--date", "A trading day. The latest by default.")] = None,
    book: BookName = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    """Follow a symbol from bar to forecasts, target, limits, order and fill.

    Shows what traded on the day, and what was decided at its close.
    """
    from bot.review.views.why import WHY_COLUMNS, chains

    with _reading(context) as record:
        chosen = record.book(book)
        found = chains(record, chosen, symbol, day) if chosen else {}
    if as_json or as_csv:
        rows = [row for chain in found.values() for row in chain]
        print_table(rows, as_json=as_json, as_csv=as_csv, heading=WHY_COLUMNS)
        return
    for place, (title, chain) in enumerate(found.items()):
        say(*[""] * bool(place), title)
        for row in chain:
            say(row["detail"], label=f"  {row['step']}", indent=12)


@app.command(epilog="Example: paperbot report --open")
def report(
    context: typer.Context,
    show: Annotated[bool, typer.Option("--open", help="Then open logs/report.html in the browser.")] = False,
) -> None:
    """Rebuild logs/ from the ledger: pnl.csv, the predictions, the daily logs and report.html."""
    from bot.core.errors import BotError
    from bot.market.calendar import load_calendar
    from bot.review.log_files import write_logs

    workspace = workspace_of(context)
    with _reading(context) as record, progress("Writing the logs") as advance:
        if not record.histories and (workspace.logs / "daily").exists():
            raise BotError(
                "logs/ holds days that the ledger lacks, so it is left as it is. Restore a backup of state/."
            )
        config = record.ledger.config() or workspace.config()
        calendar = load_calendar(config.data.calendar, workspace.cache)
        problems = write_logs(record.ledger, workspace, calendar, date.min, advance=advance)
    if problems:
        others = f" {plural(len(problems) - 1, 'other file')} failed too." * (len(problems) > 1)
        raise BotError(problems[0] + others)
    say(f"Rebuilt the logs of {plural(len(record.days), 'day')}. The report is {workspace.logs / 'report.html'}")
    if show:
        typer.launch((workspace.logs / "report.html").as_uri())
