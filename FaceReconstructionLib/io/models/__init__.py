"""Shape models as files: ours, and other programs'."""
