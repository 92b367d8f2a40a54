"""A ranking is over the days that books share, and knows noise when it sees it."""

import re
from collections import Counter

import numpy as np
import tomlkit

from bot.review.views.ranking import gap_verdict
from tests.review.helpers import daily, rows, shown
from tests.rig import FRI, MON, WED, scaled, steady_bars


def test_books_are_ranked_over_the_days_they_share(make_rig):
    rig = make_rig({MON: {"AAA": 1}}, bars=scaled(steady_bars(), "AAA", 1.1, WED), broker={"cost_bps": 0})
    rig.run_to(WED)
    config = tomlkit.parse(rig.workspace.config_file.read_text())
    rig.workspace.config_file.write_text(tomlkit.dumps(config | {"shadows": ["buy_and_hold"]}))
    rig.run_to(FRI)
    ranked = {row["book"]: (row["days"], round(row["return"], 6)) for row in rows(rig.workspace, "pnl", "--by", "book")}
    assert ranked == {"account": (2, 0), "buy_and_hold": (2, 0)}
    assert "too few to tell from noise" in shown(rig.workspace, "pnl")


def test_a_lone_book_without_a_benchmark_claims_no_lead_and_no_selection(make_rig):
    rig = make_rig({MON: {"AAA": 1}}, bars=scaled(steady_bars(), "AAA", 1.1, WED))
    rig.run_to(WED)
    assert "no other book" in shown(rig.workspace, "pnl", "--by", "book")
    for text in (shown(rig.workspace, "pnl"), shown(rig.workspace, "pnl", "--by", "day"), daily(rig.workspace, WED)):
        assert "selection" not in text
        assert re.search("price.moves", text)


def test_luck_is_within_noise_and_a_real_edge_is_not():
    runs = np.random.default_rng(0).normal(0, 0.01, (200, 2, 250))
    assert Counter(gap_verdict(*pair) for pair in runs)["beyond noise"] <= 3
    assert Counter(gap_verdict(first + 0.006, second) for first, second in runs)["beyond noise"] >= 195
