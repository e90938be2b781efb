"""The head model on bone alone."""
