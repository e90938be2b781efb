"""The standard measures of a skull, taken on the given bone."""
