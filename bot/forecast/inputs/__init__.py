"""The inputs of a model, computed from bars.

    running          lags and exponentially weighted means, down the rows of an array
    series           `PriceSeries`: bars without their missing days, with their returns, ranges and volatility
    earnings         the days of earnings announcements, guessed from price gaps and volume
    risk             a fixed formula for the size of the coming move, which the default networks refine
    features         the inputs that the config can name, built from the modules above
    forecast_points  `ForecastPoints`: picks the bars to forecast from, and puts the results back on calendar days

No feature looks ahead: a row depends only on itself and earlier rows. Training targets, which must look ahead, come
from `PriceSeries.future_returns`.
"""
