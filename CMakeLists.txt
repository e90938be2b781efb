cmake_minimum_required(VERSION 3.28)

project(FaceReconstruction)

# The published address is also in FaceReconstruction.json; docs/development.md says what to do on a move.
set(repository "FaceReconstruction/SlicerFaceReconstruction")
set(pictures "https://raw.githubusercontent.com/${repository}/main/Resources")

set(EXTENSION_HOMEPAGE "https://github.com/${repository}")
set(EXTENSION_CONTRIBUTORS "The FaceReconstruction contributors")
set(EXTENSION_DESCRIPTION "Segments skull and skin from a head MR or CT, predicts a face from a skull, and builds statistical shape models. For research use only.")
set(EXTENSION_ICONURL "${pictures}/FaceReconstruction.png")
set(EXTENSION_SCREENSHOTURLS "${pictures}/Screenshots/MRIFitting.png ${pictures}/Screenshots/Reconstruction.png")
set(EXTENSION_DEPENDS "NA")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

add_subdirectory(FaceReconstructionLib)
add_subdirectory(FaceReconstruction)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
