"""Compare what the model predicted with what was observed, and report findings.

`checks` holds the detectors, one a file: a new kind of alert is a file there and a member of
`findings.Kind`. The residual detector runs `sampling` (tracks to forces), then `signatures` (forces to
scores on `grid`), then `scanning` (scores to incidents).

A constant marked "tuned" was chosen by trial on the Grand Central tracks (Yi, Li and Wang, 2015) with
scripted incidents laid over them, as in benchmarks/detection.py.
"""
