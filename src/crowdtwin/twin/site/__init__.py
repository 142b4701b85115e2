"""A site: its file, its plan, and the compiled form that the engine runs on."""
