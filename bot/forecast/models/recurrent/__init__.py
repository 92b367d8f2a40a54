"""The LSTM, GRU and simple RNN forecaster.

    model        `Recurrent`, the estimator: the settings, and the steps of training and forecasting. Start here
    targets      scales inputs and targets for the network, and turns its outputs back into forecasts
    linear_path  a linear regression beside the network, for the rare input that clearly predicts returns
    samples      cuts the training days into sequences, and deals them into mini-batches
    network      the layout of the weights, and the forward pass in NumPy
    trainer      gradient descent in TensorFlow
    layers       the forward pass again, in TensorFlow, for the trainer

The forward pass is written twice because TensorFlow takes seconds to import. Only training needs it, and only `trainer`
and `layers` import it. Tests check both passes against plain Keras.
"""
