"""`crowdtwin demo`: the simulated station in real time, a broker, and a twin that listens to it."""
