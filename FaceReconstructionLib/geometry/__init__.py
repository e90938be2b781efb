"""Surfaces, landmarks and volumes, in RAS millimetres, and the algorithms on them."""
