"""Hyperparameter search: finding the settings with which a model forecasts best.

Start at `tune.tune`, which is the whole flow. Its parts, from the question to the answer:

    search_settings   the `[tune]` table
    search_space      the values that each setting may take; `space_config` reads them from the config
    folds             the walk-forward validation periods
    algorithms        greedy search and TPE, which choose the candidates to score next
    search            one model's search: turns candidates into fits, and the fits' losses into scores
    fit_runner        runs the fits of all searches side by side, each only once
    fit_job           one such fit, and the losses that a worker measures on it
    loss_cache        those losses on disk, so that a stopped search resumes
    tuning_result     the tables to show; `effects` works out which settings mattered
    config_writer     writes the winning settings to config/bot.toml

The words used throughout:

    candidate   one value for each setting in the search space
    length      how long a network trains, in epochs or steps
    trial       the candidates that differ only in length. One training run scores them all, as it passes each length
    fold        a validation period, forecast by a model that was trained on the days before it
    pruning     dropping a trial that did badly on the early folds, to save the cost of the later ones
    baseline    what candidates are compared with: "untuned" (the current settings) or "no_change". For squared error
                that is a return of zero. For quantile loss and the Brier score it is a fitted GARCH model, with its
                bands and its base rate
    variant     a candidate or a baseline
    measure     the loss by which a search ranks its candidates
"""
