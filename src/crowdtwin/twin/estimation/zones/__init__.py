"""The zone layer: occupancy from counts, the history of those counts, and surges above their baseline.

A door's count passes from `layer` through `occupancy` and `filter_bank` to `occupancy_filter`, whose
equations are in `occupancy_model`.
"""
