"""One run of placing a protocol's points on a surface, with snapping, undo and redo."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _

import FaceReconstructionLib as fr

from ..application import showError
from ..scene.inputs import landmarksFromNode, surfaceFromNode
from ..state.fields import Node


class _Point(NamedTuple):
    label: str
    description: str
    status: int
    position: tuple[float, ...]  # empty unless it is placed


class Placement:
    """Watches a point list, whose unplaced points Slicer fills in order as the user clicks."""

    def __init__(self, surface: Node, points: Node, changed: Callable[[], None]) -> None:
        self.surface, self.points, self._changed = surface, points, changed
        self._history, self._now, self._editing = [self._state()], 0, False
        self.texture: Any = None
        self._observers = [
            points.AddObserver(event, self._onEdit)
            for event in (
                points.PointPositionDefinedEvent,
                points.PointEndInteractionEvent,
                points.PointPositionMissingEvent,
                points.PointPositionUndefinedEvent,
            )
        ]

    def close(self) -> None:
        for observer in self._observers:
            self.points.RemoveObserver(observer)
        self.placeWithMouse(False)
        self.useTexture(None)

    def useTexture(self, texture: Any) -> None:
        """Clicks on a `TextureView` are carried to the surface."""
        if self.texture:
            self.texture.close()
        self.texture = texture
        if texture:
            texture.mark(landmarksFromNode(self.points).only_placed().points)

    def fill(self, found: fr.Landmarks, order: Sequence[int]) -> None:
        """As one step, give each point `found`'s at its place in `order`, unless the user placed it."""

        own, points = landmarksFromNode(self.points), self.points
        with self._ownEdit():
            for index, place in enumerate(order):
                if (
                    place < 0
                    or not found.placed[place]
                    or (own.placed[index] and own.origins[index] == fr.Origin.PLACED)
                ):
                    continue
                skipped = points.GetNthControlPointPositionStatus(index) == points.PositionMissing
                absent = skipped or own.origins[index] == fr.Origin.ESTIMATED
                points.SetNthControlPointPositionWorld(index, *found.points[place])
                markPoint(points, index, fr.Origin.ESTIMATED if absent else found.origins[place])
        self._record()

    @property
    def nextIndex(self) -> int | None:
        """The first point that is neither placed nor skipped."""
        return next(
            (i for i, point in enumerate(self._state()) if point.status == self.points.PositionUndefined),
            None,
        )

    @property
    def canUndo(self) -> bool:
        return self._now > 0

    @property
    def canRedo(self) -> bool:
        return self._now < len(self._history) - 1

    def place(self, position: Sequence[float]) -> None:
        self.points.SetNthControlPointPositionWorld(self._pending(), *position)

    def skip(self) -> None:
        self.points.SetNthControlPointPositionMissing(self._pending())

    def undo(self) -> None:
        self._goTo(max(self._now - 1, 0))

    def redo(self) -> None:
        self._goTo(min(self._now + 1, len(self._history) - 1))

    def placeWithMouse(self, wanted: bool = True) -> None:
        """Make clicks in the views place the next point, or stop them from doing so."""
        logic = slicer.app.applicationLogic()
        selection, interaction, index = logic.GetSelectionNode(), logic.GetInteractionNode(), self.nextIndex
        if wanted and index is not None:
            self.points.SetControlPointPlacementStartIndex(index)
            placeInto(self.points)
        elif selection.GetActivePlaceNodeID() == self.points.GetID():
            interaction.SetCurrentInteractionMode(interaction.ViewTransform)

    def _pending(self) -> int:
        if self.nextIndex is None:
            raise fr.InputError(_("Every point has been placed or skipped."))
        return self.nextIndex

    def _state(self) -> list[_Point]:
        points, state = self.points, []
        for index in range(points.GetNumberOfControlPoints()):
            status = points.GetNthControlPointPositionStatus(index)
            status = points.PositionUndefined if status == points.PositionPreview else status
            position = (
                tuple(points.GetNthControlPointPosition(index)) if status == points.PositionDefined else ()
            )
            state.append(
                _Point(
                    points.GetNthControlPointLabel(index),
                    points.GetNthControlPointDescription(index),
                    status,
                    position,
                )
            )
        return state

    @contextmanager
    def _ownEdit(self) -> Iterator[None]:
        self._editing = True
        try:
            yield
        finally:
            self._editing = False

    def _onEdit(self, *event: Any) -> None:

        before = self._history[self._now]
        if self._editing or self._state() == before:
            return
        moved = [index for index, point in enumerate(self._state()) if point.position and point not in before]
        clicked = slicer.util.arrayFromMarkupsControlPoints(self.points, world=True)[moved]
        try:
            for row, index in enumerate(moved if self.texture else ()):
                clicked[row] = self.texture.carried(self.points.GetNthControlPointLabel(index), clicked[row])
        except fr.InputError as error:  # raised inside a VTK observer, it would reach no one
            self._takeBack(moved, before)
            showError(str(error))
            return
        with self._ownEdit():
            for index, snapped in zip(
                moved, surfaceFromNode(self.surface).closest(clicked).points, strict=True
            ):
                self.points.SetNthControlPointPositionWorld(index, *snapped)
                markPoint(self.points, index, "placed")
        self._record()

    def _takeBack(self, moved: list[int], before: list[_Point]) -> None:
        with self._ownEdit():
            for index in moved:
                if index < len(before) and before[index].position:
                    self.points.SetNthControlPointPosition(index, *before[index].position)
                else:
                    self.points.UnsetNthControlPointPosition(index)
        self.placeWithMouse()

    def _record(self) -> None:
        self._now += 1
        self._history[self._now :] = [self._state()]
        if self.nextIndex is None:
            self.placeWithMouse(False)
        self._announce()

    def _announce(self) -> None:
        if self.texture:
            self.texture.mark(landmarksFromNode(self.points).only_placed().points)
        self._changed()

    def _goTo(self, step: int) -> None:
        points, self._now = self.points, step
        with self._ownEdit():
            points.RemoveAllControlPoints()
            for label, description, status, position in self._history[step]:
                addPoint(points, label, description, status, position)
        self._announce()


def placeInto(node: Node, persistent: bool = True) -> None:
    """Make clicks in the views place this markup's points."""
    logic = slicer.app.applicationLogic()
    selection, interaction = logic.GetSelectionNode(), logic.GetInteractionNode()
    selection.SetReferenceActivePlaceNodeClassName(node.GetClassName())
    selection.SetActivePlaceNodeID(node.GetID())
    interaction.SetPlaceModePersistence(int(persistent))
    interaction.SetCurrentInteractionMode(interaction.Place)


def addPoint(points: Node, label: str, description: str, status: int, position: Sequence[float] = ()) -> None:
    index = points.AddControlPoint(vtk.vtkVector3d(*(position or (0, 0, 0))), label)
    points.SetNthControlPointDescription(index, description)
    points.SetNthControlPointSelected(index, "[estimated" not in description)
    if status == points.PositionUndefined:
        points.UnsetNthControlPointPosition(index)
    elif status == points.PositionMissing:
        points.SetNthControlPointPositionMissing(index)


def markPoint(points: Node, index: int, origin: str) -> None:
    """Slicer shows a point that is not selected in another colour, which sets the estimated ones apart."""

    position = np.array(points.GetNthControlPointPosition(index))
    points.SetNthControlPointDescription(
        index, fr.Origin(origin).mark(points.GetNthControlPointDescription(index), position)
    )
    points.SetNthControlPointSelected(index, origin != "estimated")
