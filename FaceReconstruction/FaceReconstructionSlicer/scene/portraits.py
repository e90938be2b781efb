"""A portrait as a model node."""

from __future__ import annotations

import numpy as np
from vtk.util.numpy_support import numpy_to_vtk

import FaceReconstructionLib as fr

from ..state.fields import Node
from .outputs import putSurface

_TONES = "Tones"
_GAMMA = 1.5  # as in the pictures


def putPortrait(node: Node, portrait: fr.Portrait) -> Node:
    """A node that shows one already keeps its triangles, so that a slider moves it quickly."""
    mesh = node.GetPolyData()
    if mesh is None or mesh.GetNumberOfPoints() != len(portrait.tones):
        mesh = putSurface(node, portrait.surface, (1, 1, 1)).GetPolyData()
        display = node.GetDisplayNode()
        display.SetActiveScalarName(_TONES)
        display.SetScalarRangeFlag(display.UseDirectMapping)
        display.SetScalarVisibility(True)
        display.SetVisibility2D(False)
        display.SetBackfaceCulling(True)
        display.SetAmbient(0.15)
        display.SetDiffuse(0.85)
    greys = (255 * portrait.tones ** (1 / _GAMMA)).astype(np.uint8)
    tones = numpy_to_vtk(greys[:, None].repeat(3, axis=1), deep=True)
    tones.SetName(_TONES)
    mesh.GetPointData().AddArray(tones)
    normals = numpy_to_vtk(portrait.normals.astype(np.float32), deep=True)
    normals.SetName("Normals")
    mesh.GetPointData().SetNormals(normals)
    mesh.GetPoints().SetData(numpy_to_vtk(portrait.surface.vertices.astype(np.float32), deep=True))
    mesh.Modified()
    return node
