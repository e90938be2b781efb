"""Long work in a child process, for Slicer."""
