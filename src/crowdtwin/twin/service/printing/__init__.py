"""What the printable pages share. They have no script and fetch nothing, so they can be saved or mailed."""
