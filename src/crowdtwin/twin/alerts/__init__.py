"""Detectors' findings, turned into alerts that open, update and close.

`manager` is the entry point, and keeps one `lifecycle` for each incident. `conditions` decides what an
operator's answer covers, and `events` is what subscribers receive. `rules` makes findings of the site's own
limits.

Nothing here needs to change for a new kind of alert: add a member to `detectors.findings.Kind`, and a
detector in `detectors/checks` that returns findings of that kind. A new fault of a sensor is a rule in
`twin.sensors.health.diagnosis`.
"""
