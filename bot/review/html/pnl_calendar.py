"""Each day's return, laid out as months."""

import numpy as np
from markupsafe import Markup

from bot.review.html import page
from bot.review.text.tables import GAIN, RETURN
from bot.review.views.pnl_history import PnlHistory, compounded, periods

_MONTHS_SHOWN = 3
_MONTHS_KEPT = 27
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_DAY = Markup(
    '<div class="{tone}" style="grid-area:{row}/{column};--strength:{strength:.0%}" title="{title}">'
    "<small>{number}</small>{figure}</div>"
)
_MONTH = Markup(
    '<div><h3>{name} <span class="{tone}">{figure}</span></h3>'
    '<div class="month" style="--weekdays:{weekdays}">{cells}</div></div>'
)


def pnl_calendar(book: PnlHistory) -> page.Part:
    traded = book.rows(slice(1, None))
    weekdays = sorted({*range(5), *(day.weekday() for day in traded.days.tolist())})
    large = float(np.quantile(np.abs(traded["pnl_pct"]), 0.95)) or 1.0
    months = [_month(month, weekdays, large) for month in periods(traded, "month")[-_MONTHS_KEPT:]]
    grid = Markup('<div class="months">{}</div>')
    earlier = months[:-_MONTHS_SHOWN]
    folded = [page.folded("Earlier months", grid.format(page.joined(earlier)))] if earlier else []
    return page.joined([grid.format(page.joined(months[-_MONTHS_SHOWN:])), *folded])


def _month(month: PnlHistory, weekdays: list[int], large: float) -> page.Part:
    cells = [Markup("<small>{}</small>").format(_WEEKDAYS[weekday]) for weekday in weekdays]
    first = month.day(0)  # its week is the top row
    for day, gain, change in zip(month.days.tolist(), month["pnl"], month["pnl_pct"], strict=True):
        place = {"row": 2 + ((day - first).days + first.weekday()) // 7, "column": 1 + weekdays.index(day.weekday())}
        words = {"title": f"{day}: {gain:{GAIN}}", "number": day.day, "figure": f"{change:{RETURN}}"}
        cells.append(
            _DAY.format(tone=page.tone_of(gain), strength=min(abs(change) / large, 1) * 0.45, **place, **words)
        )
    total = compounded(month["pnl_pct"])
    heading = {"name": f"{first:%B %Y}", "tone": page.tone_of(total), "figure": f"{total:{RETURN}}"}
    return _MONTH.format(weekdays=len(weekdays), cells=page.joined(cells), **heading)
