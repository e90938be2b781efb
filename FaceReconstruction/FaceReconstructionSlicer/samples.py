"""Generated heads for Sample Data. Nothing is downloaded, and they belong to no one."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _

import FaceReconstructionLib as fr
from FaceReconstructionLib import background as jobs

from .application import centreViews, whenStarted
from .background import runInBackground, withProgressDialog
from .scene.outputs import SKIN_COLOUR, outputNode, putLandmarks, putSurface, putVolume
from .state.fields import Node


def generateHead(seed: int = 0, progress: fr.Progress | None = None) -> Node:
    """A volume node with the simulated T1 of a generated head."""
    volume = runInBackground(jobs.SampleScanJob(seed), progress)
    node = putVolume(outputNode(None, "vtkMRMLScalarVolumeNode", "Generated head"), volume)
    slicer.util.setSliceViewerLayers(background=node, fit=True)
    return node


def generateSkull(seed: int = 0, progress: fr.Progress | None = None) -> Node:
    """A model node with the cranium and mandible of a generated head."""
    skull = runInBackground(jobs.SampleSkullJob(seed), progress)
    node = putSurface(outputNode(None, "vtkMRMLModelNode", "Generated skull"), skull)
    centreViews()
    return node


def generateCohort(
    count: int = 12, seed: int = 0, progress: fr.Progress | None = None
) -> tuple[list[Node], list[Node]]:
    """Model nodes of generated faces, and a point list of the nine face points for each. One is shown."""
    surfaces: list[Node] = []
    pointLists: list[Node] = []
    for specimen in runInBackground(jobs.SampleCohortJob(count, seed), progress).specimens:
        surface = putSurface(
            outputNode(None, "vtkMRMLModelNode", specimen.name), specimen.surface, SKIN_COLOUR
        )
        points = outputNode(None, "vtkMRMLMarkupsFiducialNode", f"{surface.GetName()} landmarks", surface)
        for node in (surface, putLandmarks(points, specimen.landmarks)):
            node.SetDisplayVisibility(not surfaces)
        surfaces.append(surface)
        pointLists.append(points)
    centreViews()
    return surfaces, pointLists


def registerSample(name: str, generate: Callable[..., Any], thumbnail: Path) -> None:
    """Offer a sample once Slicer has started, when the Sample Data module is there to take it."""

    def register() -> None:
        import SampleData

        SampleData.SampleDataLogic.registerCustomSampleDataSource(
            category=_("Face Reconstruction"),
            sampleName=name,
            uris="",
            fileNames=name,
            nodeNames=name,
            customDownloader=lambda source: withProgressDialog(name, generate),
            thumbnailFileName=str(thumbnail),
        )
        panel = getattr(slicer.modules, "SampleDataWidget", None)
        if panel is not None:  # it has been opened, and makes its buttons only once
            sources = slicer.modules.sampleDataSources
            panel.setCategoriesFromSampleDataSources(panel.categoryLayout, sources, panel.logic)
            panel.setCategoryVisible(panel.logic.developmentCategoryName, panel.developerMode)

    whenStarted(register)
