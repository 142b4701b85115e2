"""What a site listens to or asks, besides HTTP and MQTT."""
