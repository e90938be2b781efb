"""Measures of accuracy, and the experiments that use them."""
