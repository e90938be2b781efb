"""Model files kept inside the scene, so that a saved scene works on any machine and in any later release."""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar

import slicer

from ..state.fields import Node
from ..state.nodes import CompletedSkullState, FaceState, GivenBoneState, ShapeState, StoredModelState
from .outputs import removeNode

T = TypeVar("T")
_NOT_IN_TREE = slicer.vtkMRMLSubjectHierarchyConstants.GetSubjectHierarchyExcludeFromTreeAttributeName()


def storeModel(contents: bytes, kind: str, name: str) -> Node:
    """The scene's node for a model file's contents; the same file is stored only once."""
    digest = hashlib.sha256(contents).hexdigest()
    for node in _storedModels():
        if StoredModelState(node).digest == digest:
            return node
    node = slicer.vtkMRMLTextNode()
    node.SetName(slicer.mrmlScene.GenerateUniqueName(name))
    node.SetForceCreateStorageNode(node.CreateStorageNodeAlways)
    node.SetText(base64.encodebytes(contents).decode())
    node.SetAttribute(f"FaceReconstruction.{kind}", "1")
    node.SetAttribute(_NOT_IN_TREE, "1")  # there its whole text is its tooltip, which freezes Slicer
    StoredModelState(node).digest = digest
    return slicer.mrmlScene.AddNode(node)


def hideStoredModels() -> None:
    """Scenes of release 0.1 have them in the Data module's tree."""
    for node in _storedModels():
        node.SetAttribute(_NOT_IN_TREE, "1")  # the tree's filter reads this as it adds rows
        hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
        if item := hierarchy.GetItemByDataNode(node):
            hierarchy.RemoveItem(item, False, False)  # the item, and not its node


def removeUnusedHelpers(*event: Any) -> None:
    """Stored models and copies of bone. They hold people's shapes, where no user can delete them."""
    scene = slicer.mrmlScene
    if scene.IsClosing() or scene.IsImporting() or scene.IsRestoring():
        return
    models = slicer.util.getNodesByClass("vtkMRMLModelNode")
    helpers = [*_storedModels(), *(node for node in models if GivenBoneState(node).anchors)]
    for node in models if helpers else ():
        used = (
            ShapeState(node).model,
            ShapeState(node).study,
            FaceState(node).model,
            CompletedSkullState(node).bone,
        )
        helpers = [helper for helper in helpers if helper not in used]
    for helper in helpers:
        removeNode(helper)


def _storedModels() -> list[Node]:
    return [node for node in slicer.util.getNodesByClass("vtkMRMLTextNode") if StoredModelState(node).digest]


def storedModel(node: Node, read: Callable[[bytes], T]) -> T:
    """The model in a node, parsed once however often a slider asks for it."""
    slot = _slot(StoredModelState(node).digest)
    if not slot:
        slot.append(read(base64.b64decode(node.GetText())))
    return slot[0]


@lru_cache(maxsize=5)
def _slot(digest: str) -> list:
    return []
