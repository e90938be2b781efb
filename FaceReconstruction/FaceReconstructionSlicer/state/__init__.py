"""What the modules keep in the scene, as typed values, and the migration of older scenes."""
