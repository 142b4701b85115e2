"""Sites, calibration and sweeps on the workers of a dask.distributed scheduler."""
