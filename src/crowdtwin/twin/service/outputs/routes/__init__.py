"""Alerts to people and other systems by the site's routes: filters, cool-down, escalation and sending."""
