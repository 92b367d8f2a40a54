"""The SQLite record of forecasts, decisions, orders and P&L."""
