"""What Landmarking does, without its panel."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import (
    ScriptedLoadableModuleLogic,
)

import FaceReconstructionLib as lib
from FaceReconstructionLib.landmarking.protocols import PROTOCOLS, ProtocolPoint, landmark_protocol
from FaceReconstructionLib.progress import Progress, silent

from .application import showError
from .background import requireMatch, runInBackground
from .inputs import Node, landmarksFromNode, surfaceFromNode
from .outputs import outputNode, putSurface, removeNode
from .placement import Placement, addPoint, markPoint
from .state.nodes import LandmarkedState
from .texture_view import TextureView

POINT_LIST = "vtkMRMLMarkupsFiducialNode"


class LandmarkingLogic(ScriptedLoadableModuleLogic):
    """Holds one placement at a time.

    `protocol` is "face", "skull", text with a point on each line, or a template's point list.
    """

    def __init__(self) -> None:
        ScriptedLoadableModuleLogic.__init__(self)
        self.placement: Placement | None = None
        self.subjects: list[str] = []  # of the open folder
        self.subjectIndex = 0
        self.onChange: Callable[[], None] = lambda: None
        self._files: dict[str, tuple[Path, Path | None]] = {}
        self._protocol: str | Node = "face"

    def start(self, surface: Node, protocol: str | Node = "face", points: Node | None = None) -> Node:
        """The point list for a surface, with the protocol's points added unplaced. Placed ones are kept."""
        wanted = pointsOf(protocol)
        surfaceFromNode(surface)  # refuses an empty model
        self.stop()
        own = (
            node
            for node in slicer.util.getNodesByClass(POINT_LIST)
            if LandmarkedState(node).source is surface
        )
        points = (
            points
            or next(own, None)
            or outputNode(None, POINT_LIST, f"{surface.GetName()} landmarks", surface)
        )
        for node in (surface, points):  # no longer saved to a folder, so no longer to be swept away
            LandmarkedState(node).fromFolder = False
        return self._begin(surface, points, wanted, self._notify)

    def stop(self) -> None:
        if self.placement is not None:
            self.placement.close()
        self.placement, self.subjects = None, []

    def place(self, position: Sequence[float]) -> Node:
        """Put the next point on the surface, nearest to a position in world coordinates, as a click does."""
        return self._edit(lambda placement: placement.place(position))

    def skip(self) -> Node:
        return self._edit(Placement.skip)

    def undo(self) -> Node:
        return self._edit(Placement.undo)

    def redo(self) -> Node:
        return self._edit(Placement.redo)

    def auto(
        self,
        template: Node | None = None,
        templatePoints: Node | None = None,
        *,
        model: str | Path | None = None,
        progress: Progress = silent,
    ) -> Node:
        """Place every point that the user has not: from a template, or else by the head model."""
        from FaceReconstructionLib.background.jobs import LandmarkJob

        placement = self._current()
        own, name = landmarksFromNode(placement.points), placement.surface.GetName()
        reference = None
        kinds = [
            kind
            for kind, points in PROTOCOLS.items()
            if points[0].name.split("_")[0] + "_" in " ".join(own.names)
        ]
        if template is not None or templatePoints is not None:
            if template is None or templatePoints is None:
                raise lib.InputError(_("A template needs both its surface and its point list."))
            reference = lib.Specimen(
                template.GetName(), surfaceFromNode(template), landmarksFromNode(templatePoints)
            )
        elif len(kinds) != 1:
            raise lib.InputError(_("The head model knows the face and skull points. Others need a template."))
        target = lib.Specimen(name, surfaceFromNode(placement.surface), own)
        job = LandmarkJob(
            target, reference, None if reference else kinds[0], str(Path(model).resolve()) if model else None
        )
        answer = runInBackground(job, progress)
        requireMatch(answer.verdict)
        if self.placement is not placement:
            raise lib.Cancelled
        found = answer.landmarks
        LandmarkedState(placement.points).verdict = answer.verdict
        placement.fill(
            found, [found.names.index(label) if label in found.names else -1 for label in own.names]
        )
        return placement.points

    def check(self, templatePoints: Node | None = None, *, model: str | Path | None = None) -> list[str]:
        """A sentence for each mistake: points off the surface, swapped, or in the wrong order."""
        from FaceReconstructionLib.landmarking.checks import mistakes

        placement = self._current()
        own = lib.Specimen(
            placement.surface.GetName(),
            surfaceFromNode(placement.surface),
            landmarksFromNode(placement.points),
        )
        if templatePoints is not None:
            return mistakes(own, landmarksFromNode(templatePoints))
        prior = lib.load_model(model).prior
        return mistakes(own, prior.anatomy.landmarks(prior.shape.mean))

    def showTexture(self, path: str | Path | None = None) -> Node:
        """Show the image of the surface's OBJ file in the axial view, where clicks then place points too."""
        placement = self._current()
        storage = placement.surface.GetStorageNode()
        if path is None and self.subjects:
            path = self._files[self.subjects[self.subjectIndex]][0]
        path = path or (storage and storage.GetFileName())
        if not path:
            raise lib.InputError(
                _("{name} was not loaded from an OBJ file.").format(name=placement.surface.GetName())
            )
        placement.useTexture(TextureView(placement.surface, Path(path)))
        return placement.texture.node

    def placeOnTexture(self, x: float, y: float) -> Node:
        """Put the next point at a pixel of the texture, counted from its top left corner."""
        if not self._current().texture:
            self.showTexture()
        return self.place(self._current().texture.toWorld((x, y)))

    def openFolder(self, folder: str | Path, protocol: str | Node = "face") -> Node:
        """Start on the first mesh in a folder whose points are not all placed or skipped."""
        from FaceReconstructionLib.io.landmarks.files import read_settled_names
        from FaceReconstructionLib.io.subject_folder import surface_subjects

        files, wanted = surface_subjects(Path(folder)), {point.name for point in pointsOf(protocol)}
        unfinished = (
            i
            for i, (_mesh, saved) in enumerate(files.values())
            if not saved or wanted - read_settled_names(saved)
        )
        self._files, self._protocol = files, protocol
        return self.goToSubject(next(unfinished, len(files) - 1))

    def goToSubject(self, index: int) -> Node:
        """Show one subject of the open folder, counted from zero, with the points that it has so far."""
        from FaceReconstructionLib.io.meshes.reading import read_surface
        from FaceReconstructionLib.io.subject_folder import read_specimen

        if not 0 <= index < len(self._files):
            raise lib.InputError(_("The open folder has no subject {index}.").format(index=index))
        name, (mesh, saved) = list(self._files.items())[index]
        onTexture = bool(self.placement and self.placement.texture) and mesh.suffix.lower() == ".obj"
        self.stop()
        self.subjects, self.subjectIndex = list(self._files), index  # so that an unreadable one can be passed
        shape, points = read_surface(mesh), slicer.vtkMRMLMarkupsFiducialNode()
        if saved is not None and not saved.name.lower().endswith((".mrk.json", ".fcsv")):
            _copyInto(points, read_specimen(name, mesh, saved, with_mesh=False).landmarks)
            saved = None  # the other program's file stays as it is
        if saved is not None and not self._storageFor(saved).ReadData(points):
            raise lib.InputError(_("{path} could not be read as landmarks.").format(path=saved))
        for className in ("vtkMRMLModelNode", POINT_LIST):
            for node in slicer.util.getNodesByClass(className):
                if LandmarkedState(node).fromFolder:
                    removeNode(node)
        surface = putSurface(outputNode(None, "vtkMRMLModelNode", name), shape)
        surface.SetName(name)
        points.SetName(f"{name} landmarks")
        slicer.mrmlScene.AddNode(points)
        for node in (surface, points):
            LandmarkedState(node).fromFolder = True
        path = saved or mesh.with_name(f"{name}.mrk.json")

        def saveAndNotify() -> None:
            self._save(points, path)
            self._files[name] = mesh, path
            self._notify()

        self._begin(surface, points, pointsOf(self._protocol), saveAndNotify)
        if onTexture:
            self.showTexture()
        return points

    def _begin(self, surface: Node, points: Node, wanted: Sequence[Any], changed: Callable[[], None]) -> Node:
        LandmarkedState(points).source = surface
        points.CreateDefaultDisplayNodes()
        present = landmarksFromNode(points).names
        for point in wanted:
            if point.name not in present:
                addPoint(points, point.name, point.description, points.PositionUndefined)
        points.GetDisplayNode().SetPointLabelsVisibility(False)
        for node in (surface, points):
            node.SetDisplayVisibility(True)
        self.placement = Placement(surface, points, changed)
        return points

    def _current(self) -> Placement:
        if self.placement is None:
            raise lib.InputError(_("Start on a surface or open a folder first."))
        return self.placement

    def _edit(self, action: Callable[[Placement], None]) -> Node:
        action(self._current())
        return self._current().points

    def _notify(self) -> None:
        self.onChange()

    def _storageFor(self, path: Path) -> Node:
        isLegacy = path.suffix.lower() == ".fcsv"
        storage = (
            slicer.vtkMRMLMarkupsFiducialStorageNode() if isLegacy else slicer.vtkMRMLMarkupsJsonStorageNode()
        )
        storage.SetScene(slicer.mrmlScene)
        storage.SetFileName(str(path))
        return storage

    def _save(self, points: Node, path: Path) -> None:
        from FaceReconstructionLib.io.output import replacing

        try:
            with replacing(path) as draft:
                if not self._storageFor(draft).WriteData(points):
                    raise OSError
        except OSError:  # raised inside a VTK observer, an error would reach no one
            showError(_("The points could not be saved to {path}.").format(path=path))


def pointsOf(protocol: str | Node) -> Sequence[ProtocolPoint]:
    if isinstance(protocol, str):
        return landmark_protocol(protocol)
    names = landmarksFromNode(protocol).names
    if not names or len(set(names)) < len(names):
        raise lib.InputError(_("Each point of {name} needs its own name.").format(name=protocol.GetName()))
    return [ProtocolPoint(name) for name in names]


def _copyInto(points: Node, landmarks: Any) -> None:
    for index, (name, position, placed) in enumerate(
        zip(landmarks.names, landmarks.points, landmarks.placed, strict=True)
    ):
        addPoint(
            points,
            name,
            "",
            points.PositionDefined if placed else points.PositionMissing,
            tuple(position) * int(placed),
        )
        markPoint(points, index, landmarks.origins[index] if placed else "placed")
