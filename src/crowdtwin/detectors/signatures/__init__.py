"""The shapes that an incident leaves in the residual force, one a file."""
