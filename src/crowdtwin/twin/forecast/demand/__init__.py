"""Models of how many people will arrive, which the agents and the flow model share."""
