"""Sensors in their own formats, turned into observations of the site."""
