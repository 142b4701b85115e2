"""Which sensors work. `monitor` is the entry point, and `diagnosis` holds the rule for each fault."""
