"""Labels from a fit and its image, and measurements from the labels."""
