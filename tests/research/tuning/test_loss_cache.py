import io
from datetime import date

import numpy as np
import pytest

from bot.forecast.models.catalog import Catalog
from bot.research.tuning.fit_job import LOSS_COLUMNS
from bot.research.tuning.folds import Period, held_out_period
from bot.research.tuning.loss_cache import LossCache
from tests.support import make_workspace, random_bars

FOLD = Period(date(2023, 6, 28), date(2023, 6, 30), date(2023, 9, 29), 1)


def saved(values, save=np.save):
    save(content := io.BytesIO(), values)
    return content.getvalue()


# Each turns a good array into the bytes of a file that is of no use.
SPOILERS = {
    "empty": lambda good: b"",
    "text": lambda good: b"not an array",
    "cut short": lambda good: saved(good)[:-3],
    "header unclosed": lambda good: saved(good).replace(b"}", b" ", 1),
    "later file format": lambda good: saved(good).replace(b"NUMPY\x01", b"NUMPY\x09", 1),
    "archive": lambda good: saved(good, np.savez),
    "pickled": lambda good: saved(good.astype(object)),
    "strings": lambda good: saved(good.astype(str)),
    "a column fewer": lambda good: saved(good[..., :-1]),
    "more rows": lambda good: saved(np.concatenate([good, good])),
    "one number": lambda good: saved(1.0),
}
each_spoiler = pytest.mark.parametrize("spoil", SPOILERS.values(), ids=SPOILERS)


@pytest.fixture
def open_cache(tmp_path):
    """As a new command would, with the job of fitting GARCH on both symbols."""
    spec = Catalog(make_workspace(tmp_path).config(), tmp_path).spec("garch")

    def open_cache(period=FOLD):
        cache = LossCache(tmp_path / "tuning", random_bars())
        return cache, cache.job(spec, ("AAA", "BBB"), period)

    return open_cache


@each_spoiler
def test_losses_that_cannot_be_used_count_as_absent_and_can_be_saved_again(tmp_path, open_cache, spoil):
    cache, job = open_cache()
    losses = np.ones((1, 2, len(LOSS_COLUMNS)))
    (tmp_path / "tuning" / f"{job.key}.npy").write_bytes(spoil(losses))
    assert cache.load(job) is None
    cache.save(job, losses)
    np.testing.assert_array_equal(cache.load(job), losses)


@each_spoiler
def test_a_spoilt_fingerprint_of_the_bars_is_made_again_with_the_same_key(tmp_path, open_cache, spoil):
    _, before = open_cache()
    path = next((tmp_path / "tuning").glob("bars-*.npy"))
    good = path.read_bytes()
    path.write_bytes(spoil(np.load(path)))
    _, after = open_cache()
    assert after.key == before.key
    assert path.read_bytes() == good


def test_the_test_years_need_a_row_for_each_of_their_days(open_cache):
    cache, job = open_cache(held_out_period(random_bars(), date(2024, 12, 25), 1))
    for days in (3, 4, 5):
        cache.save(job, np.ones((days, 2, len(LOSS_COLUMNS))))
        assert (cache.load(job) is not None) == (days == 4)
