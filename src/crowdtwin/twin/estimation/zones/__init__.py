"""The zone layer: occupancy from counts, the history of those counts, and surges above their baseline.

A door's count passes from `layer` through `occupancy` and `boundaries` to `occupancy_filter`, whose
equations are in `occupancy_model`. `zone_figures` makes the published counts of the filters and the levels.
"""
