"""Making, repairing and rasterising triangle meshes."""
