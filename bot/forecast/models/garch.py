"""The baseline: GARCH(1,1) with Student's t errors, and each symbol's usual chance of a rise."""

import warnings

import numpy as np

from bot.core.arrays import Floats
from bot.forecast.forecasts import LEVELS, Forecasts
from bot.forecast.inputs.series import LEAST_VOLATILITY, Days, Series, decayed_sum
from bot.forecast.models.estimator import Estimator, Fitted
from bot.market.bars import Bars

RISKMETRICS = (0, 0, 0.06, 0.94)  # stands in where the likelihood has no maximum, as for a price that stood still


class Garch(Estimator):
    def learn(self, bars: Bars, related: Bars) -> Fitted:
        series = Series(bars, related)
        percent = [100 * series.returns[1:count, column] for column, count in enumerate(series.counts)]
        fitted = {
            "parameters": np.array([_parameters(each) for each in percent]),
            "variance": np.array([each.var() for each in percent]),
        }
        spread = self._spread(fitted["parameters"], _next_variance(fitted, series))
        shape = np.nanquantile((series.ahead(self.horizon) / spread)[1:], LEVELS, axis=0)
        return fitted | {"shape": np.moveaxis(shape, 0, -1), "base_rate": series.base_rate(self.horizon)}

    def forecast(self, fitted: Fitted, bars: Bars, related: Bars, start: int) -> Forecasts:
        series = Series(bars, related)
        days = Days(series, start, self.warm_up)
        spread = self._spread(fitted["parameters"][days.symbols], days.of(_next_variance(fitted, series)))
        rate, quantiles = fitted["base_rate"][days.symbols], spread[..., None] * fitted["shape"][days.symbols]
        return days.forecasts(expected_return=np.zeros_like(rate), p_up=rate, base_rate=rate, quantiles=quantiles)

    def _spread(self, parameters: Floats, variance: Floats) -> Floats:
        """The deviation of the log return over each horizon, on a last axis."""
        _, omega, alpha, beta = parameters.T
        daily = [variance]
        while len(daily) < self.horizon:
            daily.append(omega + (alpha + beta) * daily[-1])
        spread: Floats = np.sqrt(np.stack(daily, axis=-1).cumsum(axis=-1)) / 100
        return spread.clip(min=LEAST_VOLATILITY)


def _parameters(percent: Floats) -> Floats:
    """The mean, omega, alpha and beta."""
    from arch import arch_model

    with warnings.catch_warnings(action="ignore"):
        fit = arch_model(percent, dist="t", rescale=False).fit(disp="off", show_warning=False)
    found = np.asarray(fit.params)[:4]
    return found if fit.convergence_flag == 0 and np.isfinite(found).all() else np.array(RISKMETRICS)


def _next_variance(fitted: Fitted, series: Series) -> Floats:
    mean, omega, alpha, beta = fitted["parameters"].T
    news = omega + alpha * (100 * series.returns - mean) ** 2
    news[0] = fitted["variance"]
    return decayed_sum(news, beta)
