"""Threshold the signatures' scores, and group their peaks into incidents."""
