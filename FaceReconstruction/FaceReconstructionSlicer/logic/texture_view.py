"""A scan's photograph as a flat image in the scene, on which points can be clicked."""

from pathlib import Path
from typing import Any

import numpy as np
import slicer
from slicer.i18n import tr as _

import FaceReconstructionLib as fr

from ..scene.inputs import surfaceFromNode
from ..scene.outputs import outputNode, removeNode
from ..state.fields import Node

_ASTRAY = 0.01  # of the mesh's radius: beyond rounding, so the node has been moved
_MARK = (255, 40, 40)


class TextureView:
    """The image lies in an axial plane well above the surface, so that no click is on both."""

    def __init__(self, surface: Node, path: Path) -> None:

        self._texture, mesh = fr.read_texture(path), surfaceFromNode(surface)
        if mesh.closest(self._texture.surface.sample(20).points).distances.max() > _ASTRAY * mesh.radius:
            message = _(
                "{name} does not lie where {path} does. Take it out of its transform, or load it again as "
                "LPS."
            )
            raise fr.InputError(message.format(name=surface.GetName(), path=path.name))
        self._spacing = float(np.ptp(mesh.vertices, axis=0).max() / max(self._texture.image.shape))
        self._corner = mesh.vertices.max(axis=0) + np.array([0, 0, 4 * mesh.radius])
        self._thickness = mesh.radius / 10
        affine = np.diag([-self._spacing, -self._spacing, self._thickness, 1])
        affine[:3, 3] = self.toWorld(np.array([0.5, 0.5]))
        self.node = outputNode(None, "vtkMRMLVectorVolumeNode", f"{surface.GetName()} texture", surface)
        self.node.SetSaveWithScene(False)
        self.node.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(affine))
        self.mark(np.zeros((0, 3)))
        self.node.CreateDefaultDisplayNodes()
        display = self.node.GetDisplayNode()
        display.SetSaveWithScene(False)
        display.SetAutoWindowLevel(False)
        display.SetWindowLevelMinMax(0, 255)
        slicer.util.setSliceViewerLayers(background=self.node, fit=True)

    def close(self) -> None:
        removeNode(self.node)

    def toWorld(self, pixel: Any) -> np.ndarray:
        return self._corner - self._spacing * np.array([*pixel, 0])

    def carried(self, name: str, position: np.ndarray) -> np.ndarray:
        """A position on the image, on the surface instead; any other as it is."""
        offset = self._corner - position
        if abs(offset[2]) > self._thickness:
            return position
        return self._texture.carried({name: offset[:2] / self._spacing}).points[0]

    def mark(self, points: np.ndarray) -> None:
        """The points are in 3D, so they are painted where they fall on the image."""
        image = self._texture.image.copy()
        arm = max(2, max(image.shape) // 150)
        for x, y in self._texture.pixels_of(points).astype(int):
            for across, down in ((arm, arm // 6), (arm // 6, arm)):
                image[max(y - down, 0) : y + down + 1, max(x - across, 0) : x + across + 1] = _MARK
        slicer.util.updateVolumeFromArray(self.node, image[None])
