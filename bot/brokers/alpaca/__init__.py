"""Alpaca as a broker: placing orders at most once, and keeping the book true to the account."""
