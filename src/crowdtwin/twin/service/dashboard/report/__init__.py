"""The printable report on an incident or a period, from what the store has kept."""
