"""`paperbot demo`: the real service on a fast clock, with no keys or network."""

import shlex
from collections.abc import Callable, Sequence
from datetime import date
from importlib.util import find_spec
from pathlib import Path
from shutil import copyfile

import numpy as np
import tomlkit

from bot.admin.init import init_workspace
from bot.core.clock import Clock, FastClock
from bot.core.config import ACCOUNT
from bot.core.errors import BadInput, BotError, short_list
from bot.core.secrets import forget_secrets
from bot.core.user_code import FORECASTERS
from bot.core.workspace import Workspace
from bot.forecast.models.catalog import Catalog
from bot.ledger.database import SqlRow
from bot.ledger.ledger import Ledger
from bot.market.bars import Bars
from bot.market.market import Market
from bot.market.timetable import evening_time
from bot.service.scheduler import rehearse, running
from bot.service.service_log import start_logging

# The demo's symbols, and their names among the sample data of the `arch` package.
_INDEXES = {"SP500": "sp500", "NASDAQ": "nasdaq"}
# Words of the journal's warnings about a model that has failed. Skipping a young listing, or refusing a retrained model
# that is worse than the one in service, is no failure.
_MODEL_FAILURES = ("training failed", "training_minutes", "no forecasts")


def run_demo(workspace: Workspace, data: Path | None, days: int, say: Callable[[str], None]) -> None:
    """Writes a workspace, and trades the last `days` trading days of `data`, or else of two indexes."""
    forget_secrets()
    _write_workspace(workspace, data)
    trade_last_days(workspace, days, say)


def trade_last_days(workspace: Workspace, days: int, say: Callable[[str], None]) -> None:
    """Runs the service through the end of the workspace's prices, and says a line about each day.

    The service carries on when a model or a strategy fails. Here that raises BotError on the same evening, so that a
    broken installation cannot pass for a cautious strategy.
    """
    config = workspace.config()
    market = Market(workspace, config, Clock())
    bars = _last_days(market, days)
    days_with_prices = set(bars.dates[~np.isnan(bars.close).all(axis=1)].tolist())
    models = Catalog(config, workspace.root / FORECASTERS).with_members(config.forecast.models)
    clock = FastClock(evening_time(market.calendar, bars.dates[0].item()))
    start_logging(clock, terminal_level="ERROR")
    with running(workspace, clock) as service:
        ledger, shown = service.ledger, date.min

        def review_new_days() -> None:
            nonlocal shown
            for account_id, line in _account_lines_after(ledger, shown):
                shown = line.day
                if line.day in days_with_prices:
                    _check_models(ledger, line.day, models, workspace.root)
                _check_strategies(ledger, line.day)
                say(_day_in_words(ledger, account_id, line))

        if failure := rehearse(service, evening_time(market.calendar, bars.last_day), review_new_days):
            raise failure


def _account_lines_after(ledger: Ledger, day: date) -> list[tuple[int, SqlRow]]:
    """The account's book id with each of its later P&L lines. There are none until the first evening opens the book."""
    ids = [book.id for book in ledger.books.listed() if book.name == ACCOUNT]
    return [(book_id, line) for book_id in ids for line in ledger.books.lines(book_id, day) if line.day > day]


def _check_models(ledger: Ledger, day: date, models: Sequence[str], root: Path) -> None:
    """BotError if a model gave no forecasts that evening, or failed to train, even with an older fit to use."""
    troubles = [event.text for event in ledger.journal.events(day) if event.level != "info" and not event.book]
    cure = f"`paperbot -C {shlex.quote(str(root))} doctor` tells whether the installation is at fault."
    if failures := [text for text in troubles if any(words in text.lower() for words in _MODEL_FAILURES)]:
        raise BotError("\n".join([f"The demo stopped on {day}, as a model failed.", *failures, cure]))
    recorded = {batch.model for batch in ledger.forecasts.batches(day, day)}
    if silent := [name for name in models if name not in recorded]:
        raise BotError(
            "\n".join([f"The demo stopped on {day}, as {short_list(silent)} gave no forecasts.", *troubles, cure])
        )


def _check_strategies(ledger: Ledger, day: date) -> None:
    """BotError if the strategy of the account, or of a shadow book, failed that evening."""
    for book in ledger.books.listed():
        decision = ledger.decisions.latest(book.id, day)
        if decision and decision.failure:
            raise BotError(f"The demo stopped on {day}, as the strategy {decision.strategy} failed: {decision.failure}")


def _day_in_words(ledger: Ledger, account_id: int, line: SqlRow) -> str:
    fills = sum(order.filled_quantity > 0 for order in ledger.orders.between(account_id, line.day, line.day))
    text = (
        f"{line.day}  equity {line.equity:>11,.2f}  P&L {line.pnl:>+10,.2f} ({line.pnl_pct:+.2%})  "
        f"{line.invested:>4.0%} invested  {fills:>3} fills"
    )
    if any(event.text.startswith("Trained") for event in ledger.journal.events(line.day)):
        text += "  models trained"
    return text


def _write_workspace(workspace: Workspace, data: Path | None) -> None:
    if data and not data.is_dir():
        raise BadInput(f"{data} is not a folder. Give --data a folder of SYMBOL.csv files.")
    if workspace.root.exists() and any(workspace.root.iterdir()):
        raise BadInput(f"{workspace.root} is not empty. Give --into a new folder.")
    init_workspace(workspace)
    config = tomlkit.parse(workspace.config_file.read_text("utf-8"))
    config["symbols"] = []
    config["data"].update(source="files", path=str(data.resolve()) if data else "prices")
    if data is None:
        config["benchmark"] = "SP500"
        _copy_index_prices(workspace.root / "prices")
    workspace.config_file.write_text(tomlkit.dumps(config), "utf-8")


def _copy_index_prices(folder: Path) -> None:
    """Copies sample prices from the `arch` package, without importing it, which would take seconds."""
    spec = find_spec("arch")
    assert spec and spec.origin
    folder.mkdir()
    for symbol, name in _INDEXES.items():
        copyfile(Path(spec.origin).parent / "data" / name / f"{name}.csv.gz", folder / f"{symbol}.csv.gz")


def _last_days(market: Market, days: int) -> Bars:
    """Reads the price files into the bar store, and returns the bars of their last `days` trading days."""
    symbols = market.symbols()
    market.refresh(symbols, required=symbols)
    bars = market.load(symbols)
    if len(bars.dates) < days:
        raise BadInput(f"The data covers {len(bars.dates)} trading days. Ask for fewer with --days.")
    return bars.rows(-days, None)
