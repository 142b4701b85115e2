"""Notice that a camera has been moved: from its tracks, or from the edges of its picture."""
