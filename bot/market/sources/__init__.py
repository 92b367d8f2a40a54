"""Where bars come from.

`source` defines the `Source` protocol, the errors that a source reports, and the back-off that the vendors share.
`yahoo`, `alpaca_data` and `folder` each implement it, and `Market` imports only the one that the config names.
`alpaca_sdk` sets up alpaca-py's clients, for the broker as well. A source stores nothing: `bot.market.refresh` does.
"""
