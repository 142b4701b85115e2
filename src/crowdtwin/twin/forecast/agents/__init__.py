"""Seconds to minutes ahead: an ensemble of simulations on the routes and arrivals that the site has shown."""
