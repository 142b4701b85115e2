"""Seconds to minutes ahead: an ensemble of simulations on the routes that the site has shown.

    trails, library, neighbour_index   record walks, and find the analogs: the past samples most like a person
    arrivals                           who will come, and by which door
    destinations                       which exits stand in for each other, and when passengers board
    initialisation, path_following     give each simulated person a reference trajectory, and follow it
    ensemble                           run the members and summarise them
    features, predictor                one predicted path for each person

Constants marked "chosen" were set by trial with the recordings of benchmarks/forecast.py in view.
"""
