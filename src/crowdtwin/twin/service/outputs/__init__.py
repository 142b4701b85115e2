"""What all outputs share, and those that need no folder of their own."""
