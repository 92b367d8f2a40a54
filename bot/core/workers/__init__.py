"""Worker processes for training and users' code, on this machine or on a Dask cluster."""
