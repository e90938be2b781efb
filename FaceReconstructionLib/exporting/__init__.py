"""A fitted head in the forms that other programs take: one file for each kind."""
