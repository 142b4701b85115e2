"""Metrics and alerts to InfluxDB."""
