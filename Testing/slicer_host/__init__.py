"""Enough of 3D Slicer to drive the modules without the desktop app.

MRML, the module logics, `slicer.util` and the views' displayable managers are real, from `slicer-core`. Qt's
widgets are real, behind a proxy that holds them to PythonQt's rules. CTK's and Slicer's own widgets, and the
application object, are stand-ins.
"""
