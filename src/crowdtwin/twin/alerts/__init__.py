"""Findings, turned into alerts that open, update and close."""
