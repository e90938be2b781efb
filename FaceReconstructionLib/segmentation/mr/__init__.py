"""Labels of an MR: a classifier judges each voxel by the image, the fit and the atlas."""
