"""What will happen: three forecasters, their blend, its verification, and what-ifs.

`job` is the entry point. It runs these steps on a frozen copy of the twin:

    agents           simulations of the people, for seconds to minutes
    flow             a conserving model on the graph of zones and doors, for minutes to hours
    zones            the rhythms of each zone's history and the schedule, up to a day
    blending         one forecast of the three
    reconciliation   counts and flows are made to agree
    whole_path       the peak between horizons

Each forecaster gives a band of its own. `verification` scores the blend when its time comes, and learns the
scale that calibrates the published band of each zone. `demand` holds the models of arrivals.
"""
