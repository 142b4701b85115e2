"""Upgrades of what earlier releases stored."""
