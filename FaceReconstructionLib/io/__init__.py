"""Files to and from the library's types. Only this package knows of LPS and voxel order."""
