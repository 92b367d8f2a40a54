"""The pages in a real browser."""

import shutil
from contextlib import contextmanager

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from bot.ledger.ledger import open_ledger
from bot.ledger.queries.journal import Fact
from bot.review.html import charts
from tests.review.helpers import BARS, HOSTILE, LAST, rebuild, rows, whole_page

QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
QUIET += ["--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on PATH, so the report is not tried in a browser")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium, args=QUIET) as launched:
        yield launched


@contextmanager
def opened(browser, path, width=1200, scheme="light"):
    """Fails on any console error, dialog or request, and on a page that is wider than the screen."""
    faults = []
    with browser.new_page(viewport={"width": width, "height": 800}, color_scheme=scheme) as tab:
        tab.set_default_timeout(120_000)
        tab.on("console", lambda message: message.type == "error" and faults.append(message.text))
        tab.on("pageerror", lambda error: faults.append(error))
        tab.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        tab.on("request", lambda request: request.url != path.as_uri() and faults.append(request.url))
        tab.goto(path.as_uri())
        yield tab
        assert tab.evaluate("document.documentElement.scrollWidth") <= width
    assert faults == []


def section(tab, title):
    return tab.locator(f'section[aria-label="{title}"]')


def drawn(place, index=0):
    return (
        place.locator(".chart").nth(index).evaluate("chart => Object.fromEntries(chart.data.map(t => [t.name, t.y]))")
    )


def test_the_reports_figures_equal_the_ledgers(browser, traded):
    with open_ledger(traded) as ledger:
        lines = {book.name: ledger.books.lines(book.id) for book in ledger.books.listed()}
    with opened(browser, traded.logs / "report.html") as tab:
        account = lines["account"]
        tiles = tab.locator(".tiles dt + dd").all_inner_texts()
        assert tiles[:2] == [f"{account[-1].equity:,.2f}", f"{account[-1].pnl:+,.2f}"]
        assert tiles[3] == f"{account[-1].equity - 1e5:+,.2f}"

        curves, falls = (drawn(section(tab, "Equity"), index) for index in (0, 1))
        for name, book in lines.items():
            equity = np.array([line.equity for line in book])
            assert curves[name] == pytest.approx(equity, abs=0.005)
            assert falls[name] == pytest.approx(equity / np.maximum.accumulate(equity) - 1, abs=1e-8)
        assert curves["SPY"] == pytest.approx(1e5 * BARS.adj_close[-45:, 0] / BARS.adj_close[-45, 0])

        days = tab.locator(".month > div").evaluate_all("cells => cells.map(cell => cell.title)")
        assert days == [f"{line.day}: {line.pnl:+,.2f}" for line in account[1:]]

        holdings = section(tab, "Holdings")
        holdings.locator("select").select_option("momentum")
        holdings.get_by_role("button", name="value").click()
        holdings.get_by_role("button", name="value").click()
        values = sorted(row["value"] for row in rows(traded, "positions", "--book", "momentum"))
        assert holdings.locator("td:nth-child(5)").all_inner_texts() == [f"{value:,.2f}" for value in values]

        trades, orders = section(tab, "Trades"), rows(traded, "orders")
        trades.get_by_role("button", name="Show all").click()
        reasons = trades.locator("td:last-child:visible").all_inner_texts()
        assert sorted(reasons) == sorted(order["reason"] for order in orders)

        forecasts = section(tab, "Forecasts")
        forecasts.locator("select").select_option("BBB")
        prices = BARS.adj_close[-45:, BARS.symbols.index("BBB")]
        assert drawn(forecasts)["outcome"] == pytest.approx(prices[1:] / prices[:-1] - 1, abs=1e-5)
        assert forecasts.locator(".chart .scatterlayer .point").count() >= 44
        assert rows(traded, "score")[0]["verdict"].capitalize() in section(tab, "Is it skill?").inner_text()
        assert not tab.locator("[data-after]:visible").count()


def test_on_a_phone_in_the_dark_nothing_is_cut_off_and_outside_text_stays_text(browser, copy):
    with open_ledger(copy) as ledger:
        ledger.journal.note(LAST, ledger.clock().now(), "warning", HOSTILE)
        ledger.journal.set_fact(Fact.REHEARSAL_TIME, None)
    rebuild(copy, LAST)
    with opened(browser, copy.logs / "report.html", width=360, scheme="dark") as tab:
        assert HOSTILE in section(tab, "Warnings").inner_text()
        assert tab.locator(".table").evaluate_all("all => all.filter(t => t.scrollWidth > t.clientWidth).length") == 0
        assert tab.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(15, 18, 23)"
        assert "should have had 2025-01-02 by now" in tab.locator("[data-after]:visible").inner_text()


def test_day_one_has_a_plan_and_forecasts_and_no_empty_figures(browser, make_ledger):
    workspace = make_ledger(days=1, books=1)
    rebuild(workspace)
    with opened(browser, workspace.logs / "report.html") as tab:
        assert not {"nan", "None", "null", "undefined"} & set(tab.locator("main").inner_text().split())
        assert section(tab, "Tomorrow's plan").locator("tbody tr").count() > 0
        assert len(drawn(section(tab, "Forecasts"))["forecast"]) == 11


def test_every_kind_of_chart_draws_a_label_as_text(browser, tmp_path):
    series = {HOSTILE: [1, np.nan, 3], "other": [2, 2, 2]}
    lines, *others = [
        charts.lines(HOSTILE, [1, 2, 3], series, marks=[(2, HOSTILE)]),
        charts.histogram(HOSTILE, series),
        charts.scatter(HOSTILE, {name: (values, values) for name, values in series.items()}, diagonal=True),
        charts.bars(HOSTILE, [HOSTILE], [-1]),
    ]
    market = dict.fromkeys(("counts", "comparisons", "differences"), ({HOSTILE: HOSTILE},))
    page = whole_page(
        "evaluation.html",
        title=HOSTILE,
        subtitle=HOSTILE,
        formats={},
        scorecards={HOSTILE: ([{HOSTILE: HOSTILE}], [HOSTILE])},
        calibration_chart=lines,
        prices=None,
        market=market | {"error_charts": others, "change_charts": []},
        notes=[HOSTILE],
    )
    (tmp_path / "page.html").write_bytes(page)
    with opened(browser, tmp_path / "page.html") as tab:
        assert [HOSTILE in text for text in tab.locator(".chart").all_text_contents()] == [True, True, True, True]
        assert tab.locator("img, main a, main b").count() == 0
