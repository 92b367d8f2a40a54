"""Scores of the recorded forecasts."""

from tests.review.helpers import rows, shown


def test_score_gives_each_model_and_horizon_a_verdict_beside_its_baselines(traded):
    cards = rows(traded, "score")
    assert [(card["model"], card["horizon"], card["days"]) for card in cards[:3]] == [
        ("ensemble", horizon, 45 - horizon) for horizon in (1, 5, 10)
    ]
    assert len(cards) == 12
    assert cards[0]["verdict"] == "not distinguishable from luck after 44 days"
    text = shown(traded, "score", "--model", "gru", "--horizon", "1")
    assert f"{cards[3]['hit_rate']:.4f}    {cards[3]['hit_rate_baseline']:.4f}" in text
