"""One function per command: the public API."""
