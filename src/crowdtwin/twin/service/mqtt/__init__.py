"""Input and output through an MQTT broker."""
