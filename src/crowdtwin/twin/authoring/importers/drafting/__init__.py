"""Make a plan of a drawing's loose shapes, whatever file they came from."""
