"""Many what-ifs from one state, side by side."""
