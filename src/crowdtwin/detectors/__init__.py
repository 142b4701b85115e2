"""Compare what the model predicted with what was observed, and report findings."""
