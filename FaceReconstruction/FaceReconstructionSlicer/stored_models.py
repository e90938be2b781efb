"""Model files kept inside the scene, so that a saved scene works on any machine and in any later release."""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import slicer

from .inputs import Node
from .outputs import recall, remember, removeNode

T = TypeVar("T")
MODEL = "FaceReconstruction.Model"
"""The reference from a result to the text node that holds its model."""
STUDY = "FaceReconstruction.Study"
_NOT_IN_TREE = slicer.vtkMRMLSubjectHierarchyConstants.GetSubjectHierarchyExcludeFromTreeAttributeName()


def storeModel(contents: bytes, kind: str, name: str) -> Node:
    """The scene's node for a model file's contents; the same file is stored only once."""
    digest = hashlib.sha256(contents).hexdigest()
    for node in _storedModels():
        if recall(node, "Digest") == digest:
            return node
    node = slicer.vtkMRMLTextNode()
    node.SetName(slicer.mrmlScene.GenerateUniqueName(name))
    node.SetForceCreateStorageNode(node.CreateStorageNodeAlways)
    node.SetText(base64.encodebytes(contents).decode())
    node.SetAttribute(f"FaceReconstruction.{kind}", "1")
    node.SetAttribute(_NOT_IN_TREE, "1")  # there its whole text is its tooltip, which freezes Slicer
    remember(node, "Digest", digest)
    return slicer.mrmlScene.AddNode(node)


def hideStoredModels(*event: Any) -> None:
    """Scenes of release 0.1 have them in the Data module's tree."""
    for node in _storedModels():
        node.SetAttribute(_NOT_IN_TREE, "1")  # the tree's filter reads this as it adds rows
        hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
        if item := hierarchy.GetItemByDataNode(node):
            hierarchy.RemoveItem(item, False, False)  # the item, and not its node


def removeUnusedModels(*event: Any) -> None:
    """Users cannot see them to delete them, and a study holds its subjects' shapes."""
    scene = slicer.mrmlScene
    if scene.IsClosing() or scene.IsImporting() or scene.IsRestoring():
        return
    for stored in _storedModels():
        users = slicer.util.getNodesByClass("vtkMRMLModelNode")
        if not any(user.GetNodeReference(role) is stored for user in users for role in (MODEL, STUDY)):
            removeNode(stored)


def _storedModels() -> list[Node]:
    return [node for node in slicer.util.getNodesByClass("vtkMRMLTextNode") if recall(node, "Digest")]


def modelContents(node: Node) -> bytes:
    return base64.b64decode(node.GetText())


def storedModel(node: Node, read: Callable[[Path | bytes], T]) -> T:
    """The model in a node, parsed once however often a slider asks for it."""
    slot = _slot(recall(node, "Digest"))
    if not slot:
        slot.append(read(modelContents(node)))
    return slot[0]


@lru_cache(maxsize=5)
def _slot(digest: str) -> list:
    return []
