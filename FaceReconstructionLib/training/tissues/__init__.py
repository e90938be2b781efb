"""Learning the tissue atlas, and the classifier of an MR's voxels."""
