"""Correspondence, dense surface models and studies of any anatomy."""
