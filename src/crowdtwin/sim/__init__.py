"""The crowd simulator: plan, navigation, forces, behaviours and stepping.

`simulator` and all that it imports need only numpy, numba and scipy. Shapely is used by `plan` and
`layout`, which turn a plan into arrays.
"""
