"""The craniometrics of a completed skull: its point list, which the user may move, and its table."""

from __future__ import annotations

from dataclasses import asdict, replace
from typing import Any

import numpy as np
from slicer.i18n import tr as _

import FaceReconstructionLib as fr

from ..scene.inputs import landmarksFromNode
from ..scene.outputs import outputNode, putLandmarks, putTable
from ..state.fields import Node
from ..state.nodes import CompletedSkullState

ANCHORS = slice(None, None, 1000)  # enough of a skull's vertices to tell where it has been moved
_FEWEST_TO_POSE = 3


def keepCraniometry(skull: Node, completed: fr.Surface, found: fr.Craniometry) -> None:
    """After a new fit. An earlier point list and table are drawn anew."""
    state = CompletedSkullState(skull)
    state.found = state.measured = _stored(found, completed)
    if state.points is not None:
        putLandmarks(outputNode(state.points, "vtkMRMLMarkupsFiducialNode", ""), found.landmarks)
    if state.points is not None or state.table is not None:
        showCraniometry(skull, found)


def craniometryOf(skull: Node, completed: fr.Surface) -> fr.Craniometry | None:
    """As it was last measured, where the skull now is. None in a scene that was saved without it."""
    return _restored(CompletedSkullState(skull).measured, completed)


def remeasure(skull: Node, completed: fr.Surface, bone: fr.Surface | None) -> fr.Craniometry:
    state = CompletedSkullState(skull)
    found = _restored(state.found, completed)
    if found is None:
        raise fr.InputError(_("This skull was not measured when it was fitted. Reconstruct again."))
    if state.points is not None:
        found = found.with_points(_beside(landmarksFromNode(state.points), found.landmarks), bone)
    state.measured = _stored(found, completed)
    return found


def showCraniometry(skull: Node, measured: fr.Craniometry) -> Node:
    """Make the point list if there is none, and give the table."""
    state, name = CompletedSkullState(skull), skull.GetName().removesuffix(" completed skull")
    if state.points is None:
        node = outputNode(None, "vtkMRMLMarkupsFiducialNode", f"{name} craniometric points", skull)
        state.points = putLandmarks(node, measured.landmarks)
        node.GetDisplayNode().SetVisibility(False)
    state.table = outputNode(state.table, "vtkMRMLTableNode", f"{name} craniometrics", skull)
    headings = _("Measure"), _("Name"), _("This skull"), _("Note")
    state.rows, state.sex = [list(one.row()) for one in measured.measures], measured.sex_statement
    return putTable(state.table, headings, state.rows)


def _beside(given: fr.Landmarks, ours: fr.Landmarks) -> fr.Landmarks:
    """The list and the skull may have been moved apart. The points that no one touched say how."""
    untouched = given.without(fr.Origin.PLACED).only_placed()
    names = [name for name in untouched.names if name in ours.names]
    if len(names) < _FEWEST_TO_POSE:
        return given
    return _moved(given, *(np.array([marks[name] for name in names]) for marks in (untouched, ours)))


def _stored(skull: fr.Craniometry, completed: fr.Surface) -> dict[str, Any]:
    stored = asdict(skull) | {"anchors": completed.vertices[ANCHORS].tolist()}
    stored["landmarks"]["points"] = skull.landmarks.points.tolist()
    return stored


def _restored(stored: dict[str, Any] | None, completed: fr.Surface) -> fr.Craniometry | None:
    if stored is None:
        return None
    marks = stored["landmarks"]
    marks = fr.Landmarks(tuple(marks["names"]), np.array(marks["points"]), tuple(marks["origins"]))
    marks = _moved(marks, np.array(stored["anchors"]), completed.vertices[ANCHORS])
    return fr.Craniometry(marks, tuple(stored["off_bone"]), stored["male_probability"], stored["population"])


def _moved(marks: fr.Landmarks, before: np.ndarray, after: np.ndarray) -> fr.Landmarks:
    points = fr.Surface(marks.points, np.zeros((0, 3), int))
    return replace(marks, points=points.moved_as(before, after).vertices)
