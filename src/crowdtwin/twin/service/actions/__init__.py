"""What operators and other systems can tell the twin, in the same JSON by HTTP and by MQTT."""
