"""The head model fitted to MR, CT and skull surfaces."""
