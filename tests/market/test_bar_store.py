from concurrent.futures import ThreadPoolExecutor
from datetime import date
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest

from bot.core.formats import Format, NewerFormat
from bot.market.bar_file import BAR_FORMAT, Origin
from bot.market.bar_store import IMPORT, BarStore
from bot.market.symbol_history import VOLUME
from tests.market.helpers import data, half_year, history_of, refreshed, stored_files
from tests.support import make_workspace

BARS = half_year()
LAST_DAY = date(2024, 6, 28)


@pytest.fixture
def workspace(tmp_path):
    return make_workspace(tmp_path, BARS)


def next_release_store(workspace, upgrade=lambda fields: None):
    return BarStore(workspace.state / "bars", Format(BAR_FORMAT.name, [*BAR_FORMAT.upgrades, upgrade]))


@pytest.mark.parametrize("place", [0.3, 0.97])
def test_a_damaged_stored_file_is_fetched_again(workspace, place):
    refreshed(workspace)
    for path, content in stored_files(workspace).items():
        at = int(len(content) * place)
        path.write_bytes(content[:at] + b"\xff" * 8 + content[at + 8 :])
    assert np.array_equal(refreshed(workspace)[1].close, BARS.close)


def test_refreshes_side_by_side_always_see_whole_files(workspace):
    def touch_and_refresh(_):
        (workspace.root / "prices" / "AAA.csv").touch()
        return refreshed(workspace)

    with ThreadPoolExecutor(4) as pool:
        for problems, bars in pool.map(touch_and_refresh, range(20)):
            assert problems == {}
            assert np.array_equal(bars.close, BARS.close)


@pytest.mark.parametrize("source", ["files", IMPORT])
@pytest.mark.parametrize("has_another_checksum", [False, True])
def test_bars_from_a_newer_release_are_refused_and_never_overwritten(workspace, source, has_another_checksum):
    next_release_store(workspace).put("AAA", history_of(BARS), Origin(source), LAST_DAY)
    ((path, content),) = stored_files(workspace).items()
    if has_another_checksum:
        path.write_bytes(content.replace(b'"crc"', b'"sha"'))
    before = stored_files(workspace)
    for command in ([], ["refresh"], ["check"], ["show", "AAA"], ["import", workspace.root / "prices" / "AAA.csv"]):
        with pytest.raises(NewerFormat, match=r"AAA\.parquet was written by a newer paperbot"):
            data(workspace, *command)
    assert stored_files(workspace) == before


def test_an_upgrade_reaches_the_header_and_the_bars_of_older_files_only(workspace):
    def upgrade(fields):
        fields["origin"]["source"] = "folder"
        fields["columns"]["volume"] = fields["columns"]["volume"] / 100

    refreshed(workspace)
    before, store = stored_files(workspace), next_release_store(workspace, upgrade)
    upgraded = store.get("AAA")
    assert upgraded.origin.source == "folder"
    assert np.array_equal(upgraded.history().values[VOLUME], BARS.volume[:, 0] / 100)
    assert stored_files(workspace) == before
    store.put("AAA", upgraded.history(), upgraded.origin, LAST_DAY)
    assert np.array_equal(store.get("AAA").history().values[VOLUME], BARS.volume[:, 0] / 100)


def test_files_of_the_first_release_open_with_what_any_parquet_reader_finds_in_them(tmp_path):
    with ZipFile(Path(__file__).parents[1] / "released" / "v0.1.0" / "evening.zip") as archive:
        paths = [Path(archive.extract(name, tmp_path)) for name in archive.namelist() if name.endswith(".parquet")]
    assert paths
    for path in paths:
        history, table = BarStore(path.parent).get(path.stem).history(), pd.read_parquet(path)
        assert history.dates.tolist() == table.pop("date").tolist()
        assert np.array_equal(history.values, table.to_numpy().T, equal_nan=True)
