"""The engine on the wall clock, behind HTTP, MQTT, InfluxDB and a webhook."""
