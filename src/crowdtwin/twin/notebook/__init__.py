"""The twin for notebooks and scripts: sites from shapes, results as data frames, and plots."""
