"""The LSTM, GRU and simple RNN forecaster."""
