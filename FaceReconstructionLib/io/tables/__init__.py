"""Tables of attributes, cases and depths."""
