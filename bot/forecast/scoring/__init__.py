"""Scoring forecasts against what happened.

    scorecard   `day_sums` reduces a day's forecasts to a few sums, which the ledger stores. `scorecard` turns many
                days of sums into figures, each with its baseline, an interval and a verdict
    intervals   the confidence intervals behind those verdicts
    losses      the daily losses of two fits, by which retraining chooses between them

docs/scorecard.md explains the figures for users.
"""
