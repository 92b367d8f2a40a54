"""Which answers and sections make up the daily log, and which the `pnl` command."""

from collections.abc import Sequence

from bot.review.views import sections
from bot.review.views.answers import answers
from bot.review.views.day_review import DayReview
from bot.review.views.rows import Digest
from bot.review.wording import with_weekday


def day_digest(review: DayReview) -> Digest:
    """Everything about a day."""
    detail = [
        sections.warnings(review),
        sections.pnl(review),
        sections.books(review),
        sections.trades(review),
        *sections.forecasts(review),
        sections.plan(review),
        sections.notes(review),
    ]
    return Digest(with_weekday(review.day), answers(review), list(filter(None, detail)))


def book_digest(review: DayReview, problems: Sequence[str] = ()) -> Digest:
    """Where a book stands, in a screenful. `problems` are any that the ledger cannot know of."""
    book = review.book
    description, answered = book["strategy"][-1], answers(review, problems)
    if not book.is_active:
        description += f", {book.status}"
        del answered["Health"], answered["Next"]
    title = f"{book.name} ({description}) at the close of {with_weekday(review.day)}"
    detail = [sections.warnings(review), sections.pnl(review), sections.books(review)]
    return Digest(title, answered, list(filter(None, detail)))
