"""The agent layer: who is where, from tracks and the counts at drawn doors.

`layer` takes each frame through `kalman` and `table`. `lifecycle` hands people between the tracks in view
and the particles of `occluded`, and `occupancy` reads both out.
"""
