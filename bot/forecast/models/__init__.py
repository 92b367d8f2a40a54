"""The kinds of model, and the catalog that finds one by name.

    estimator      `Estimator`, the interface of every model that trains: settings, `learn` and `forecast`
    garch          GARCH(1,1), the baseline for quantiles
    bayes          Gaussian Naive Bayes, for direction
    recurrent      LSTM, GRU and simple RNN networks
    forecaster     `Forecaster`, the simpler interface that users subclass in their workspace
    ensemble       the mean of other models' forecasts; it trains nothing itself
    probabilities  log odds and their inverse
    catalog        turns a model's name and the config into a `ModelSpec`, from which a worker builds the estimator

An estimator holds only settings. What it learns is returned as named arrays, which `bot.forecast.lifecycle` stores and
hands back for forecasting. The names of those arrays and of the settings are therefore stored data: to change one, see
`FIT_FORMAT` in `bot.forecast.lifecycle.fit_store`.
"""
