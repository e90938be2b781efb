"""Scans and segmentations as files."""
