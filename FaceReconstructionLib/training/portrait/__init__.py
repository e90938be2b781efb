"""Learning what a portrait and the measures for casework need."""
