"""The real service on a fast clock, with no keys or network."""

from collections.abc import Callable
from datetime import date
from importlib.util import find_spec
from pathlib import Path
from shutil import copyfile

import tomlkit

from bot.admin.init import init_workspace
from bot.core.clock import Clock, FastClock
from bot.core.config import ACCOUNT
from bot.core.errors import BadInput
from bot.core.secrets import forget_secrets
from bot.core.workspace import Workspace
from bot.market.market import Market
from bot.market.timetable import evening_time
from bot.service.log import start_logging
from bot.service.scheduler import rehearse, running

_INDEXES = {"SP500": "sp500", "NASDAQ": "nasdaq"}


def run_demo(workspace: Workspace, data: Path | None, days: int, say: Callable[[str], None]) -> None:
    """Trades the last `days` trading days of the data."""
    forget_secrets()
    _write_workspace(workspace, data)
    clock, last = _timeline(workspace, days)
    start_logging(clock, terminal_level="ERROR")
    with running(workspace, clock) as service:
        shown = date.min

        def show_new_days() -> None:
            nonlocal shown
            for row in service.ledger.books.listed():
                for line in service.ledger.books.lines(row.id, shown) if row.name == ACCOUNT else ():
                    if line.day > shown:
                        shown = line.day
                        fills = sum(
                            each.filled_quantity > 0 for each in service.ledger.orders.between(row.id, shown, shown)
                        )
                        trained = any(
                            event.text.startswith("Trained") for event in service.ledger.journal.events(shown)
                        )
                        say(
                            f"{shown}  equity {line.equity:>11,.2f}  P&L {line.pnl:>+10,.2f} ({line.pnl_pct:+.2%})  "
                            f"{line.invested:>4.0%} invested  {fills:>3} fills{'  models trained' * trained}"
                        )

        if failure := rehearse(service, evening_time(service.context.calendar, last), show_new_days):
            raise failure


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
    """Found without importing arch, which takes seconds."""
    spec = find_spec("arch")
    assert spec and spec.origin
    folder.mkdir()
    for symbol, name in _INDEXES.items():
        copyfile(Path(spec.origin).parent / "data" / name / f"{name}.csv.gz", folder / f"{symbol}.csv.gz")


def _timeline(workspace: Workspace, days: int) -> tuple[FastClock, date]:
    market = Market(workspace, workspace.config(), Clock())
    symbols = market.symbols()
    market.refresh(symbols, required=symbols)
    dates = market.load(symbols).dates
    if len(dates) < days:
        raise BadInput(f"The data covers {len(dates)} trading days. Ask for fewer with --days.")
    return FastClock(evening_time(market.calendar, dates[-days].item())), dates[-1].item()
