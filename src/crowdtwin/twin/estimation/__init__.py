"""Who is where now: tracks, zones and optical flow, and the rule that fuses them."""
