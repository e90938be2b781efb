"""Pictures and charts, drawn without OpenGL."""
