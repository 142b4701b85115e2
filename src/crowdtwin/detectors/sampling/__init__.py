"""Turn what a sensor sees into samples of the predicted and the observed force."""
