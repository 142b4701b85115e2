"""The back end for NVIDIA cards. Only `sim.backends` imports it, and only when there is a card."""
