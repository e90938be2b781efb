"""The families of measurements, each read from the labels where the fit says to look."""
