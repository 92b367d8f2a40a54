"""Daily bars: the exchange calendar, sources, checks and the store."""
