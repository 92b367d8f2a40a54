"""The built-in models and their settings."""

from datetime import date

import numpy as np
import pandas as pd
import pytest
from sklearn.naive_bayes import GaussianNB

from bot.core.errors import BadInput
from tests.forecast.helpers import scaled
from tests.support import make_workspace, paperbot, random_bars, table

BARS = random_bars(("AAA", "BBB", "CCC", "DDD"), "2021-01-04", "2022-12-30")


def test_classic_bayes_gives_the_reference_value(shared, tmp_path):
    workspace = make_workspace(tmp_path)
    prices = pd.read_csv(shared / "data" / "us" / "AAPL.csv.gz", index_col="Date")
    (tmp_path / "prices").mkdir()
    prices[:"2019-12-31"].to_csv(tmp_path / "prices" / "AAPL.csv")
    paperbot(workspace, "train", "--model", "classic_bayes", "--from", "2016-01-01", "--to", "2019-12-31")
    (row,) = table(workspace, "predict", "AAPL", "--model", "classic_bayes")
    assert (row["made_on"], round(row["p_up"], 5)) == ("2019-12-31", 0.50179)


def test_classic_bayes_uses_every_sample_but_unchanged_days_and_forecasts_from_the_last_close(make_models):
    bars = BARS.select(["AAA"])
    bars.adj_close[100] = bars.adj_close[99]
    models = make_models()
    ((_, outcome),) = models.fit(["classic_bayes"], bars, ["AAA"]).values()
    ratios = bars.adj_close[1:, 0] / bars.adj_close[:-1, 0]
    windows, moved = np.lib.stride_tricks.sliding_window_view(ratios, 9), ratios[9:] != 1
    plain = GaussianNB(priors=[0.5, 0.5]).fit(windows[:-1][moved], ratios[9:][moved] > 1)
    made = models.forecast(outcome.fits, bars, ["AAA"], len(bars.dates) - 1)
    assert made.p_up[0, 0, 0] == pytest.approx(plain.predict_proba(windows[-1:])[0, 1], abs=1e-5)


def test_open_high_and_low_are_forecast_in_their_own_right(make_models):
    bars = scaled(scaled(BARS, 1.3, ["high"]), 0.7, ["low"])
    tables = {"classic_stacked": {"outputs": ["open", "high", "low", "close"], "epochs": 10, "learning_rate": 0.02}}
    made = make_models(tables).fit_and_forecast(["classic_stacked"], bars, ["AAA"], date(2022, 11, 30))
    columns = {name: values[:, 0, 0].mean() for name, values in made["classic_stacked"].columns.items()}
    assert columns == pytest.approx({"open": 0, "high": np.log(1.3), "low": np.log(0.7)}, abs=0.08)


def test_symbols_are_fitted_alone_in_named_groups_or_with_settings_of_their_own(make_models):
    def windows_by_group(**table):
        models = make_models({"naive_bayes": table}, groups={"oil": ["BBB", "CCC"]})
        ((_, outcome),) = models.fit(["naive_bayes"], BARS, BARS.symbols).values()
        return {fit.symbols: fit.spec.settings["window"] for fit in outcome.fits}

    assert windows_by_group() == {BARS.symbols: 1}
    assert windows_by_group(scope="symbol") == {(symbol,): 1 for symbol in BARS.symbols}
    assert windows_by_group(scope="group") == {("AAA",): 1, ("BBB", "CCC"): 1, ("DDD",): 1}
    assert windows_by_group(per_symbol={"ddd": {"window": 3}}) == {("AAA", "BBB", "CCC"): 1, ("DDD",): 3}


def test_a_holdout_keeps_the_newest_days_out_of_training(make_models):
    ((model, _),) = make_models().fit(["classic_multiday"], BARS.rows(0, 500), ["AAA"]).values()
    assert model.trained_until == BARS.dates[449]


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"classic_multiday": {"dropout": 1.0}}, "For none, write 0"),
        ({"gru": {"layer": [8]}}, "Did you mean 'layers'"),
        ({"gru": {"layers": []}}, "layers"),
        ({"gru": {"epochs": 3}}, "Keep one"),
        ({"gru": {"inputs": ["mcad"]}}, "Did you mean 'macd'"),
        ({"gru": {"target": "price"}}, "Set loss"),
        ({"gru": {"horizon": 11}}, "horizon"),
        ({"gur": {}}, "Did you mean 'gru'"),
        ({"gru": {"use": ["lstm"]}}, "no model"),
        ({"gru": {"per_symbol": {"AAA": {"cell": "lsmt"}}}}, "cell"),
        ({"gru": {"per_symbol": {"PTT": {"BK": {"window": 5}}}}}, "BK"),
        ({"gru": {"per_symbol": 3}}, "a table for each symbol"),
        ({"ensemble": {"members": ["lstm", "grue"]}}, "Did you mean 'gru'"),
        ({"ensemble": {"members": ["ensemble"]}}, "member of an ensemble"),
    ],
)
def test_a_bad_setting_is_refused_with_its_cure(make_models, tables, message):
    with pytest.raises(BadInput, match=message):
        make_models(tables)
