"""A fit's exports as nodes. They are always new ones, so that none that the user has changed is lost."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import slicer
from slicer.i18n import tr as _

import FaceReconstructionLib as fr
from FaceReconstructionLib import background as jobs

from ..scene.heat_maps import putArray
from ..scene.inputs import labelsFromSegments
from ..scene.marks import segmentsOf
from ..scene.outputs import outputNode, putLandmarks, putSurface, putVolume
from ..state.fields import Node

_SURFACE_COLOURS = {
    "inner_skull": (0.9, 0.3, 0.3),
    "outer_skull": (0.95, 0.85, 0.55),
    "outer_skin": (0.45, 0.75, 1),
}
_BONE_WINDOW = (1800, 400)  # width and level, in HU


class ExportNodes(NamedTuple):
    """None, or empty, for a kind that was not asked for."""

    tissues: Node | None
    pseudoCt: Node | None
    surfaces: list[Node]
    electrodes: Node | None
    guesses: Node | None
    caveat: str  # what of them is a guess


def segmentsForJob(segmentation: Node) -> dict[str, Any]:
    """The user's names for our segments, and the user's own segments, as `ExportJob` takes them."""
    segments = segmentsOf(segmentation)
    added = segments.added
    ours = [(one, label) for one, label in segments.labelled if one not in added]
    return {
        "ours": tuple(jobs.Named(one.name, one.colour, int(label)) for one, label in ours),
        "added": tuple(jobs.Named(one.name, one.colour, value) for value, one in enumerate(added, 1)),
        "added_labels": labelsFromSegments(segmentation, [one.id for one in added]) if added else None,
    }


def fileOf(volume: Node) -> str | None:
    """One file of the DICOM series that a volume came from, or else the file that it was read from."""
    instances = (volume.GetAttribute("DICOM.instanceUIDs") or "").split()
    database = slicer.app.dicomDatabase() if instances else None
    known = database.fileForInstance(instances[0]) if database else None
    return known or (volume.GetStorageNode() and volume.GetStorageNode().GetFileName()) or None


def putExports(answer: Any, volume: Node) -> ExportNodes:
    def new(kind: str, what: str) -> Node:
        node = outputNode(None, f"vtkMRML{kind}Node", f"{volume.GetName()} {what}", volume)
        node.SetDescription(answer.caveat)
        return node

    tissues = pseudoCt = electrodes = guesses = None
    if answer.tissues is not None:
        tissues = _putLabels(new("LabelMapVolume", _("tissues")), answer.tissues, answer.tissue_names)
    if answer.pseudo_ct is not None:
        pseudoCt = putVolume(new("ScalarVolume", _("pseudo-CT (not for dose planning)")), answer.pseudo_ct)
        pseudoCt.GetDisplayNode().AutoWindowLevelOff()
        pseudoCt.GetDisplayNode().SetWindowLevel(*_BONE_WINDOW)
    if answer.guesses is not None:
        names = jobs.Named(_("Inferred"), (200, 0, 200), 1), jobs.Named(_("Removed"), (128, 128, 128), 2)
        guesses = _putLabels(new("LabelMapVolume", _("inferred")), answer.guesses, names)
    surfaces = []
    for name, surface in answer.surfaces.items():
        surfaces.append(putSurface(new("Model", name), surface, _SURFACE_COLOURS[name], 0.3))
        for mapName, values in surface.maps.items():
            putArray(surfaces[-1], mapName, values)
    if answer.electrodes is not None:
        electrodes = putLandmarks(new("MarkupsFiducial", _("electrodes")), answer.electrodes)
        electrodes.GetDisplayNode().SetPointLabelsVisibility(True)
        for index, (scalp, bone) in enumerate(zip(*answer.thicknesses, strict=True)):
            if np.isfinite(scalp):
                said = _("Scalp {scalp:.1f} mm, bone {bone:.1f} mm").format(scalp=scalp, bone=bone)
                mark = electrodes.GetNthControlPointDescription(index)
                electrodes.SetNthControlPointDescription(index, f"{said} {mark}")
    return ExportNodes(tissues, pseudoCt, surfaces, electrodes, guesses, answer.caveat)


def _putLabels(node: Node, labels: fr.Volume, names: Sequence[Any]) -> Node:
    colours = outputNode(None, "vtkMRMLColorTableNode", f"{node.GetName()} colours")
    colours.SetTypeToUser()
    colours.SetNumberOfColors(max(one.value for one in names) + 1)
    colours.SetColor(0, _("Background"), 0, 0, 0, 0)
    for one in names:
        colours.SetColor(one.value, one.name, *np.divide(one.colour, 255), 1)
    putVolume(node, labels).GetDisplayNode().SetAndObserveColorNodeID(colours.GetID())
    return node
