import numpy as np
import pytest

from bot.core.arrays import pack
from bot.core.formats import Format, NewerFormat


def add_fee(fields):
    fields["fee"] = 0


def rename_cash(fields):
    fields["money"] = fields.pop("cash")


FIRST, SECOND, THIRD = (Format("A purse", [add_fee, rename_cash][:count]) for count in range(3))


def test_a_value_of_any_earlier_version_gets_each_later_upgrade_once():
    assert THIRD.from_json({"cash": 5}) == THIRD.from_json(FIRST.to_json({"cash": 5})) == {"money": 5, "fee": 0}
    assert THIRD.from_json(SECOND.to_json({"cash": 5, "fee": 2})) == {"money": 5, "fee": 2}
    assert THIRD.from_json(THIRD.to_json({"money": 5, "fee": 2})) == {"money": 5, "fee": 2}


@pytest.mark.parametrize("write", [pack, FIRST.to_bytes])
def test_arrays_are_upgraded_too(write):
    fields = THIRD.from_bytes(write({"cash": np.arange(3)}))
    assert (fields["money"].tolist(), fields["fee"], "cash" in fields) == ([0, 1, 2], 0, False)


def test_a_value_from_a_newer_release_is_refused():
    with pytest.raises(NewerFormat, match="A purse was written by a newer paperbot"):
        SECOND.from_json(THIRD.to_json({}))
    with pytest.raises(NewerFormat):
        SECOND.from_bytes(THIRD.to_bytes({}))
