"""The public page: how busy the zones are that the site file names."""
