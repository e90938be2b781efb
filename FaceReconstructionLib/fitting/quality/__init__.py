"""What the data bears out of a fit, and the verdict on that."""
