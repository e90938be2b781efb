"""The head model's mesh, made from two guides."""
