"""A CT or an MR made ready for fitting."""
