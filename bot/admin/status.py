"""Is the last due step done, at which broker, and what trades next."""

from dataclasses import dataclass, field
from datetime import date, datetime

import numpy as np
from filelock import BaseFileLock, FileLock, Timeout

from bot.core.config import ACCOUNT, PAPER_URL, Config
from bot.core.errors import BotError, some
from bot.core.secrets import redact
from bot.core.workers.executor import Executor
from bot.core.workspace import Workspace
from bot.ledger.ledger import Ledger
from bot.ledger.queries.book_store import SIMULATOR
from bot.ledger.queries.journal import EVERYTHING, Fact
from bot.market.calendar import Calendar, load_calendar
from bot.market.timetable import last_due, next_due
from bot.service.setup import Setup, check_files


@dataclass
class Status:
    healthy: bool
    summary: str
    running: bool
    broker: str
    strategy: str
    shadows: str
    time: datetime | None = None
    rehearsal: bool = False
    last_evening: date | None = None
    equity: float | None = None
    pnl: float | None = None
    next_step: str = ""
    next_trades: str = ""
    halted: str = ""
    problems: list[str] = field(default_factory=list)


def service_lock(workspace: Workspace) -> BaseFileLock:
    return FileLock(workspace.state / "service.lock")


def is_running(workspace: Workspace) -> bool:
    if not workspace.state.exists():
        return False
    try:
        with service_lock(workspace).acquire(timeout=0.1):
            return False
    except Timeout:
        return True


def broker_in_words(config: Config, workspace: Workspace) -> str:
    if config.broker.kind == "alpaca":
        return "Alpaca paper" + ("" if config.broker.url == PAPER_URL else f" (a stand-in at {config.broker.url})")
    if workspace.secrets().keys:
        return 'simulator. Alpaca keys are set but unused for orders: broker.kind = "alpaca" would trade there'
    return "simulator"


def read_status(workspace: Workspace, ledger: Ledger) -> Status:
    setup = Setup.last_good(ledger)
    config = setup.config if setup else workspace.config()
    broker, shadows = broker_in_words(config, workspace), ", ".join(config.shadows)
    status = Status(
        False, "Not started yet. Run `paperbot run`.", is_running(workspace), broker, config.strategy, shadows
    )
    if setup is None:
        return status
    journal, clock = ledger.journal, ledger.clock()
    calendar = load_calendar(config.data.calendar, workspace.cache)
    # A rehearsal stands where it stopped.
    reached = journal.fact(Fact.REHEARSAL_TIME)
    now = (datetime.fromisoformat(reached) if reached else clock.now()).astimezone(calendar.zone).replace(microsecond=0)
    status.time, status.rehearsal, status.last_evening = now, clock.rehearsal, journal.last_finished("evening")
    day, step = last_due(calendar, now)
    done = journal.finished(day, step) is not None
    cure = " The service is at work on it." if status.running else " The service is not running: start `paperbot run`."
    status.summary = f"The {step} step of {day} is {'done' if done else 'NOT done'}.{'' if done else cure}"
    when, upcoming = next_due(calendar, now)
    status.next_step = f"{upcoming}, {when:%a %Y-%m-%d %H:%M %Z}"
    halted = journal.halted()
    status.halted = "everything" if EVERYTHING in halted else some(sorted(halted))
    status.problems = [problem for problem in [journal.fact(Fact.PROBLEM)] if problem]
    edited = _check_edit(status, setup, workspace, ledger)
    _add_account(status, ledger, calendar, edited)
    status.healthy = done and not status.problems
    return status


def _check_edit(status: Status, setup: Setup, workspace: Workspace, ledger: Ledger) -> Setup | None:
    """The files on disk, if they are sound and the service has not yet taken them up."""
    try:
        on_disk = Setup.of(workspace.config(), workspace)
        if on_disk.fingerprint == setup.fingerprint:
            return None
        with Executor() as executor:
            check_files(on_disk, workspace, ledger.clock(), executor)
        rejected = ledger.journal.fact(Fact.REJECTED_SETUP) == on_disk.fingerprint
        if not rejected:
            status.strategy += f" (edited: {on_disk.config.strategy} takes over when the service next looks)"
            return on_disk
        problem = ledger.journal.fact(Fact.BROKEN_EDIT)
    except BotError as error:
        problem = redact(str(error))
    status.problems.append(f"Broken edit; the last good version goes on trading. {problem}")
    return None


def _add_account(status: Status, ledger: Ledger, calendar: Calendar, edited: Setup | None) -> None:
    for row in ledger.books.listed():
        made = ledger.decisions.latest(row.id, row.day)
        if made and made.failure:
            status.problems.append(f"{row.name}: {made.strategy} failed, so the book is held: {made.failure}")
        if row.name != ACCOUNT:
            continue
        line = ledger.books.lines(row.id, row.day)[0]
        status.equity, status.pnl = line.equity, line.pnl
        if made is None or made.traded or (row.venue == SIMULATOR and not made.before_open):
            status.next_trades = "decided after the next close"
        elif edited:
            status.next_trades = "to be decided again; `paperbot run --dry-run` shows them"
        else:
            sides = {"sell": made.decision.sell, "buy": made.decision.buy}
            names = {side: [made.decision.symbols[i] for i in np.flatnonzero(sizes)] for side, sizes in sides.items()}
            plan = "; ".join(f"{side} {some(symbols)}" for side, symbols in names.items() if symbols) or "none"
            status.next_trades = f"on {calendar.next(row.day)}: {plan}"
