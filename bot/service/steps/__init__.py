"""The steps of the daily cycle, one file each.

A step is a function of a `Cycle` and a `Task`. It calls no other step, and it can be killed and run again: it skips
whatever the ledger shows as done. It returns its outcome, or raises BotError, which is recorded as a failure.
"""
