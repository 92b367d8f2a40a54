from datetime import date

import numpy as np
import psutil

from bot.core.workers.executor import Executor
from bot.research.dataset import Selection
from bot.research.evaluation.evaluate import evaluate
from bot.research.tuning.tune import tune
from tests.fakes.dask_cluster import dask_cluster
from tests.support import make_workspace, random_bars

MODEL = "classic_multiday_5"


def test_a_cluster_that_loses_a_worker_midway_fits_what_this_machine_fits(tmp_path, warm_executor):
    bars = random_bars([f"S{n}" for n in range(6)], "2022-01-03", "2023-12-29")
    config = {
        "models": {MODEL: {"layers": [3], "window": 5, "epochs": 2, "batch": 64, "dropout": 0.2}},
        "tune": {"folds": 1, "space": {"dropout": [0.1, 0.3], "epochs": [1, 3]}},
    }

    def work(name, executor, advance):
        workspace, cut = make_workspace(tmp_path / name, bars, **config), date(2023, 6, 30)
        made = evaluate(workspace, [MODEL], Selection(train_until=cut), executor, advance)
        tuned = tune(workspace, [MODEL], Selection(("S0", "S1"), train_until=cut), {}, executor, lambda *_: None)
        assert made.notes == tuned.notes == []
        return made.forecasts[MODEL].expected_return, (tuned.trials(), tuned.results())

    with dask_cluster(tmp_path, 2) as (address, (victim, *_)), Executor(address) as executor:
        orphans = []

        def kill_after_the_first_fit(done, total):
            if done == 1:
                orphans.extend(psutil.Process(victim.pid).children())
                victim.kill()

        forecasts, search = work("cluster", executor, kill_after_the_first_fit)
        assert orphans, "the worker had no work when it was killed"
        assert all(not each.is_running() or each.status() == psutil.STATUS_ZOMBIE for each in orphans)
    local_forecasts, local_search = work("local", warm_executor, lambda *_: None)
    assert np.isfinite(forecasts[..., :5]).all()
    np.testing.assert_array_equal(forecasts, local_forecasts)
    assert search == local_search
