"""Evaluation, backtests and tuning."""
