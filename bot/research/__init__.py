"""Experiments on past prices. None of them touches the ledger or a broker.

- `backtest` asks how a *strategy* would have traded.
- `evaluation` asks how well a *model* forecasts days that it was not trained on.
- `tuning` searches for the settings with which a model forecasts best.

The last two share `dataset`, which loads the bars and sets the test years aside, and `model_settings`.
What these packages keep in state/cache can be made again, so a file there that cannot be read counts as absent.
"""
