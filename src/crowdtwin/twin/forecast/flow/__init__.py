"""A conserving flow model on the graph of zones and doors, for a minute to hours ahead."""
