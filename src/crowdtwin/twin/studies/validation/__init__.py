"""Check that a site's plan and parameters give plausible walking."""
