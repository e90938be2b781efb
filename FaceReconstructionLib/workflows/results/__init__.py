"""What the commands return and save."""
