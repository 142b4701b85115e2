"""Work out what the columns of a table of counts or tracks hold, and turn them into a recording."""
