"""Placing, transferring and checking landmarks."""
