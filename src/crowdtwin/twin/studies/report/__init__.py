"""One HTML file that shows what a replay found."""
