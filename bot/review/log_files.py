"""Writing logs/ from the ledger."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from datetime import date
from functools import partial
from pathlib import Path

import numpy as np

from bot.core.files import write_atomically
from bot.core.workspace import Workspace
from bot.forecast.forecasts import MAX_HORIZON
from bot.ledger.ledger import Ledger
from bot.market.calendar import Calendar
from bot.review.html.report import overview
from bot.review.text.daily_log import daily_log
from bot.review.text.tables import printable, to_csv
from bot.review.views.answers import answers
from bot.review.views.day_review import LedgerSummary
from bot.review.views.pnl_history import LINE_COLUMNS, PnlHistory, line_rows
from bot.review.views.predictions import predictions_csv

Content = Callable[[], bytes | str | None]


def write_logs(
    ledger: Ledger,
    workspace: Workspace,
    calendar: Calendar,
    since: date,
    *,
    html: bool = True,
    advance: Callable[[int, int], None] = lambda done, total: None,
) -> list[str]:
    """Rewrite what may have changed on or after `since`. Returns a sentence for each file that could not be written."""
    problems = []
    with ledger.transaction(writing=False):
        record = LedgerSummary.read(ledger)
        files = dict(_files(record, calendar, since))
        if html:
            files["report.html"] = partial(overview, record, calendar)
        for done, (name, content) in enumerate(files.items(), start=1):
            try:
                _write(workspace.logs / name, content())
            except OSError as error:
                cure = "Close any program that has it open, or free some disk space. The ledger has lost nothing."
                problems.append(f"logs/{name} could not be written: {error.strerror}. {cure}")
            advance(done, len(files))
    return problems


def summary(ledger: Ledger, day: date) -> str:
    """The day in a few plain lines, for an alert."""
    with ledger.transaction(writing=False):
        record = LedgerSummary.read(ledger)
        if day not in record.days:
            return f"No P&L is recorded for {day}."
        return "\n".join(printable(f"{question}: {answer}") for question, answer in answers(record.of_day(day)).items())


def _files(record: LedgerSummary, calendar: Calendar, since: date) -> Iterator[tuple[str, Content]]:
    yield "pnl.csv", partial(_pnl_csv, record.active)
    for book in record.histories:
        yield f"archive/{book.archive_name}.csv", partial(_pnl_csv, [book]) if book.status != "active" else lambda: None
    # The day before `since` is included because its log, as the latest, spoke of the present.
    start = bisect_left(record.days, since)
    for day in record.days[max(start - 1, 0) :]:
        yield f"daily/{day}.md", partial(_daily, record, day)
    # An outcome that came on `since` belongs to a forecast made up to MAX_HORIZON days before.
    for month in np.unique(np.array(record.days[max(start - MAX_HORIZON, 0) :], "datetime64[M]")):
        first, last = (month + np.array([0, 1])).astype("datetime64[D]") - [0, 1]
        yield f"predictions/{month}.csv", partial(predictions_csv, record.ledger, calendar, first.item(), last.item())


def _pnl_csv(books: list[PnlHistory]) -> str:
    return to_csv(line_rows(books), LINE_COLUMNS)


def _daily(record: LedgerSummary, day: date) -> str:
    return daily_log(record.of_day(day))


def _write(path: Path, content: bytes | str | None) -> None:
    """None removes the file. One that is already right is left alone, since a spreadsheet may have it locked."""
    if content is None:
        path.unlink(missing_ok=True)
        return
    content = content.encode() if isinstance(content, str) else content
    if not (path.is_file() and path.stat().st_size == len(content) and path.read_bytes() == content):
        write_atomically(path, content, durable=False)
