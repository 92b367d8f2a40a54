"""Writing logs/ from the ledger."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from datetime import date
from functools import partial
from pathlib import Path

import numpy as np

from bot.core.files import write_atomically
from bot.core.progress import Progress
from bot.core.workspace import Workspace
from bot.forecast.forecasts import MAX_HORIZON
from bot.ledger.ledger import Ledger
from bot.market.calendar import Calendar
from bot.review.text.markdown import to_markdown
from bot.review.text.predictions_csv import predictions_csv
from bot.review.text.tables import printable, to_csv
from bot.review.views.answers import answers
from bot.review.views.day_review import LedgerSummary
from bot.review.views.digests import day_digest
from bot.review.views.pnl_history import LINE_COLUMNS, PnlHistory, line_rows
from bot.review.views.predictions import prediction_rows

# Makes a file's content when its turn comes, so that only one is in memory. None means that there should be no file.
Content = Callable[[], list[bytes] | str | None]


def write_logs(
    ledger: Ledger,
    workspace: Workspace,
    calendar: Calendar,
    since: date,
    *,
    html: bool = True,
    advance: Progress = lambda done, total: None,
) -> list[str]:
    """Rewrite what may have changed on or after `since`. Returns a sentence for each file that could not be written."""
    problems = []
    with ledger.transaction(writing=False):
        recorded = LedgerSummary.read(ledger)
        files = dict(_files(recorded, calendar, since))
        if html:
            files["report.html"] = partial(_report, recorded, calendar)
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
        recorded = LedgerSummary.read(ledger)
        if day not in recorded.days:
            return f"No P&L is recorded for {day}."
        return "\n".join(
            printable(f"{question}: {answer}") for question, answer in answers(recorded.review_of_day(day)).items()
        )


def _files(recorded: LedgerSummary, calendar: Calendar, since: date) -> Iterator[tuple[str, Content]]:
    """The CSV and Markdown files, each by its path inside logs/."""
    yield "pnl.csv", partial(_pnl_csv, recorded.active)
    for book in recorded.histories:
        yield f"archive/{book.archive_name}.csv", partial(_archive_csv, book)
    # The day before `since` is included because its log, as the latest, spoke of the present.
    start = bisect_left(recorded.days, since)
    for day in recorded.days[max(start - 1, 0) :]:
        yield f"daily/{day}.md", partial(_daily_log, recorded, day)
    # An outcome that came on `since` belongs to a forecast made up to MAX_HORIZON days before.
    for month in np.unique(np.array(recorded.days[max(start - MAX_HORIZON, 0) :], "datetime64[M]")):
        yield f"predictions/{month}.csv", partial(_month_of_predictions, recorded.ledger, calendar, month)


def _pnl_csv(books: list[PnlHistory]) -> str:
    return to_csv(line_rows(books), LINE_COLUMNS)


def _archive_csv(book: PnlHistory) -> str | None:
    """An active book has no archive, though it may have had one while it was out of the config."""
    return None if book.is_active else _pnl_csv([book])


def _daily_log(recorded: LedgerSummary, day: date) -> str:
    return to_markdown(day_digest(recorded.review_of_day(day)))


def _month_of_predictions(ledger: Ledger, calendar: Calendar, month: np.datetime64) -> str | None:
    first = month.astype("datetime64[D]")
    last = (month + 1).astype("datetime64[D]") - 1
    return predictions_csv(prediction_rows(ledger, calendar, first.item(), last.item()))


def _report(recorded: LedgerSummary, calendar: Calendar) -> list[bytes]:
    from bot.review.html.report import report_page  # only a run that draws the page pays for importing Jinja2

    return report_page(recorded, calendar)


def _write(path: Path, content: list[bytes] | str | None) -> None:
    """None removes the file. One that is already right is left alone, since a spreadsheet may have it locked."""
    if content is None:
        path.unlink(missing_ok=True)
        return
    pieces = [content.encode()] if isinstance(content, str) else content
    is_same_size = path.is_file() and path.stat().st_size == sum(map(len, pieces))
    if not (is_same_size and path.read_bytes() == b"".join(pieces)):
        write_atomically(path, pieces, durable=False)
