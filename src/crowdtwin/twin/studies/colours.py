"""The colours of the plots that commands write."""

BLUE, ORANGE, RED = "#0072b2", "#e69f00", "#c1272d"
