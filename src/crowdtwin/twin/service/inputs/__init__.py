"""Inputs besides HTTP and MQTT: cameras, polled devices and the schedule file."""
