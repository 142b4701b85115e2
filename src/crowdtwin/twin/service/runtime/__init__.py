"""The engine's thread and clock, the input pipeline, and the background jobs beside them."""
