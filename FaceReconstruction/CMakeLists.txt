file(GLOB_RECURSE shared_scripts RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS
  FaceReconstructionSlicer/*.py FaceReconstructionEffect/*.py)
slicerMacroBuildScriptedModule(NAME FaceReconstructionSlicer SCRIPTS ${shared_scripts})

foreach(module Landmarking ModelBuilding MRIFitting Reconstruction)
  slicerMacroBuildScriptedModule(
    NAME ${module}
    SCRIPTS ${module}.py
    RESOURCES Resources/Icons/${module}.png Resources/UI/${module}.ui
    WITH_GENERIC_TESTS
    )
  if(BUILD_TESTING)
    slicer_add_python_unittest(SCRIPT ${module}.py)
  endif()
endforeach()
