"""The engine: inputs in, snapshots and events out, with no clock and no I/O."""
