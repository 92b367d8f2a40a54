"""Where orders go: one interface, with the simulator and Alpaca behind it."""
