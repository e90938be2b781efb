"""Skull and skin from a head scan, and a face from a skull."""

__version__ = "0.1.0"
