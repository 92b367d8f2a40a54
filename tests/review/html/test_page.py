"""Text from outside stays text in every page. These need no browser."""

import json
from html.parser import HTMLParser

import pytest
from jinja2 import UndefinedError

from bot.core.workspace import Workspace
from bot.ledger.ledger import open_ledger
from bot.review.html import charts
from tests.review.helpers import HOSTILE, LAST, rebuild, whole_page

TEXTS = [HOSTILE, '" onclick="alert(1)', "{{ 7 * 7 }}{% raw %}", "<!--<script>", "/* plotly.min.js */"]


class Parsed(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.elements, self.texts, self.figures, self.is_in_figure = [], [], [], False
        self.feed(page.decode())

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, [name for name, _ in attributes]))
        self.is_in_figure = ("type", "application/json") in attributes

    def handle_data(self, data):
        if self.is_in_figure:
            self.figures.append(json.loads(data))
        else:
            self.texts.append(data)
        self.is_in_figure = False


def backtest_page(text):
    chart = charts.Chart(text, 100, {"label": text})
    words = dict.fromkeys(("title", "subtitle", "legend"), text)
    table = {"rows": [{text: text}], "formats": {}}
    return whole_page("backtest.html", **words, **table, notes=[text], equity_chart=chart, drawdown_chart=chart)


def evaluation_page(text):
    chart, rows = charts.Chart(text, 100, {"label": text}), [{text: text}]
    prices = {"errors": rows, "errors_by_stock": rows, "symbol_limit": 20, "return_charts": [chart]}
    market = dict.fromkeys(("counts", "comparisons", "differences"), rows)
    return whole_page(
        "evaluation.html",
        **dict.fromkeys(("title", "subtitle", "errors_note"), text),
        formats={},
        scorecards={text: (rows, [text])},
        calibration_chart=chart,
        prices=prices | {"price_charts": {text: [chart], "another": [chart]}},
        market=market | {"error_charts": [chart], "change_charts": [chart]},
        notes=[text],
    )


@pytest.mark.parametrize("page", [backtest_page, evaluation_page])
@pytest.mark.parametrize("text", TEXTS)
def test_text_adds_no_element_or_attribute_and_reads_back_whole(page, text):
    hostile, harmless = Parsed(page(text)), Parsed(page("harmless"))
    assert hostile.elements == harmless.elements
    assert hostile.texts.count(text) == harmless.texts.count("harmless") > 0
    assert {figure["label"] for figure in hostile.figures} == {text}


def test_events_stay_text_in_the_report(copy):
    with open_ledger(copy) as ledger:
        for level in ("warning", "info"):
            for text in TEXTS:
                ledger.journal.note(LAST, ledger.clock().now(), level, f"{level} {text}")
    rebuild(copy, LAST)
    texts = Parsed((copy.logs / "report.html").read_bytes()).texts
    assert {f"{level} {text}" for level in ("warning", "info") for text in TEXTS} <= set(texts)


def test_the_report_of_an_empty_ledger_says_so(tmp_path):
    rebuild(workspace := Workspace(tmp_path))
    assert b"Nothing is recorded yet" in (workspace.logs / "report.html").read_bytes()


def test_a_name_that_a_template_lacks_is_an_error():
    with pytest.raises(UndefinedError, match="problems"):
        whole_page("empty_report.html", title="", subtitle="")
