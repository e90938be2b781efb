"""A predicted face, made upright and awake."""
