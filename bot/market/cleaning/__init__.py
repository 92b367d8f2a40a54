"""Making one symbol's bars fit to store. These are pure functions of a `SymbolHistory`, used in this order:

1. `adjust` takes splits out of the prices, and puts dividends into the adjusted close.
2. `merge` lays the fresh bars over the stored ones, and refuses a revision that is worse than what is stored.
3. `checks` flags the bars that must not be traded on. They stay in the history, and are left out when it is loaded.

A history's *basis* is the share that its prices refer to: after a 4-for-1 split, the vendor's whole history is on a new
basis, a quarter of the old. A *move* is the log of one price over the one before, so a doubling and a halving are of
equal size.
"""
