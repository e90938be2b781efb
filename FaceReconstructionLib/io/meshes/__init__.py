"""Surfaces as files."""
