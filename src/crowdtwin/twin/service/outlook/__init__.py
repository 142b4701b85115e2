"""Presence and the day's forecast, for building control and the public page."""
