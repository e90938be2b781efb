"""Pictures of surfaces, drawn without OpenGL."""
