"""Forecasting: from daily bars to each symbol's expected return, chance of a rise and return quantiles.

Each part builds on the ones above it:

    forecasts   `Forecasts`, the arrays that every model gives and that strategies read
    inputs      the features that are computed from bars
    models      the kinds of model, and the catalog that turns a name in the config into one
    scoring     how good forecasts were, against baselines and with confidence intervals
    lifecycle   training in worker processes, storing the results, and deciding when to retrain

The service, backtests and commands train and forecast through `lifecycle.manager.ModelManager`; tuning runs its own
fits with `lifecycle.tasks`. Other packages also import `Forecasts`, the catalog and the scoring directly.

Words used throughout:

    model       a name in the config, such as "lstm", and the settings behind it
    fit         the arrays that one training run learnt. A model has one fit for each group of symbols trained together
    in service  the fits that the running service forecasts with, until retraining replaces them
    horizon     how many trading days ahead a forecast looks. On a horizon axis, index 0 is one day ahead
    base rate   the share of a symbol's training days after which its price rose
    return      a log return of the adjusted close, unless something else is said
    move        the size of a return, without its sign
    baseline    the simple forecast that a figure is scored against. For quantiles it is GARCH, the BASELINE model
    length      how long a network trains: in epochs if its settings give them, or else in steps
    anchor      the day whose close a model of price levels divides its prices by: its last training day
"""
