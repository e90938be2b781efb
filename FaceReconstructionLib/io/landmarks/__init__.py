"""Landmarks as files."""
