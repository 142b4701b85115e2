"""Advice: search a site's levers with the flow model, and keep the options that its alerts carry."""
