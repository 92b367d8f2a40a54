"""A model's life: training it, storing the result, forecasting with it and replacing it.

Each module builds on those above it:

    tasks          training and forecasting as plain functions, which worker processes run
    array_store    a folder of checksummed files of arrays
    fit_store      `Fit`, the result of one training run, and its file
    model_workers  `ModelWorkers`: the executor and its time limits; runs forecasts here or in workers
    fitting        `Fitter`: finds each fit that is asked for in a store, or else trains it
    readiness      `HistoryCheck`: which symbols have enough bars to train on
    served_model   `ServedModel`: the record of which fits make up a model, which the ledger keeps
    retraining     `Retrainer`: when a model is retrained, and whether the new one replaces the old
    walk_forward   the same retraining, replayed over past days for a backtest
    manager        `ModelManager`: what the rest of the bot calls
    train_log      which models `paperbot train` has fitted
    on_demand      the work of `paperbot train` and `paperbot predict`

A fit's key is a digest of its settings, symbols and training bars. So the stores act as a cache: whoever asks for the
same fit again, be it the service, a backtest or `train`, gets the stored one. A `row` is an index into `bars.dates`.
"""
