import pytest

from bot.market.split_ratio import is_near_whole_ratio, nearest_split_ratio, snap_split_ratio


@pytest.mark.parametrize(("measured", "declared"), [(3.99998, 4), (1.5003, 1.5), (0.02501, 1 / 40), (0.6667, 2 / 3)])
def test_a_ratio_from_rounded_prices_becomes_the_declared_one(measured, declared):
    assert nearest_split_ratio(measured) == snap_split_ratio(measured, 1e-3) == declared


def test_a_ratio_that_is_near_no_simple_one_is_left_as_measured():
    assert snap_split_ratio(1.02, 1e-3) == 1.02


@pytest.mark.parametrize(("measured", "fraction", "whole"), [(20.1, 20.1, 20), (1 / 20.1, 10 / 201, 1 / 20)])
def test_a_ratio_can_be_held_to_whole_numbers(measured, fraction, whole):
    assert (nearest_split_ratio(measured), nearest_split_ratio(measured, whole=True)) == (fraction, whole)
    assert is_near_whole_ratio(measured, 0.01)
    assert not is_near_whole_ratio(measured, 0.001)
