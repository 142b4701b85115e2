"""The sections of a site file that belong to the twin itself."""
