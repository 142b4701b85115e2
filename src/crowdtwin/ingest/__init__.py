"""Outside formats and transports, turned into observations. Decoders keep no state."""
