"""Where bars come from: Yahoo, Alpaca or a folder of files."""
