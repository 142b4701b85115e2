"""The sensor stage: from what sensors send to clean increments, levels and frames.

`stage` is the entry point. A row passes these steps once, whatever its format:

    routing, device_reports   a maker's payload is decoded, and mapped to doors, zones and views
    validation                rows that do not fit the site are rejected
    clocks                    the device's clock is corrected
    repeats                   a row that was received before is recognised
    totals                    a running total becomes an increment
    health                    silent, frozen and stuck sensors are found
    ledger                    the row is recorded as counted, repeated or rejected

`counters`, `levels` and `frames` (with `sightings`) run those steps for each kind of row. A message's door
counts pass two kernels, `counter_line` and `dating`, whose state is in `line_table`.
`cameras` and `video_input` turn video into rows. `discovery` and `describe` help to set a sensor up.
"""
