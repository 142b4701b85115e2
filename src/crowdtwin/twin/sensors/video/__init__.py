"""The cameras of a site, as sources of observations."""
