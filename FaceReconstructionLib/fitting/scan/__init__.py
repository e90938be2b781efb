"""The head model on a CT or an MR."""
