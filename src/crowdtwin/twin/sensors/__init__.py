"""The sensor stage: routing, validation, clocks, repeats, totals and health, once for every source."""
