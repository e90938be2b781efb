"""Cohorts in, head model out, and the measures of how good it is."""
