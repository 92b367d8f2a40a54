"""Out-of-sample evaluation: models are fitted once, and scored on every later day.

evaluate        fits and forecasts, and gives an `Evaluation` with the scorecards of those forecasts
study           takes an `Evaluation` further: each stock's errors in price, and how they spread over the market
presentation    shows both as side-by-side tables and as a page
forecast_file   writes the forecasts themselves as CSV
"""
