"""Fit the model's parameters to a recording of tracks."""
