"""Nodes as the library's types and back, and the upkeep of the scene."""
