"""Start a site from what its owner already has: a drawing, a scenario, tracks, or a list of rooms."""
