"""The patterns that incidents leave in the residual force, one a file, and the frame that they score."""
