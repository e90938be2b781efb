"""Learning face from skull, and attributes from face."""
