"""Pictures and the HTML page, drawn without a display or OpenGL."""
