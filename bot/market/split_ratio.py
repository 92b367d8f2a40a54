"""From a ratio measured on rounded prices, such as 3.99998, to the one that the company declared, such as 4.

A split ratio is new shares per old: 4 for a 4-for-1 split, 1.5 for 3-for-2, and 0.1 for a 1-for-10 reverse split.
"""

from fractions import Fraction

_LARGEST_DENOMINATOR = 20  # 21-for-20 is a stock dividend of 5%


def nearest_split_ratio(measured: float, *, whole: bool = False) -> float:
    """The nearest simple fraction or, with `whole`, the nearest n-for-1 or 1-for-n."""
    simple = Fraction(max(measured, 1 / measured)).limit_denominator(1 if whole else _LARGEST_DENOMINATOR)
    return float(simple if measured > 1 else 1 / simple)


def split_ratio_within(measured: float, tolerance: float, *, whole: bool = False) -> float | None:
    """The `nearest_split_ratio` if it is within `tolerance` (0.01 is 1%), and otherwise None."""
    nearest = nearest_split_ratio(measured, whole=whole)
    return nearest if abs(nearest / measured - 1) <= tolerance else None


def snap_split_ratio(measured: float, tolerance: float) -> float:
    """The nearest simple fraction if it is within `tolerance` (0.01 is 1%), and otherwise `measured` itself."""
    return split_ratio_within(measured, tolerance) or measured


def is_near_whole_ratio(measured: float, tolerance: float) -> bool:
    """Whether it is within `tolerance` (0.01 is 1%) of n-for-1 or 1-for-n."""
    factor = max(measured, 1 / measured)
    return bool(abs(factor / round(factor) - 1) < tolerance)
