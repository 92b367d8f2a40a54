"""The baseline: GARCH(1,1) with Student's t errors, and each symbol's usual chance of a rise.

GARCH works on returns in percent, as `arch`'s optimiser converges badly on numbers near zero.
"""

import warnings

import numpy as np

from bot.core.arrays import Floats
from bot.forecast.forecasts import LEVELS, Forecasts
from bot.forecast.inputs.forecast_points import ForecastPoints
from bot.forecast.inputs.running import decayed_sum
from bot.forecast.inputs.series import MIN_VOLATILITY, PriceSeries
from bot.forecast.models.estimator import Estimator, Fitted
from bot.market.bars import Bars

PERCENT = 100
# The RiskMetrics moving average, as GARCH parameters. It stands in where maximum likelihood does not converge, as for
# a price that stood still.
RISKMETRICS = (0, 0, 0.06, 0.94)


class Garch(Estimator):
    """GARCH forecasts the standard deviation. The quantiles' shape is empirical, as in filtered historical simulation.

    A fit holds:
        parameters  (symbol, 4): the mean, omega, alpha and beta
        variance    (symbol,): of daily returns in percent; the recursion starts from it
        shape       (symbol, horizon, level): quantiles of the training returns over their forecast deviation
        base_rate   (symbol, horizon)
    """

    def learn(self, bars: Bars, related: Bars) -> Fitted:
        series = PriceSeries(bars, related)
        percent_returns = [PERCENT * series.returns[1:count, column] for column, count in enumerate(series.bar_counts)]
        fitted = {
            "parameters": np.array([_fit_parameters(each) for each in percent_returns]),
            "variance": np.array([each.var() for each in percent_returns]),
        }
        deviation = self._deviation(fitted["parameters"], _next_day_variance(fitted, series))
        standardised = (series.future_returns(self.horizon) / deviation)[1:]
        shape = np.moveaxis(np.nanquantile(standardised, LEVELS, axis=0), 0, -1)
        return fitted | {"shape": shape, "base_rate": series.base_rate(self.horizon)}

    def forecast(self, fitted: Fitted, bars: Bars, related: Bars, start: int) -> Forecasts:
        series = PriceSeries(bars, related)
        points = ForecastPoints(series, start, self.warm_up)
        variance = points.pick(_next_day_variance(fitted, series))
        deviation = self._deviation(fitted["parameters"][points.symbol_indices], variance)
        base_rate = fitted["base_rate"][points.symbol_indices]
        return points.to_forecasts(
            expected_return=np.zeros_like(base_rate),
            p_up=base_rate,
            base_rate=base_rate,
            quantiles=deviation[..., None] * fitted["shape"][points.symbol_indices],
        )

    def _deviation(self, parameters: Floats, next_day_variance: Floats) -> Floats:
        """The standard deviation of the log return over each horizon, on a new last axis."""
        _, omega, alpha, beta = parameters.T
        daily_variances = [next_day_variance]
        while len(daily_variances) < self.horizon:
            daily_variances.append(omega + (alpha + beta) * daily_variances[-1])
        deviation: Floats = np.sqrt(np.stack(daily_variances, axis=-1).cumsum(axis=-1)) / PERCENT
        return deviation.clip(min=MIN_VOLATILITY)


def _fit_parameters(percent_returns: Floats) -> Floats:
    """One symbol's mean, omega, alpha and beta, by maximum likelihood."""
    from arch import arch_model

    with warnings.catch_warnings(action="ignore"):
        fit = arch_model(percent_returns, dist="t", rescale=False).fit(disp="off", show_warning=False)
    found = np.asarray(fit.params)[:4]  # the fifth is the t distribution's degrees of freedom
    converged = fit.convergence_flag == 0 and np.isfinite(found).all()
    return found if converged else np.array(RISKMETRICS)


def _next_day_variance(fitted: Fitted, series: PriceSeries) -> Floats:
    """(bar, symbol): the GARCH recursion, omega + alpha * (return - mean) ** 2 + beta * the row before."""
    mean, omega, alpha, beta = fitted["parameters"].T
    increments = omega + alpha * (PERCENT * series.returns - mean) ** 2
    increments[0] = fitted["variance"]  # the first bar has no return
    return decayed_sum(increments, beta)
