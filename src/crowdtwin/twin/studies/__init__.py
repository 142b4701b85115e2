"""Offline work: replay, report, sweep, learn, simulate, validate and calibrate."""
