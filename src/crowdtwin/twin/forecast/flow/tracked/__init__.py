"""Estimate the flow model of a tracked site from its people, as it runs."""
