# Slicer's macro silently leaves out any file that is not listed, so the lists are globs.
# It takes a file without an extension for a script, and appends ".py".
file(GLOB_RECURSE scripts RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.py)
file(GLOB resources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS data/* *.pyi)
slicerMacroBuildScriptedModule(NAME FaceReconstructionLib SCRIPTS ${scripts} RESOURCES ${resources} WITH_SUBDIR)
