"""What all sensor formats share: their readings, and reading a payload within limits."""
