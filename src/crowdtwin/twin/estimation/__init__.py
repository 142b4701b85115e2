"""Who is where now, from the sensor stage's clean rows.

    tracks         people, in view and out of it
    zones          occupancy from door counts and levels
    optical_flow   particles carried by the motion in a camera's picture
    fusion         one count for each zone from those
    door_flows     the present flow through each door
    groups         who walks with whom
    camera_moves   whether each camera is still in place

`twin.engine` builds and feeds them.
"""
