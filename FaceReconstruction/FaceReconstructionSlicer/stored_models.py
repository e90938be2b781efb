"""Model files kept inside the scene, so that a saved scene works on any machine and in any later release."""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

import slicer

from .inputs import Node
from .outputs import recall, remember

T = TypeVar("T")
MODEL = "FaceReconstruction.Model"
"""The reference from a result to the text node that holds its model."""


def storeModel(contents: bytes, kind: str, name: str) -> Node:
    """The scene's node for a model file's contents; the same file is stored only once."""
    digest = hashlib.sha256(contents).hexdigest()
    for node in slicer.util.getNodesByClass("vtkMRMLTextNode"):
        if recall(node, "Digest") == digest:
            return node
    node = slicer.vtkMRMLTextNode()
    node.SetName(slicer.mrmlScene.GenerateUniqueName(name))
    node.SetForceCreateStorageNode(node.CreateStorageNodeAlways)
    node.SetText(base64.encodebytes(contents).decode())
    node.SetAttribute(f"FaceReconstruction.{kind}", "1")  # set before it is added, for selectors to filter on
    remember(node, "Digest", digest)
    return slicer.mrmlScene.AddNode(node)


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
