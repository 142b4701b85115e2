"""Forecasts of zones and doors from their history and the schedule."""
