"""Run the simulator alone: a list of people in, their tracks out."""
