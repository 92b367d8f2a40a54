"""Making one symbol's bars fit to store. These are pure functions of a `SymbolHistory`:

- `adjust` takes splits out of the prices, and puts dividends into the adjusted close. A source or an import calls it,
  where its prices need that.
- `merge` lays the fresh bars over the stored ones, and refuses a revision that is worse than what is stored. A refresh
  or an import calls it, if there are stored bars to continue.
- `checks` flags the bars that must not be traded on. They stay in the history, and are left out when it is loaded.
  `merge` runs it on its result; a refresh or an import runs it on bars that are not merged.

A history's *basis* is the scale of its prices, which each split changes: after a 4-for-1 split, the vendor's whole
history is on a new basis, with every price a quarter of what it was. A *move* is here a log return, with its sign: the
log of one price over the one before, so that a doubling and a halving are of equal size.
"""
