"""Timetables of public transport: GTFS Schedule, and the trip updates of GTFS Realtime (gtfs.org)."""
