"""Change a site's files from the set-up page."""
