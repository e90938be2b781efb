"""What a study says of groups and attributes."""
