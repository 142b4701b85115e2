"""The agent layer: who is where, from tracks and the counts at drawn doors."""
