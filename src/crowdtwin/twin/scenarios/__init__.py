"""A simulated station: simulated time in, sensor observations and the ground truth out."""
