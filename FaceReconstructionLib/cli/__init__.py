"""The facerecon command."""
