"""Learning how bone looks in MR."""
