"""The zone layer: occupancy from counts, and its rhythms from minutes to a day ahead."""
