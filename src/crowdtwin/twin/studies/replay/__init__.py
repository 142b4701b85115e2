"""Drive the engine from files, on their own time."""
