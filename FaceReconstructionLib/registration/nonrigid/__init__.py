"""Non-rigid registration of a template of any anatomy."""
