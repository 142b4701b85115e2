"""The back end for NVIDIA GPUs. Only `sim.backends` imports it, and only when there is a GPU."""
