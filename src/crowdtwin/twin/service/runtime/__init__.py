"""The engine on its own thread and the wall clock, and the work that goes on beside it."""
