"""Searches for the initial pose."""
