cmake_minimum_required(VERSION 3.28)

project(FaceReconstruction)

# The Extensions Index reads these addresses as text, so they hold no variables.
set(EXTENSION_HOMEPAGE "https://github.com/FaceReconstruction/SlicerFaceReconstruction")
set(EXTENSION_CONTRIBUTORS "The FaceReconstruction contributors")
set(EXTENSION_DESCRIPTION "Segments skull and skin from a head MR or CT, predicts a face from a skull, and builds statistical shape models. For research use only.")
set(EXTENSION_ICONURL "https://raw.githubusercontent.com/FaceReconstruction/SlicerFaceReconstruction/main/Resources/FaceReconstruction.png")
set(EXTENSION_SCREENSHOTURLS "https://raw.githubusercontent.com/FaceReconstruction/SlicerFaceReconstruction/main/Resources/Screenshots/MRIFitting.png https://raw.githubusercontent.com/FaceReconstruction/SlicerFaceReconstruction/main/Resources/Screenshots/Reconstruction.png")
set(EXTENSION_DEPENDS "NA")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

add_subdirectory(FaceReconstructionLib)
add_subdirectory(FaceReconstruction)

# Slicer's packaging takes no licence along by itself. The starter model's is in the library's data.
install(FILES LICENSE RENAME LICENSE.txt
  DESTINATION ${Slicer_INSTALL_QTSCRIPTEDMODULES_LIB_DIR}/FaceReconstructionLib COMPONENT RuntimeLibraries)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
