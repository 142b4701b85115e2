"""What was counted: every change of a zone's count and every crossing, and their sums by the quarter hour."""
