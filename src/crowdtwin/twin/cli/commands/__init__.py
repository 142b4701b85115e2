"""One command a file, as a function of the file's name."""
