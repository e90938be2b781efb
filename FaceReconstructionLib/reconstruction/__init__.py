"""A face from a skull."""
