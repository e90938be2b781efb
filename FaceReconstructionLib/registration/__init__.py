"""Bringing a model onto data: pose search, matching, and the fitting loop."""
