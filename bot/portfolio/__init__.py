"""From a strategy's weights to orders, fills and P&L."""
